"""The public interface as plain facts, which tests/release holds against those of each release."""

import argparse
import importlib
import inspect
import os
import tempfile
from pathlib import Path
from unittest import mock

import savedmodel_explorer
from savedmodel_explorer.cli import dispatch
from support import FAULTS, FAULTY, FIXTURES, MADE, TRUTH, call

RECORD = FIXTURES / "recorded" / "released-interface.json"
EVERY_MODEL = [f"made/{name}" for name in TRUTH] + [f"faulty/{name}" for name in FAULTS]
# Programs branch on the values under these keys, so those are pinned as well as their type.
_ENUMERATED = {"kind", "area", "change", "severity", "class", "matched_by", "encoding"}


def _argument_facts(parser):
    for action in parser._actions:
        for name in action.option_strings or [action.dest]:
            yield f"{name} takes {'one' if action.nargs is None else action.nargs}"
            yield f"{name} defaults to {action.default!r}"
            yield from (f"{name} accepts {choice}" for choice in action.choices or ())


def flag_facts():
    """The parsers are caught as they are used, so this sees what a user's call would meet."""
    facts = []

    def catch(parser, words):
        facts.extend(f"{parser.prog} {fact}" for fact in _argument_facts(parser))
        raise SystemExit

    calls = [(dispatch.window_options, [])]
    calls += [(dispatch.run_command, name, []) for name in dispatch.COMMANDS]
    with mock.patch.object(argparse.ArgumentParser, "parse_intermixed_args", catch):
        for function, *arguments in calls:
            try:
                function(*arguments)
            except SystemExit:
                continue
    return facts


def code_facts():
    codes = importlib.import_module("savedmodel_explorer.analysis.checks.codes").CODES
    return [f"{code} is {described.severity}" for code, described in codes.items()]


def _parameter_facts(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "by keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"at {position}"
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        yield f"{name} takes {parameter.name}{default} {place}"


def api_facts():
    facts = []
    for name in savedmodel_explorer.__all__:
        member = getattr(savedmodel_explorer, name)
        facts.append(f"{name} exists")
        if inspect.isfunction(member):
            facts += _parameter_facts(name, member)
    for name, member in vars(savedmodel_explorer.Model).items():
        if isinstance(member, property):
            facts.append(f"Model.{name} is a property")
        elif inspect.isfunction(member) and (name[0] != "_" or name in ("__enter__", "__exit__")):
            facts += _parameter_facts(f"Model.{name}", member)
    try:
        savedmodel_explorer.open(MADE / "absent")
    except savedmodel_explorer.ExplorerError as error:
        facts += [f"ExplorerError has {name}" for name in vars(error)]
        facts.append(f"an absent path is {error.code}")
    return facts


def json_facts(value, path=""):
    """Each key with its type. The items of a list all count as one."""
    key = path.rpartition(".")[2]
    if isinstance(value, dict):
        inner = (json_facts(item, f"{path}.{name}") for name, item in value.items())
    elif isinstance(value, list):
        inner = (json_facts(item, f"{path}[]") for item in value)
    else:
        is_code = path.endswith(("findings[].code", "error.code", "problems[].code"))
        if isinstance(value, str) and (key in _ENUMERATED or is_code):
            return {f"{path} = {value}"}
        inner = ()
    return {f"{path}: {type(value).__name__}"}.union(*inner)


def call_facts(line):
    """In a call, @ starts a fixture's path, % a file to write, and TENSORFLOW is that Python."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "taken.npy").write_bytes(b"")
        Path(scratch, "taken.html").write_bytes(b"")
        places = {"@": FIXTURES, "%": Path(scratch)}
        words = [places[w[0]] / w[1:] if w[0] in places else w for w in line.split()]
        words = [os.environ["TENSORFLOW_PYTHON"] if w == "TENSORFLOW" else w for w in words]
        answer = call(*words, "--json")
        files = (file for file in Path(scratch).rglob("*") if file.is_file())
        written = [file.relative_to(scratch).as_posix() for file in files if file.stat().st_size]
    return {f"status {answer.status}", *(f"writes {name}" for name in written)} | json_facts(
        answer.json
    )


def api_answer_facts(expression):
    names = {"explorer": savedmodel_explorer, "MADE": MADE, "FAULTY": FAULTY}
    return json_facts(eval(expression, names))


def words_for(command, model):
    """A command that takes two models gets the same one twice."""
    words = command.split()
    return [*words, *[FIXTURES / model] * (2 if words[0] in ("diff", "match") else 1)]
