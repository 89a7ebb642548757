"""Say what a model is. With saved_model_cli's flags, print that program's text."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.folders.contents import (
    Contents,
    RepositoryContents,
    contents_of,
    model_contents,
)
from savedmodel_explorer.base.text import listed
from savedmodel_explorer.cli import common, saved_model_cli, terminal
from savedmodel_explorer.errors import wrong_call
from savedmodel_explorer.locating.locate import locate
from savedmodel_explorer.model.parts import Part


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `show` command."""
    common.add_model(parser)
    parser.add_argument(
        "--all", action="store_true", help="every meta graph, signature and function"
    )
    parser.add_argument("--signature_def", metavar="KEY", help="one signature")
    parser.add_argument("--list_ops", action="store_true", help="the op types in use")


def run(options: Namespace) -> int:
    """Print what the path holds, and return 1 if damage left the answer incomplete."""
    where = locate(common.model_path(options))
    # These three flags ask for saved_model_cli's text. --list_ops adds to either kind of text.
    as_tensorflow = not options.json and bool(options.dir or options.all or options.signature_def)
    # That text is about one model, even where the path holds several versions.
    read = model_contents if as_tensorflow else contents_of
    lists_ops = options.list_ops or options.all
    contents = read(where, options.tag_set, lists_ops)
    if isinstance(contents, Contents):
        _require_what_was_asked(contents, options.signature_def, as_tensorflow)
    if options.json:
        from savedmodel_explorer.presentation.answers.show import show_json

        terminal.print_json(show_json(contents))
    elif isinstance(contents, RepositoryContents):
        from savedmodel_explorer.presentation.blocks.repository import repository_blocks

        terminal.print_blocks(repository_blocks(contents))
    elif as_tensorflow:
        lines = saved_model_cli.show(contents.document, options, contents.op_types)
        terminal.say_lines("\n".join(lines))
    else:
        _print_overview(contents)
    return common.warn_of(contents.problems)


def _require_what_was_asked(contents: Contents, key: str | None, needs_graph: bool) -> None:
    document = contents.document
    if key is not None and key not in document.signatures:
        choices = f"Use one of: {listed(document.signatures, limit=20) or '(none)'}."
        error = wrong_call(f"There is no signature {key!r}", choices)
    elif needs_graph and not document.meta:
        cause = f"{document.location.title} has no meta graph"
        error = wrong_call(cause, "Call `show PATH` with no other flag.")
    else:
        return
    # Damage explains the absence better than a wrong call does.
    raise contents.problems[0] if contents.problems else error


def _print_overview(contents: Contents) -> None:
    from savedmodel_explorer.analysis.summary import overview
    from savedmodel_explorer.presentation.blocks.kinds import Heading, Paragraph, Title, muted
    from savedmodel_explorer.presentation.blocks.network import network_part
    from savedmodel_explorer.presentation.blocks.overview import (
        Extent,
        damage_blocks,
        overview_blocks,
    )

    document = contents.document
    health = damage_blocks(document.problems(Part.GRAPH, Part.TENSORS, Part.CARD))
    health = health or [Paragraph(muted("Health: not checked; the `check` command does that."))]
    blocks = overview_blocks(
        document,
        overview.totals(document),
        network_part(document, Extent.TERMINAL),
        health,
        Extent.TERMINAL,
    )
    # The overview opens with a title, for which a terminal gets the whole path.
    blocks[0] = Title(str(document.location.shown_path))
    if len(document.model.meta_graphs) > 1:
        tag_sets = (",".join(meta.meta_info_def.tags) for meta in document.model.meta_graphs)
        choice = f"Pick one with --tag_set: {' or '.join(tag_sets)}"
        blocks += [Heading("Meta graphs"), Paragraph(choice)]
    if (op_types := contents.op_types.get(document.meta_index)) is not None:
        blocks += [Heading("Ops"), Paragraph(", ".join(op_types))]
    terminal.print_blocks(blocks)
