import random

import pytest

from savedmodel_explorer.formats.proto.farmhash import fingerprint64

# FarmHash's own C++ gave these. The lengths lie on both sides of each of its cases.
RECORDED = {
    0: 11160318154034397263,
    1: 16320338811297953562,
    3: 3958821379624874252,
    4: 10716726121146324619,
    7: 14392417740566184650,
    8: 1399258689196855531,
    16: 11365907506773901742,
    17: 2068728224754523278,
    32: 11940436683947510231,
    33: 8687076153020778660,
    64: 1164432985407222138,
    65: 16615774069058915853,
    127: 13691326288122350513,
    128: 6943951604675291704,
    129: 6300143879020633900,
    1000: 14713561421315970311,
    70001: 15526829073127632873,
}


@pytest.mark.parametrize("length", RECORDED)
def test_the_hash_is_farmhashs(length):
    assert fingerprint64(random.Random(length).randbytes(length)) == RECORDED[length]
