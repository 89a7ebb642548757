"""Parse the command line, and turn every failure into a message and a status."""

import argparse
import contextlib
import importlib
import io
import os
import sys
from pathlib import Path
from typing import NoReturn

from savedmodel_explorer.cli import terminal
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.version import VERSION

PROGRAM = "savedmodel-explorer"
# Each command is a module here with `configure(parser)` and `run(options)`, imported only when
# it is called. The module's docstring is the command's description in --help.
QUESTIONS = {
    "What is it?": {
        "show": "what a model is, and its signatures",
        "summary": "the layers, their shapes, parameters and cost",
        "picture": "the architecture, as SVG, PNG or PDF",
        "objects": "the object graph",
        "tensors": "the stored tensors, their statistics, or an export",
        "vocabulary": "the tokens of a text model, and their ids",
        "sizes": "where the bytes on disk go",
    },
    "Is it safe, and why will it not load?": {
        "scan": "what loading or calling it can do to this machine",
        "check": "why a model will not load or serve",
        "explain": "the cause, in this model, of a pasted error",
    },
    "How do I call it?": {
        "predict": "its answer to an image, a sound, a table or a text, without TensorFlow",
        "request": "a ready request for a signature",
        "run": "one inference, in your own TensorFlow",
    },
    "What changed?": {
        "diff": "what changed between two models",
        "match": "what restoring a checkpoint into a program would do",
        "timeline": "how the weights moved over a training run",
    },
    "How do I mend it?": {
        "edit": "write a changed or mended copy",
    },
    "How do I open models by a double click?": {
        "integrate": "offer this program in the file manager",
    },
}
COMMANDS = [name for group in QUESTIONS.values() for name in group]


class _Parser(argparse.ArgumentParser):
    """A parser that raises ExplorerError for a wrong call, instead of exiting."""

    def error(self, message: str) -> NoReturn:
        raise wrong_call(message[0].upper() + message[1:], f"See `{self.prog} --help`.")


def _command_list() -> str:
    """Write the part of --help that lists the commands under their questions."""
    lines = []
    for question, group in QUESTIONS.items():
        lines.append(f"\n{question}\n")
        lines += [f"  {name:<12}{summary}\n" for name, summary in group.items()]
    return "".join(lines)


def window_options(words: list[str]) -> argparse.Namespace:
    """Parse the arguments that open the window, or exit if they look like a mistyped command."""
    commands = _command_list()
    parser = argparse.ArgumentParser(
        prog=PROGRAM,
        description="Open TensorFlow models in a window, a tab for each path.",
        epilog=f"Each command has its own --help.\n{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("paths", nargs="*", metavar="PATH")
    parser.add_argument("--select", metavar="OBJECT_PATH", help="select this in the first model")
    parser.add_argument(
        "--screenshot", type=Path, metavar="FILE.png", help="save the window, then exit"
    )
    parser.add_argument("--new-window", action="store_true", help="do not use a running window")
    parser.add_argument("--self-test", action="store_true", help="visit every panel, then exit")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {VERSION}")
    # Older macOS adds a process number when an application is opened from the Finder.
    options = parser.parse_intermixed_args([word for word in words if not word.startswith("-psn_")])
    may_be_mistyped_command = words and words[0].isalpha() and not os.path.lexists(words[0])
    if may_be_mistyped_command:
        import difflib

        if close_names := difflib.get_close_matches(words[0], COMMANDS, n=1):
            name = close_names[0]
            parser.exit(2, f"{words[0]} is neither a command nor a path. Did you mean {name}?\n")
    return options


def _run(name: str, words: list[str]) -> int:
    command = importlib.import_module(f"savedmodel_explorer.cli.{name}")
    parser = _Parser(prog=f"{PROGRAM} {name}", description=command.__doc__, allow_abbrev=False)
    command.configure(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    with terminal.progress().running():
        status: int = command.run(parser.parse_intermixed_args(words))
    # Flushing here lets a failure to write be reported, and change the status.
    terminal.write("", flush=True)
    return status


def run_command(name: str, words: list[str]) -> int:
    """Run one command and return its status, which is 2 for an error and 130 for Ctrl+C."""
    # Names from a model may not fit the locale's encoding, and may not even be valid Unicode.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return _run(name, words)
    except KeyboardInterrupt:
        return 130
    except ExplorerError as error:
        failure = error
    except Exception as error:
        if os.environ.get("SAVEDMODEL_EXPLORER_DEBUG"):
            raise
        fix = "This is a fault of the program; set SAVEDMODEL_EXPLORER_DEBUG=1 for the details."
        failure = ExplorerError("internal-error", None, f"Unexpected {error!r}", fix)
    terminal.clear_progress()
    # The raw words are searched, since it may be their parsing that failed.
    if "--json" in words and not isinstance(failure, terminal.OutputLost):
        with contextlib.suppress(terminal.OutputLost):
            terminal.print_json({"error": {"code": failure.code, "message": str(failure)}})
    else:
        terminal.warn(str(failure))
    return 2
