"""Find the cause, in this model, of a traceback or a server's log."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.explaining.explain import explain_error
from savedmodel_explorer.analysis.explaining.facts import Facts
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.presentation.answers.explain import explanation_json
from savedmodel_explorer.presentation.blocks.explain import cause_blocks


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `explain` command."""
    parser.add_argument("path", metavar="PATH", help="any path into a model")
    parser.add_argument("error", metavar="ERROR_FILE", help="the text of the error; - is stdin")
    common.add_tag_set(parser)


def run(options: Namespace) -> int:
    """Print the causes of an error, and return 1 if none was found."""
    text = common.read_given(options.error).decode(errors="replace")
    explanation = explain_error(Facts.at_path(options.path, options.tag_set), text)
    if options.json:
        terminal.print_json(explanation_json(explanation))
    else:
        terminal.print_blocks(cause_blocks(explanation))
    return 0 if explanation.causes else 1
