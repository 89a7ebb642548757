"""Run one inference in a child process of a Python that has TensorFlow."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from savedmodel_explorer.analysis.calls.sample import Call
from savedmodel_explorer.analysis.checks import risky_ops
from savedmodel_explorer.analysis.checks.runner import Check, run_checks
from savedmodel_explorer.analysis.safety.risk import RiskKind
from savedmodel_explorer.analysis.safety.scan import scan_document
from savedmodel_explorer.analysis.tensors.difference import figures_text, value_difference
from savedmodel_explorer.analysis.training.run import changed_on_disk
from savedmodel_explorer.base import jobs, processes, shells
from savedmodel_explorer.base.bundled import RESOURCES
from savedmodel_explorer.errors import ExplorerError, wrong_call
from savedmodel_explorer.formats import files
from savedmodel_explorer.formats.tensor import Array, ArrayTensor, Tensor, object_array
from savedmodel_explorer.model.document import Document
from savedmodel_explorer.model.signatures import Encoding
from savedmodel_explorer.schema import dtypes

DEFAULT_SECONDS = 120
if shells.IS_POWERSHELL:
    _PYTHON, _IN_VENV = "py", r"tf\Scripts\python.exe"
else:
    _PYTHON, _IN_VENV = "python3", "tf/bin/python"
_GET_TENSORFLOW = (
    f"Make one, and give {_IN_VENV} as the Python to use:\n"
    f"{_PYTHON} -m venv tf; {_IN_VENV} -m pip install tensorflow"
)
_PROBE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('tensorflow'))"
_PROBE_SECONDS = 20
_LOG_TAIL_BYTES = 3000
"""A failed run shows this many bytes from the end of the child's error or log."""
Outputs = dict[str, Tensor]


@dataclass
class RunResult:
    """The outputs of each repeat of a run, and the TensorFlow and Python that gave them."""

    runs: list[Outputs]
    tensorflow_version: str
    python: str


def risks(document: Document) -> list[tuple[str, str]]:
    """Give the code and the text of all that the user should know before the model executes."""
    checks = (risky_ops.python_ops, risky_ops.file_ops, risky_ops.custom_ops)
    report = run_checks(document, checks=[Check(check.__name__, check) for check in checks])
    lines: list[tuple[str, str]] = [(finding.code, finding.message) for finding in report.findings]
    evidence = [item for finding in report.findings for item in finding.evidence]
    already_reported = {item.ref for item in evidence if item.ref}
    # What a scan cannot read is no fault of the model, so no check reports it.
    for risk in scan_document(document, every=False).risks:
        if risk.kind == RiskKind.OPAQUE and risk.ref not in already_reported:
            lines.append((risk.kind, risk.message))
    return lines


def _start_child(words: list[str], folder: str, log: Any) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        words,
        cwd=folder,
        env={"TF_CPP_MIN_LOG_LEVEL": "2"} | processes.outside_environment(),
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        creationflags=processes.NO_CONSOLE,
    )


def _has_tensorflow(python: str) -> bool:
    # `python -c` imports from its working folder, so that folder is an empty one.
    with tempfile.TemporaryDirectory() as empty:
        try:
            child = _start_child([python, "-c", _PROBE], empty, subprocess.DEVNULL)
        except OSError:
            return False
        return processes.wait_for(child, _PROBE_SECONDS) and child.returncode == 0


def find_python(named: str = "") -> str:
    """Return a Python that has TensorFlow: the named one, or else the first on PATH."""
    jobs.begin("Looking for TensorFlow")
    if named:
        # The child starts in another folder. Links stay, since a venv's Python may be one.
        path = os.path.abspath(shutil.which(named) or os.path.expanduser(named))
        if not _has_tensorflow(path):
            cause = (
                "is not a Python that has TensorFlow" if os.path.exists(path) else "does not exist"
            )
            raise ExplorerError("no-tensorflow", Path(path), cause, _GET_TENSORFLOW)
        return path
    # A relative entry of PATH would run a program from wherever the user happens to be.
    for folder in filter(os.path.isabs, os.get_exec_path(processes.outside_environment())):
        candidate = shutil.which("python3", path=folder) or shutil.which("python", path=folder)
        if candidate and _has_tensorflow(candidate):
            return candidate
    raise ExplorerError("no-tensorflow", None, "No Python on PATH has TensorFlow", _GET_TENSORFLOW)


def _write_array(path: Path, values: Array, dtype: str) -> dict[str, Any]:
    """Write raw bytes and describe them, so that any NumPy reads them without pickle."""
    described: dict[str, Any] = {"file": path.name, "dtype": dtype, "shape": values.shape}
    if dtype == "string":
        described["lengths"] = [len(item) for item in values.flat]
    path.write_bytes(b"".join(values.flat) if dtype == "string" else values.tobytes())
    return described


