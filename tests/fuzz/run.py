"""Fuzz one parser with atheris, under a memory cap.

python tests/fuzz/run.py TARGET [libFuzzer flags, such as -max_total_time=60]
"""

import contextlib
import random
import resource
import sys
import tempfile
from pathlib import Path

import atheris
from google.protobuf.message import DecodeError

sys.path.insert(0, str(Path(__file__).parents[1]))
with atheris.instrument_imports(include=["savedmodel_explorer"]):
    from mutators import STRUCTURED
    from targets import TARGETS

target, seeds = TARGETS[sys.argv[1]]
corpus = Path(tempfile.gettempdir(), f"savedmodel-explorer-fuzz-{sys.argv[1]}")
corpus.mkdir(exist_ok=True)
for number, seed in enumerate(seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)


def one_input(data):
    with tempfile.TemporaryDirectory() as folder:
        target(data, Path(folder))


def mutate(data, longest, seed):
    """Most changes of bytes only break the syntax, so most changes here keep it."""
    chance = random.Random(seed)
    if sys.argv[1] in STRUCTURED and chance.random() < 0.8:
        with contextlib.suppress(DecodeError, ValueError, TypeError, RecursionError):
            return STRUCTURED[sys.argv[1]](data, chance)[:longest]
    return atheris.Mutate(data, longest)


resource.setrlimit(resource.RLIMIT_AS, (6 * 2**30, 6 * 2**30))
flags = ["-rss_limit_mb=2500", "-timeout=20", f"-artifact_prefix={corpus}-", *sys.argv[2:]]
atheris.Setup([sys.argv[0], *flags, str(corpus)], one_input, custom_mutator=mutate)
atheris.Fuzz()
