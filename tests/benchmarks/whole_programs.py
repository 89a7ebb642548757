"""Time whole runs of ours beside a peer or a floor, in turn. Linux only; never part of the tests.

    python tests/benchmarks/whole_programs.py MODELS [--tensorflow PYTHON] [--program PROGRAM]
        [--earlier PROGRAM] [--pretrained MODEL ...]

MODELS is the output of tests/fixtures/generators/make_large.py.
"""

import argparse
import compileall
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import savedmodel_explorer

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.building import SHARD, write_checkpoint

OURS = [Path(sys.executable).with_name("savedmodel-explorer")]
KERAS_SUMMARY = "import sys, keras; keras.models.load_model(sys.argv[1]).summary()"
TENSORFLOW_CALL = """
import sys, numpy as np
path, image = sys.argv[1], np.zeros((1, 224, 224, 3), "float32")
if path.endswith(".keras"):
    import keras
    print(keras.models.load_model(path)(image))
else:
    import tensorflow as tf
    print(tf.saved_model.load(path).signatures["serving_default"](tf.constant(image)))
"""
CRC_READ = """
import sys, google_crc32c
buffer = memoryview(bytearray(2**20))
for name in sys.argv[1:]:
    crc = 0
    with open(name, "rb", 0) as file:
        while count := file.readinto(buffer):
            crc = google_crc32c.extend(crc, buffer[:count])
"""


def measure(words):
    """Seconds and peak megabytes. `time` forks, so our own memory is not counted as the child's."""
    with tempfile.NamedTemporaryFile("r") as peak:
        start = time.perf_counter()
        timed = [shutil.which("time"), "-qf%M", "-o", peak.name, *words]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - start
        if done.returncode > 1 or b"Traceback" in done.stderr:
            sys.exit(f"{words} failed: {done.stderr.decode()[-500:]}")
        return seconds, int(peak.read()) / 1000


def side_by_side(title, ours, reference, rounds=7):
    if ONLY not in title:
        return
    measure(ours)  # fills the disk cache
    runs = [(*measure(ours), *measure(reference)) for _ in range(rounds)]
    seconds, peak, their_seconds, their_peak = map(statistics.median, zip(*runs, strict=True))
    print(
        f"{title:<48}{seconds:7.2f} s {peak:5.0f} MB  against{their_seconds:7.2f} s "
        f"{their_peak:5.0f} MB  {seconds / their_seconds:6.3f}x",
        flush=True,
    )


def with_other_weights(model, copy):
    shutil.copytree(model, copy)
    from savedmodel_explorer.model.opening import open_document

    stored = {
        key: tensor.scalar() if tensor.dtype == "string" else tensor.array() + np.float32(0.01)
        for key, tensor in open_document(model).tensors.items()
    }
    write_checkpoint(copy / "variables" / "variables", stored)
    return copy


def main(models, tensorflow, earlier, scratch):
    compileall.compile_dir(Path(savedmodel_explorer.__file__).parent, quiet=1)
    python, resnet, densenet = [sys.executable, "-c"], models / "resnet50", models / "densenet121"
    heavy = models / "heavy-2g" / "export"
    side_by_side(
        "check heavy-2g / CRC read", [*OURS, "check", heavy], [*python, CRC_READ, heavy / SHARD]
    )
    stats = [*OURS, "tensors", "--stats", heavy]
    side_by_side(
        "tensors --stats heavy-2g / CRC read", stats, [*python, CRC_READ, heavy / SHARD], 3
    )
    other = with_other_weights(resnet, scratch / "other")
    read_both = [*OURS, "tensors", "--hash", resnet], [*OURS, "tensors", "--hash", other]
    both = ["sh", "-c", " && ".join(subprocess.list2cmdline(words) for words in read_both)]
    side_by_side("diff resnet50 weights / reading both", [*OURS, "diff", resnet, other], both, 3)
    for command in [
        "show",
        "summary",
        "objects",
        "tensors",
        "check",
        "scan",
        "sizes",
        "diff",
        "match",
        "request",
        "vocabulary",
    ]:
        count = 2 if command in ("diff", "match") else 1
        wide = ([*OURS, command, *[models / f"wide-{n}k"] * count] for n in (100, 10))
        side_by_side(f"{command} wide-100k / wide-10k", *wide, rounds=1)
    for name in ("layers-{}", "layers-{}.keras", "functions-{}", "length-{}", "length-{}.keras"):
        for command in ("summary", "check", "predict"):
            pair = ([*OURS, command, models / "growth" / name.format(n)] for n in (10, 1))
            side_by_side(f"growth: {command} {name.format(10)} / {name.format(1)}", *pair, rounds=1)
    for name in ("wide-100k", "efficientnet-b7") if earlier else ():
        check = ["check", models / name]
        side_by_side(f"check {name} / earlier release", OURS + check, [earlier, *check], 3)
    for model in PRETRAINED:
        summary = [*OURS, "summary", model]
        side_by_side(f"summary {model.name} / bare Python", summary, [*python, "pass"], 3)
    if tensorflow:
        in_keras = [tensorflow, "-c", KERAS_SUMMARY, densenet / "model.keras"]
        for name in ("model.keras", "model.h5", "export", "frozen.pb"):
            summary = [*OURS, "summary", densenet / name]
            side_by_side(f"summary densenet121/{name} / Keras", summary, in_keras, 3)
        for model in (resnet, densenet / "export", densenet / "model.keras"):
            title = f"predict {model.relative_to(models)} / TensorFlow"
            call = [tensorflow, "-c", TENSORFLOW_CALL, model]
            side_by_side(title, [*OURS, "predict", model], call, 3)
        peer = [tensorflow.with_name("saved_model_cli")]
        one = ["show", "--dir", resnet, "--tag_set", "serve", "--signature_def", "serving_default"]
        side_by_side("show one signature / saved_model_cli", OURS + one, peer + one, 5)
        every = ["show", "--dir", models / "efficientnet-b7", "--all"]
        side_by_side("show --all efficientnet-b7 / saved_model_cli", OURS + every, peer + every, 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("--tensorflow", type=Path)
    parser.add_argument("--program", type=Path, help="time this, such as the standalone program")
    parser.add_argument("--earlier", type=Path, help="the program of an earlier release")
    parser.add_argument("--pretrained", type=Path, nargs="*", default=[], help="more to summarize")
    parser.add_argument("--only", default="", help="only the lines whose title has this in it")
    options = parser.parse_args()
    ONLY, PRETRAINED = options.only, options.pretrained
    OURS = [options.program] if options.program else OURS
    with tempfile.TemporaryDirectory() as folder:
        main(options.models, options.tensorflow, options.earlier, Path(folder))
