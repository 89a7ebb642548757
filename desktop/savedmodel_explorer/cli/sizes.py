"""Where the bytes on disk go, by class and by object."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.sizes.breakdown import sizes
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.model.document import GRAPH
from savedmodel_explorer.text import size_text


def configure(parser: ArgumentParser) -> None:
    common.add_model(parser)
    parser.add_argument(
        "--top", type=int, default=5, metavar="N", help="parts to list in each class"
    )


def run(options: Namespace) -> int:
    document = common.open_named(common.model_path(options), options, terminal.progress())
    found = sizes(document)

    def row(name: str, count: int) -> tuple[str, str, str]:
        return name, size_text(count), f"{count / max(1, found.total):.1%}"

    if not options.json:
        rows = []
        for name, parts in found.classes.items():
            rows.append(row(name, found.bytes_of(name)))
            rows += [row(f"  {part.name}", part.nbytes) for part in parts[: max(0, options.top)]]
        terminal.print_table([*rows, row("total", found.total)], [1, 2])
    problems = [*common.problems_of(document, GRAPH), found.problem]
    return common.finish(options, found.as_json(), filter(None, problems))
