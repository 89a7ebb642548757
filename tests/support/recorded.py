"""Turn the tables of recorded answers among the fixtures into test cases."""

import json

import pytest

from support import FIXTURES


def rows(name):
    files = sorted(FIXTURES.glob(f"*/{name}"))
    return [(file.parent, row) for file in files for row in json.loads(file.read_bytes())]


def each(pairs, key):
    ids = [f"{folder.name}: {row[key]}" for folder, row in pairs]
    return pytest.mark.parametrize(("folder", "row"), pairs, ids=ids)
