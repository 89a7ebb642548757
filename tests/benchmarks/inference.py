"""Time the inference alone beside TensorFlow's, and see that both give the same answer.

    python tests/benchmarks/inference.py TENSORFLOW_PYTHON SAVED_MODEL [SAVED_MODEL ...]

A free size is 1 for the batch, and 128 otherwise. Both sides have their weights in memory, and
have been called before. Each figure is the median of nine calls.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from savedmodel_explorer.analysis.predicting.comparing import relative_error
from savedmodel_explorer.analysis.predicting.runner import Runner
from savedmodel_explorer.model.opening import open_document

IN_TENSORFLOW = """
import statistics, sys, time, numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
feeds, times = {key: tf.constant(x) for key, x in np.load(sys.argv[2]).items()}, []
for _ in range(12):
    start = time.perf_counter()
    outputs = {key: x.numpy() for key, x in model.signatures["serving_default"](**feeds).items()}
    times.append(time.perf_counter() - start)
np.savez(sys.argv[2], **outputs)
print(statistics.median(times[3:]))
"""


def feed_for(sample):
    shape = [size or (128 if axis else 1) for axis, size in enumerate(sample.declared)]
    values = np.random.default_rng(0).uniform(1, 255, shape)
    return np.ones(shape, sample.dtype) if sample.role.is_mask else values.astype(sample.dtype)


def compare(tensorflow, model, file):
    runner, times = Runner(open_document(model), "serving_default"), []
    feeds = {sample.key: feed_for(sample) for sample in runner.call.inputs}
    for _ in range(12):
        start = time.perf_counter()
        outputs = runner.run(feeds, lambda *_: None)
        times.append(time.perf_counter() - start)
    np.savez(file, **feeds)
    words = [tensorflow, "-c", IN_TENSORFLOW, model, file]
    theirs = float(subprocess.run(words, capture_output=True, check=True).stdout)
    ours = statistics.median(times[3:])
    error = max(relative_error(x, outputs[key]) for key, x in np.load(file).items())
    print(
        f"{model}: {1000 * ours:.0f} ms against {1000 * theirs:.0f} ms, {ours / theirs:.2f}x; "
        f"relative error {error:.0e}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for path in sys.argv[2:]:
            compare(sys.argv[1], path, Path(folder, "values.npz"))
