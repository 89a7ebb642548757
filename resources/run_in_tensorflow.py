"""Carry out plan.json, in the working folder. This runs in the user's Python, never in ours.

It must work from Python 3.7 and TensorFlow 1.15 on.
"""

import importlib.util
import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

OP_LIBRARIES = ("tensorflow_text", "tensorflow_decision_forests", "tensorflow_io")


def read_array(described: dict) -> np.ndarray:
    data = Path(described["file"]).read_bytes()
    if described["dtype"] != "string":
        dtype = tf.as_dtype(described["dtype"]).as_numpy_dtype
        return np.frombuffer(data, dtype).reshape(described["shape"])
    items, start = np.empty(len(described["lengths"]), object), 0
    for position, length in enumerate(described["lengths"]):
        items[position] = data[start : start + length]
        start += length
    return items.reshape(described["shape"])


def write_array(name: str, value: object, dtype: str) -> dict:
    array = np.asarray(value, object if dtype == "string" else None)
    described = {"file": name, "dtype": dtype, "shape": array.shape}
    if dtype == "string":
        described["lengths"] = [len(item) for item in array.flat]
    Path(name).write_bytes(b"".join(array.flat) if dtype == "string" else array.tobytes())
    return described


def infer(plan: dict) -> list:
    runs = []
    # In graph mode, as a server does: tf.saved_model.load hides some faults.
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        tf.compat.v1.saved_model.load(session, plan["tags"], plan["folder"])
        feeds = {name: read_array(described) for name, described in plan["feeds"].items()}
        fetches = {key: graph.as_graph_element(name) for key, name in plan["fetches"].items()}
        for repeat in range(plan["repeats"]):
            values = session.run(fetches, feeds)
            runs.append(
                {
                    key: write_array(
                        f"out{repeat}-{i}", values[key], fetches[key].dtype.base_dtype.name
                    )
                    for i, key in enumerate(fetches)
                    if values[key] is not None
                }
            )
    return runs


def main() -> None:
    plan = json.loads(Path("plan.json").read_text())
    try:
        try:
            runs = infer(plan)
        except tf.errors.NotFoundError as error:
            installed = [name for name in OP_LIBRARIES if importlib.util.find_spec(name)]
            if "Op type not registered" not in str(error) or not installed:
                raise
            for name in installed:
                importlib.import_module(name)
            runs = infer(plan)
    except Exception as error:
        # An op's error goes on to quote the Python stack that imported the graph.
        text = str(error).split("Original stack trace")[0].strip().splitlines()
        said = "\n".join(line for line in text if line.strip() and not line.startswith("    "))
        Path("error").write_bytes(f"{type(error).__name__}: {said}".encode(errors="replace"))
        sys.exit(1)
    Path("result.json").write_text(json.dumps({"runs": runs, "tensorflow_version": tf.__version__}))


if __name__ == "__main__":
    main()
