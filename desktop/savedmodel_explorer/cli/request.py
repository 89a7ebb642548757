"""Print a ready request for a signature. Nothing is sent."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from savedmodel_explorer.analysis.calls import snippets
from savedmodel_explorer.analysis.calls.sample import sample_call
from savedmodel_explorer.analysis.calls.validation import request_faults
from savedmodel_explorer.analysis.calls.warmup_file import save_warmup
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.presentation.answers.request import (
    any_request_json,
    faults_json,
)
from savedmodel_explorer.presentation.blocks.explain import fault_blocks


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `request` command."""
    common.add_model(parser)
    parser.add_argument(
        "--signature_def", metavar="KEY", help="default: serving_default, else the first"
    )
    parser.add_argument(
        "--format",
        choices=snippets.FORMATS,
        # A person gets their own shell's form, and a script gets the same on every system.
        default=snippets.DEFAULT_FORMAT if sys.stdout.isatty() else "curl",
        help="default: curl, or powershell on a Windows terminal",
    )
    parser.add_argument("--validate", metavar="FILE.json", help="judge this REST body; - is stdin")
    parser.add_argument("--warmup", type=Path, metavar="FILE", help="also write a warm-up file")
    parser.add_argument("--overwrite", action="store_true", help="let --warmup replace a file")


def _validate(document: Document, options: Namespace) -> int:
    faults = request_faults(document, common.read_given(options.validate))
    if options.json:
        terminal.print_json(faults_json(faults))
    else:
        terminal.print_blocks(fault_blocks(faults))
    return 1 if faults else 0


def run(options: Namespace) -> int:
    """Print a request, or with --validate judge a REST body and return 1 if it has faults."""
    document = common.open_callable(common.model_path(options), options)
    if options.warmup:
        save_warmup(sample_call(document, options.signature_def), options.warmup, options.overwrite)
    if options.validate:
        return _validate(document, options)
    answer = any_request_json(document, options.signature_def)
    if options.json:
        terminal.print_json(answer)
        return 0
    # A model that no server can take has only the Python snippet.
    terminal.say_lines(answer["snippets"].get(options.format) or answer["snippets"]["python"])
    # The notes are about the REST request, which the other formats do not make.
    if options.format in snippets.REST_FORMATS:
        for note in answer["notes"]:
            terminal.warn(note)
    return 0
