"""Fuzz one parser with atheris, under a memory cap.

python tests/fuzz/run.py TARGET [libFuzzer flags, such as -max_total_time=60]
"""

import resource
import sys
import tempfile
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))
with atheris.instrument_imports(include=["savedmodel_explorer"]):
    from targets import TARGETS

target, seeds = TARGETS[sys.argv[1]]
corpus = Path(tempfile.gettempdir(), f"savedmodel-explorer-fuzz-{sys.argv[1]}")
corpus.mkdir(exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)


def one_input(data):
    with tempfile.TemporaryDirectory() as folder:
        target(data, Path(folder))


resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30))
flags = ["-rss_limit_mb=2500", "-timeout=20", f"-artifact_prefix={corpus}-", *sys.argv[2:]]
atheris.Setup([sys.argv[0], *flags, str(corpus)], one_input)
atheris.Fuzz()
