"""A quick, seeded stand-in for the fuzzer."""

import os
import random

import pytest

from fuzz.targets import TARGETS

ROUNDS = int(os.environ.get("MUTATIONS", "60"))


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 6))):
        at = chance.randrange(len(data))
        data[at] = chance.choice((0, 1, 0x7F, 0xFF, data[at] ^ 1, chance.randrange(256)))
    return bytes(data[: chance.randrange(len(data))] if chance.random() < 0.1 else data)


@pytest.mark.parametrize("name", TARGETS)
def test_damage_gives_an_answer_or_a_message(name, tmp_path):
    (target, seeds), unexpected = TARGETS[name], {}
    seeds = seeds()
    for number in range(ROUNDS):
        chance = random.Random(f"{name} {number}")
        (folder := tmp_path / str(number)).mkdir()
        try:
            target(mutated(chance.choice(seeds), chance), folder)
        except Exception as error:
            unexpected.setdefault(repr(error)[:200], folder)
    assert unexpected == {}
