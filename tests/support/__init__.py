"""What the tests share: the fixtures' places, TensorFlow's answers, and a way to run commands."""

import contextlib
import csv
import gzip
import io
import json
from pathlib import Path
from typing import NamedTuple

from savedmodel_explorer.cli.dispatch import run_command

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
MADE, FAULTY, RECORDED = FIXTURES / "made", FIXTURES / "faulty", FIXTURES / "recorded"
VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


def table(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def json_lines(file):
    return [json.loads(line) for line in gzip.decompress(file.read_bytes()).splitlines()]


TRUTH = {truth["target"]: truth for truth in json_lines(MADE / "TRUTH.jsonl.gz")}
SAVED_MODELS = [name for name, truth in TRUTH.items() if truth["kind"] == "saved_model"]
FAULTS = {row["directory"]: row["code"] for row in table(FAULTY / "EXPECTED.tsv")}


def _refuse(word):
    raise ValueError(f"{word} is not JSON")


class Answer(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=_refuse)


def call(command, *words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = run_command(command, [str(word) for word in words])
    return Answer(status, out.getvalue(), err.getvalue())


def ask(command, *words):
    return call(command, *words, "--json").json


def snapshot(folder):
    return {
        path: (path.is_file() and path.read_bytes(), path.stat().st_mtime_ns)
        for path in (folder, *folder.rglob("*"))
    }
