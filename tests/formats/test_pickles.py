"""A pickle without magic bytes is known by its opcodes, even if only its start is read."""

import pickle
import zipfile

import numpy as np
import pytest

from savedmodel_explorer.formats.pickles import holds_pickle

LONG = {
    "dict": {str(number): number for number in range(10_000)},
    "list": [0.5] * 20_000,
    "one text": ["x" * 70_000],
    "array": np.zeros(10_000),
}


@pytest.mark.parametrize("protocol", [0, 1])
@pytest.mark.parametrize("name", LONG)
def test_a_long_pickle_is_found(name, protocol, tmp_path):
    (file := tmp_path / "state").write_bytes(pickle.dumps(LONG[name], protocol))
    assert holds_pickle(file)


def test_a_pickle_with_the_bytes_of_python_2_is_found(tmp_path):
    (file := tmp_path / "state").write_bytes(b"(lp0\nS'\\x80?'\np1\na.")
    assert holds_pickle(file)


@pytest.mark.parametrize("start", [b"", b"c", b"(V", b"class,count\nbird,3\nV", "café\n".encode()])
def test_a_long_text_whose_letters_are_opcodes_is_no_pickle(start, tmp_path):
    (file := tmp_path / "notes").write_bytes(start + b"a" * 70_000)
    assert not holds_pickle(file)


@pytest.mark.parametrize(
    ("fields", "is_pickle"),
    [
        ([("O", "f4"), ("H", "f4")], False),
        ([("H", [("O1", "f4")]), (("oxygen", "O"), "f4")], False),
        ([("O", "f4"), ("H", "O")], True),
        ([("a", [("O", "O", (2,))])], True),
        # The length of this header has a byte that is a line feed.
        ([("a" * 2600, "O")], True),
    ],
)
def test_an_array_is_a_pickle_by_the_types_of_its_fields(fields, is_pickle, tmp_path):
    np.save(file := tmp_path / "a.npy", np.zeros(2, fields))
    assert holds_pickle(file) == is_pickle


def test_an_unreadable_member_hides_no_later_pickle(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.txt", "words")
        archive.writestr("b.pkl", pickle.dumps({"a": 1}))
    file.write_bytes(file.read_bytes().replace(b"words", b"wordz"))
    assert holds_pickle(file)
