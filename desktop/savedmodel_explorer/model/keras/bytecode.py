"""Tell from a Lambda's stored code which releases of Python can read it. It is never loaded."""

import base64
import re
from contextlib import suppress
from typing import Any

_RESUME_OPCODES = {151: "Python 3.11 or 3.12", 149: "Python 3.13", 128: "Python 3.14"}
_BYTES_MARKS = (b"s", b"\xf3")
"""Marshal's type code for a bytes object, without and with its reference flag."""
_BASE64 = re.compile(rb"[\w+/=\s-]+")
"""Base64, and the white space, "_" and "-" that our decoder and Keras's both skip."""
_TYPE_CODE_BYTES = 1
_NUMBER_BYTES = 4
_INSTRUCTION_BYTES = 2


def stored_bytes(stored: Any) -> bytes:
    """Return the bytes of stored code. They are base64 since Keras 2.1.2, and raw before."""
    # Keras 2 stores the code first in a tuple, which may be wrapped, and Keras 3 in a config.
    while isinstance(stored, dict | list) and stored:
        if isinstance(stored, list):
            stored = stored[0]
        else:
            contents = map(stored.get, ("config", "code", "value", "items"))
            stored = next(filter(None, contents), "")
    # Keras made text of raw code with this codec, which gives one character for each byte.
    data = str(stored or "").encode("raw_unicode_escape")
    if _BASE64.fullmatch(data):
        with suppress(ValueError):
            data = base64.b64decode(data)
    return data


def _header_size(numbers: int) -> int:
    """Return the bytes that a code object's type code and so many leading numbers take."""
    return _TYPE_CODE_BYTES + _NUMBER_BYTES * numbers


def _count_leading_numbers(data: bytes) -> int:
    """Count the numbers before the instructions of marshalled code, or return 0 if unclear."""
    for numbers in (4, 5, 6):
        if data.startswith(_BYTES_MARKS, _header_size(numbers)):
            return numbers
    return 0


def python_needed(stored: Any) -> str:
    """Name the Python that wrote some code, by how many numbers precede its instructions."""
    data = stored_bytes(stored)
    numbers = _count_leading_numbers(data)
    # Python 3.0 to 3.7 write five numbers, and so do 3.11 and later. The opcodes tell them apart.
    if numbers == 5:
        # The instructions are a bytes object, which starts with a type code and a length.
        length_at = _header_size(numbers) + _TYPE_CODE_BYTES
        start = length_at + _NUMBER_BYTES
        instructions = data[start : start + int.from_bytes(data[length_at:start], "little")]
        # From Python 3.11 on, a function sets up its cells and then runs RESUME with argument 0.
        # Other releases use the same opcodes for instructions whose argument is not 0.
        positions = range(0, len(instructions) - 1, _INSTRUCTION_BYTES)
        opcodes = (instructions[at] for at in positions if instructions[at + 1] == 0)
        known = (_RESUME_OPCODES[opcode] for opcode in opcodes if opcode in _RESUME_OPCODES)
        return next(known, "Python 3.7 or earlier")
    return {4: "Python 2", 6: "Python 3.8 to 3.10"}.get(numbers, "the Python that saved it")
