"""Run the manual's commands on small models, and write their output into its pages.

A `console` block holds one command after `$ `, and then its output. A JSON answer is shortened to
the first item of each list. The tests compare the pages with a fresh run.
"""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent
SAMPLES = {
    "shapes": "resources/example/image-classifier",
    "labels.txt": "resources/example/labels.txt",
    "star.png": "resources/example/sample.png",
    "old.h5": "tests/fixtures/loading/keras2-h5-arguments/depthwise.h5",
    "error.txt": "tests/fixtures/errors/dropped-argument.txt",
    "download.h5": "tests/fixtures/risks/keras-files/nested-lambda.h5",
    "ranker": "tests/fixtures/made/serving-repo/ranker",
    "training": "tests/fixtures/values/run-diverged",
    "reviews": "tests/fixtures/values/text-keras2",
    "pairs": "tests/fixtures/made/restore-pairs",
    "gelu": "tests/fixtures/converting/gelu-exact",
    "spoiled.keras": "tests/fixtures/predictions/nan-weight/model.keras",
    "cut-short": "tests/fixtures/faulty/shard-truncated",
}
CONSOLE_BLOCK = re.compile(r"```console\n\$ savedmodel-explorer (.*)\n((?s:.*?))```")
_MOST_LINES, _WIDEST, _LONGEST_TEXT = 24, 110, 70


@contextmanager
def sample_folder() -> Iterator[Path]:
    """Yield a temporary folder that holds the models under the names that the manual uses."""
    with tempfile.TemporaryDirectory(prefix="models-") as name:
        folder = Path(name).resolve()
        for short, source in SAMPLES.items():
            if (path := DOCS.parent / source).is_dir():
                shutil.copytree(path, folder / short, copy_function=shutil.copyfile)
            else:
                shutil.copyfile(path, folder / short)
        yield folder


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        is_shape = len(value) < 6 and all(item is None or type(item) is int for item in value)
        return value if is_shape else [_shortened(item) for item in value[:1]]
    if isinstance(value, str) and len(value) > _LONGEST_TEXT:
        return value[:_LONGEST_TEXT] + "…"
    return float(f"{value:.4g}") if isinstance(value, float) else value


def _json_text(value: Any, indent: str = "") -> str:
    """Write JSON with as many keys on a line as fit."""
    flat = json.dumps(value, ensure_ascii=False)
    if len(indent + flat) < _WIDEST - 20 or not isinstance(value, dict | list):
        return flat
    if isinstance(value, list):
        return f"[{_json_text(value[0], indent)}]"
    lines = [""]
    for key, item in value.items():
        text = f'"{key}": {_json_text(item, indent + "  ")}, '
        if lines[-1] and ("\n" in lines[-1] + text or len(indent + lines[-1] + text) > _WIDEST):
            lines.append("")
        lines[-1] += text
    inside = "".join(f"\n{indent}  {line.rstrip()}" for line in lines).removesuffix(",")
    return f"{{{inside}\n{indent}}}"


def output_of(command: str, folder: Path) -> str:
    words = [sys.executable, "-m", "savedmodel_explorer", *shlex.split(command)]
    done = subprocess.run(words, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode > 1:
        raise RuntimeError(f"{command}: {done.stdout}{done.stderr}")
    for spelling in (json.dumps(str(folder))[1:-1], str(folder)):
        done.stdout = done.stdout.replace(spelling, "/models")
    if "--json" in words:
        return _json_text(_shortened(json.loads(done.stdout))) + "\n"
    lines = done.stdout.splitlines()
    lines[_MOST_LINES:] = ["…"] if lines[_MOST_LINES:] else []
    return "".join(f"{line}\n" for line in lines)


def refreshed(page: str, folder: Path) -> str:
    def block(found: re.Match[str]) -> str:
        return f"```console\n$ savedmodel-explorer {found[1]}\n{output_of(found[1], folder)}```"

    return CONSOLE_BLOCK.sub(block, page)


if __name__ == "__main__":
    for file in DOCS.glob("*.md"):
        with sample_folder() as models:
            file.write_text(refreshed(file.read_text("utf-8"), models), "utf-8")
