"""List a model's vocabularies, and give the id that it computes for a token."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from savedmodel_explorer.analysis.tensors.embeddings import export_for_projector
from savedmodel_explorer.analysis.tokens.lookup import choose_vocabulary, look_up
from savedmodel_explorer.cli import common, terminal
from savedmodel_explorer.presentation.answers.vocabulary import vocabulary_json
from savedmodel_explorer.presentation.blocks.vocabulary import token_blocks


def configure(parser: ArgumentParser) -> None:
    """Add the arguments of the `vocabulary` command."""
    common.add_model(parser)
    parser.add_argument("--find", metavar="TOKEN", help="give this token's id")
    parser.add_argument("--id", type=int, metavar="NUMBER", help="give this id's token")
    parser.add_argument("--text", metavar="SENTENCE", help="split this into tokens, with their ids")
    parser.add_argument("--nearest", type=int, default=0, metavar="N", help="add N neighbours")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="write the Projector's files")
    parser.add_argument("--name", help="the vocabulary for --out")
    parser.add_argument("--overwrite", action="store_true", help="let --out replace files")


def run(options: Namespace) -> int:
    """Look up or export tokens, and return 1 if damage left the answer incomplete."""
    document = common.open_named(common.model_path(options), options)
    if options.out:
        vocabulary = choose_vocabulary(document, options.name)
        export_for_projector(document, vocabulary, options.out, options.overwrite)
    answer = look_up(document, options.find, options.id, options.nearest, options.text)
    if options.json:
        terminal.print_json(vocabulary_json(answer))
    else:
        # Only --find and --id can end in "No token matches". --text gets blocks of its own.
        is_lookup = options.find is not None or options.id is not None
        terminal.print_blocks(token_blocks(answer, is_lookup))
    return common.warn_of(answer.problems)
