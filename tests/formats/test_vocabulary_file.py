"""A vocabulary file is refused where TensorFlow's initializer refuses it, and only there."""

import pytest

from savedmodel_explorer.formats.vocabulary_file import (
    LINE_NUMBER,
    WHOLE_LINE,
    Column,
    Refused,
    TextLayout,
    misreading,
    read_table,
)

WORDS = TextLayout(Column(WHOLE_LINE, "string"), Column(LINE_NUMBER, "int64"))
PAIRS = TextLayout(Column(0, "string"), Column(1, "int64"))


@pytest.mark.parametrize(
    ("data", "layout", "words"),
    [
        (b"", WORDS, "is empty"),
        (b"a\n\nb\n", WORDS, "blank on line 2"),
        (b"a\nb\n\n", WORDS, "blank on line 3"),
        (b"a\nb\na\n", WORDS, "on lines 1 and 3"),
        (b"a\nb\n", WORDS._replace(size=3), "needs 3"),
        (b"a\t1\nb\n", PAIRS, "no column 2 on line 2"),
        (b"a\tone\n", PAIRS, "no valid int64"),
    ],
)
def test_a_refusal_names_its_line(data, layout, words):
    with pytest.raises(Refused, match=words):
        read_table(data, layout)


@pytest.mark.parametrize(
    ("data", "layout", "table"),
    [
        (b"a\r\nb", WORDS, {b"a": 0, b"b": 1}),
        (b"a\nb\na\n\n", WORDS._replace(size=2, offset=5), {b"a": 5, b"b": 6}),
        (b"a\t7\na\t7\n", PAIRS, {b"a": 7}),
    ],
)
def test_a_near_miss_is_read(data, layout, table):
    assert read_table(data, layout) == table


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-8"])
def test_only_plain_utf_8_is_read_as_meant(encoding):
    assert bool(misreading("é\nb\n".encode(encoding))) == (encoding != "utf-8")


@pytest.mark.parametrize("delimiter", [b"", b"::"])
def test_a_delimiter_is_one_byte(delimiter):
    with pytest.raises(Refused, match="not one byte"):
        read_table(b"a::1\n", TextLayout(PAIRS.key, PAIRS.value, delimiter=delimiter))
