"""Print a ready request for a signature. Nothing is sent."""

from argparse import ArgumentParser, Namespace

from savedmodel_explorer.analysis.calls import snippets
from savedmodel_explorer.analysis.calls.rest import rest_request
from savedmodel_explorer.analysis.calls.sample import sample_call
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.presentation.answers.request import request_json


def configure(parser: ArgumentParser) -> None:
    common.add_model(parser)
    parser.add_argument(
        "--signature_def", metavar="KEY", help="default: serving_default, else the first"
    )
    parser.add_argument("--format", choices=snippets.FORMATS, default="curl", help="default: curl")


def run(options: Namespace) -> int:
    document = common.open_callable(common.model_path(options), options)
    call = sample_call(document, options.signature_def)
    if options.json:
        terminal.print_json(request_json(call))
        return 0
    terminal.say_lines(snippets.FORMATS[options.format][1](call))
    for note in rest_request(call).notes if options.format == "curl" else ():
        terminal.warn(note)
    return 0
