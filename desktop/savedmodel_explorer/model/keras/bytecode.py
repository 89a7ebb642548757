"""Tell from a Lambda's stored code which releases of Python can read it. It is never loaded."""

import base64
import re
from contextlib import suppress
from typing import Any

_RESUME_OPCODES = {151: "Python 3.11 or 3.12", 149: "Python 3.13", 128: "Python 3.14"}
_BYTES_MARKS = (b"s", b"\xf3")


def stored_bytes(stored: Any) -> bytes:
    """Return the bytes of stored code. Keras 1 kept them as they are, and later ones as base64."""
    while isinstance(stored, dict | list) and stored:
        if isinstance(stored, list):
            stored = stored[0]
        else:
            stored = next(filter(None, map(stored.get, ("config", "code", "value", "items"))), "")
    data = str(stored or "").encode(errors="replace")
    if re.fullmatch(rb"[\w+/=\s-]+", data):
        with suppress(ValueError):
            data = base64.b64decode(data)
    return data


def python_needed(stored: Any) -> str:
    """Name the Python that wrote some code, by how many numbers precede its instructions."""
    data = stored_bytes(stored)
    numbers = next((n for n in (4, 5, 6) if data[1 + 4 * n :][:1] in _BYTES_MARKS), 0)
    if numbers == 5:
        # From Python 3.11 on, a function begins with RESUME, after at most a few cell opcodes.
        opcodes = data[26:34:2]
        known = (_RESUME_OPCODES[opcode] for opcode in opcodes if opcode in _RESUME_OPCODES)
        return next(known, "Python 3.7 or earlier")
    return {4: "Python 2", 6: "Python 3.8 to 3.10"}.get(numbers, "the Python that saved it")