def _read_array(folder: Path, key: str, described: dict[str, Any]) -> Tensor:
    """Read raw bytes that are described as `_write_array` describes them."""
    data = (folder / described["file"]).read_bytes()
    dtype = described["dtype"]
    if dtype == "string":
        strings = []
        start = 0
        for length in described["lengths"]:
            strings.append(data[start : start + length])
            start += length
        values = object_array(strings)
    else:
        values = np.frombuffer(data, dtypes.numpy_dtype(dtype))
    return ArrayTensor(key, values.reshape(described["shape"]), dtype)


def _make_plan(call: Call, feeds: dict[str, Array], folder: Path, repeats: int) -> dict[str, Any]:
    """Write the inputs into `folder`, and return the plan that run_in_tensorflow.py follows."""
    arrays = {}
    for key, port in call.signature.inputs.items():
        if key in feeds:
            arrays[port.name] = feeds[key], dtypes.base_dtype(port.dtype)
        elif port.encoding == Encoding.SPARSE:
            # A size that is unknown or 0 becomes 1, and an unknown rank gives a vector.
            shape = [size or 1 for size in port.shape or (1,)]
            # These are the indices, the values and the dense shape of an empty sparse tensor.
            empty = (np.zeros((0, len(shape))), np.zeros(0), np.array(shape))
            for part, values in zip(port.parts, empty, strict=True):
                arrays[part.name] = values.astype(dtypes.numpy_dtype(part.dtype)), part.dtype
        else:
            raise wrong_call(f"The input {key} is a composite value", "Call the model from Python.")
    fetches: dict[str, str] = {}
    for key, port in call.signature.outputs.items():
        for position, name in enumerate(port.tensor_names):
            # A composite output has no name of its own, so its parts are numbered.
            output_key = key if port.name else f"{key}.{position}"
            fetches[output_key] = name
    written = {}
    for position, (name, (array, dtype)) in enumerate(arrays.items()):
        written[name] = _write_array(folder / f"in{position}", array, dtype)
    return {
        "folder": str(call.document.location.path),
        "tags": call.document.tags,
        "feeds": written,
        "fetches": fetches,
        "repeats": repeats,
    }


def run(
    call: Call,
    feeds: dict[str, Array],
    python: str,
    repeats: int = 1,
    seconds: float = DEFAULT_SECONDS,
) -> RunResult:
    """Run a signature `repeats` times in one child process, which gets `seconds` in all."""
    where = call.document.location
    if not call.document.is_servable:
        raise wrong_call(f"{where.title} is not a SavedModel", "Only a SavedModel can be run.")
    # If the files have changed, what would run is not what the user was shown.
    if changed_on_disk(call.document):
        raise files.changed_error(where.shown_path)
    jobs.begin(f"Running {where.title} in TensorFlow")
    # The child works in this folder, so a model that writes to a relative path writes here.
    with tempfile.TemporaryDirectory(prefix="savedmodel-explorer-") as scratch:
        folder = Path(scratch)
        (folder / "plan.json").write_text(json.dumps(_make_plan(call, feeds, folder, repeats)))
        script = shutil.copy(RESOURCES / "run_in_tensorflow.py", folder)
        with (folder / "log").open("wb") as log:
            child = _start_child([python, str(script)], scratch, log)
            finished = processes.wait_for(child, seconds)
        if not finished:
            cause = f"gave no answer in {seconds:g} s"
            raise ExplorerError("run-failed", where.shown_path, cause, "Allow it more time.")
        if child.returncode or not (folder / "result.json").exists():
            # The script writes an exception to "error". A crash leaves only the log.
            said = folder / "error" if (folder / "error").exists() else folder / "log"
            text = said.read_bytes()[-_LOG_TAIL_BYTES:].decode(errors="replace").strip()
            cause = f"failed in TensorFlow (exit status {child.returncode})"
            raise ExplorerError("run-failed", where.shown_path, cause, f"It said:\n{text}")
        result = json.loads((folder / "result.json").read_bytes())
        runs = [
            {key: _read_array(folder, key, described) for key, described in outputs.items()}
            for outputs in result["runs"]
        ]
    return RunResult(runs, result["tensorflow_version"], python)


def output_differences(first: Outputs, second: Outputs) -> dict[str, dict[str, Any]]:
    """Give only the outputs that differ, each with a description and any figures."""
    found: dict[str, dict[str, Any]] = {}
    for key in first | second:
        a, b = first.get(key), second.get(key)
        if a is None or b is None:
            found[key] = {"summary": "only one of the two has this output"}
        elif (a.dtype, a.shape) != (b.dtype, b.shape):
            found[key] = {"summary": "the dtype or shape differs"}
        else:
            figures = value_difference(a, b)
            if figures["elements_changed"]:
                found[key] = {"summary": figures_text(figures, a.size), **figures}
    return found
