"""A quick, seeded stand-in for the fuzzer."""

import os
import random
import traceback

import pytest

from fuzz.mutators import STRUCTURED, mutated
from fuzz.targets import TARGETS

ROUNDS = int(os.environ.get("MUTATIONS", "40"))


@pytest.mark.parametrize(
    ("name", "change"), [*((n, mutated) for n in TARGETS), *STRUCTURED.items()]
)
def test_damage_gives_an_answer_or_a_message(name, change, tmp_path):
    (target, seeds), unexpected = TARGETS[name], {}
    seeds = seeds()
    for number in range(ROUNDS // 5 if name == "hdf5" else ROUNDS):  # each starts a process
        chance = random.Random(f"{name} {number}")
        (folder := tmp_path / str(number)).mkdir()
        try:
            target(change(chance.choice(seeds), chance), folder)
        except Exception as error:
            unexpected.setdefault(
                f"{error!r:.99} {traceback.extract_tb(error.__traceback__)[-1]}", folder
            )
    assert unexpected == {}
