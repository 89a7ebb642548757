"""List a network's layers, with their output shapes, parameters and cost."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.base.lazy import import_meanwhile
from savedmodel_explorer.base.text import Shape
from savedmodel_explorer.cli import common, terminal


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `summary` command."""
    common.add_model(parser)
    parser.add_argument("--all", action="store_true", help="list every block of a repeat")
    parser.add_argument("--ops", action="store_true", help="add the outputs of every op")
    parser.add_argument(
        "--input_shape",
        action="append",
        default=[],
        metavar="KEY=1,224,224,3",
        help="fix the unknown sizes of an input",
    )
    parser.add_argument(
        "--format", choices=("text", "markdown", "csv"), default="text", help="default: text"
    )


def _input_shapes(given: list[str]) -> dict[str, Shape]:
    # The import below is slow, and a call without --input_shape need not wait for it.
    if not given:
        return {}
    from savedmodel_explorer.analysis.summary.summary import parse_input_shapes

    return parse_input_shapes(given)


def run(options: Namespace) -> int:
    """Print the layers in the chosen format, and return 1 if damage left them incomplete."""
    input_shapes = _input_shapes(options.input_shape)
    # Opening a model may wait for a child process, so the slow imports overlap with it.
    import_meanwhile("savedmodel_explorer.presentation.blocks.summary")
    document = common.open_named(common.model_path(options), options)

    from savedmodel_explorer.analysis.summary.overview import headline
    from savedmodel_explorer.analysis.summary.summary import summarize
    from savedmodel_explorer.presentation.answers.summary import summary_json
    from savedmodel_explorer.presentation.blocks.summary import summary_blocks
    from savedmodel_explorer.presentation.rows.layer_table import LayerTable

    summary = summarize(document, input_shapes, options.ops)
    if options.json:
        terminal.print_json(summary_json(summary))
    elif options.format == "text":
        title = f"{document.location.shown_path}: {', '.join(headline(document))}"
        terminal.print_blocks(summary_blocks(summary, title, folds=not options.all))
    else:
        table = LayerTable(summary.network)
        text = table.as_csv() if options.format == "csv" else table.as_markdown()
        terminal.say_lines(text.removesuffix("\n"))
    return common.warn_of(summary.problems)
