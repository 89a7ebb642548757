"""Compute FarmHash's Fingerprint64, of which no library has wheels for every system.

The constants, the rotations and the one-letter names are the algorithm's own.
"""

import struct

from savedmodel_explorer.base import jobs

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED = 81
_BLOCK = struct.Struct("<8Q")
_BYTES_PER_STEP = 2**16


def _word(data: bytes | bytearray, offset: int, size: int = 8) -> int:
    """Read a little-endian number. A negative offset counts from the end."""
    start = offset % len(data)
    return int.from_bytes(data[start : start + size], "little")


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return ((value >> bits) | (value << (64 - bits))) & _MASK


def _mix(value: int) -> int:
    value &= _MASK
    return value ^ (value >> 47)


def _hash_pair(first: int, second: int, factor: int) -> int:
    a = _mix((first ^ second) * factor)
    b = _mix((second ^ a) * factor)
    return (b * factor) & _MASK


def _hash_0_to_16_bytes(data: bytes | bytearray) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size >= 8:
        a, b = _word(data, 0) + _K2, _word(data, -8)
        return _hash_pair(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if size >= 4:
        return _hash_pair(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), factor)
    if not size:
        return _K2
    low = data[0] + (data[size // 2] << 8)
    high = size + (data[-1] << 2)
    return (_mix((low * _K2) ^ (high * _K0)) * _K2) & _MASK


def _hash_17_to_64_bytes(data: bytes | bytearray) -> int:
    factor = _K2 + 2 * len(data)
    has_two_halves = len(data) > 32
    a, b = _word(data, 0) * (_K2 if has_two_halves else _K1), _word(data, 8)
    c, d = _word(data, -8) * factor, _word(data, -16) * _K2
    y = _rotate(a + b, 43) + _rotate(c, 30) + d
    z = _hash_pair(y, a + _rotate(b + _K2, 18) + c, factor)
    if not has_two_halves:
        return z
    e, f = _word(data, 16) * factor, _word(data, 24)
    g, h = (y + _word(data, -32)) * factor, (z + _word(data, -24)) * factor
    return _hash_pair(_rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g, factor)


def _absorb_blocks(
    state: tuple[int, ...], blocks: memoryview, factor: int, weight: int
) -> tuple[int, ...]:
    """Mix 64-byte blocks into the state, and return the new state.

    The algorithm's last round differs from the others in `factor` and `weight`.

    Nearly all the time goes here, so the loop makes no calls. Multiplying a word by `doubled` puts
    two copies of it side by side, so `(word * doubled) >> n` has it rotated by n in the low bits.
    """
    x, y, z, v0, v1, w0, w1 = state
    mask, doubled = _MASK, 2**64 + 1
    for s0, s1, s2, s3, s4, s5, s6, s7 in _BLOCK.iter_unpack(blocks):
        # The algorithm swaps x and z after each block, so here each is stored as the other.
        mixed = ((((x + y + v0 + s1) & mask) * doubled >> 37) * factor) ^ (w1 * weight)
        y = ((((y + v1 + s6) & mask) * doubled >> 42) * factor + v0 * weight + s5) & mask
        x = ((((z + w0) & mask) * doubled >> 33) * factor) & mask
        z = mixed & mask
        # The first half of the block gives the new v.
        a = v1 * factor + s0
        b = (a + s1 + s2) & mask
        v0 = b + s3
        v1 = ((((z + w0 + a + s3) & mask) * doubled >> 21) + (b * doubled >> 44) + a) & mask
        # The second half gives the new w.
        a = x + w1 + s4
        b = (a + s5 + s6) & mask
        w0 = b + s7
        w1 = ((((y + s2 + a + s7) & mask) * doubled >> 21) + (b * doubled >> 44) + a) & mask
    return x, y, z, v0, v1, w0, w1


def fingerprint64(data: bytes | bytearray) -> int:
    """Hash bytes to the 64-bit number that TensorFlow's fingerprints use."""
    if len(data) <= 16:
        return _hash_0_to_16_bytes(data)
    if len(data) <= 64:
        return _hash_17_to_64_bytes(data)
    x = _SEED * _K2 + _word(data, 0)
    y = _SEED * _K1 + 113
    z = _mix(y * _K2 + 113) * _K2
    state: tuple[int, ...] = (x, y, z, 0, 0, 0, 0)
    # The body leaves out the last 1 to 64 bytes, even where they make a whole block.
    whole, rest = divmod(len(data) - 1, 64)
    body = memoryview(data)[: 64 * whole]
    for start in range(0, len(body), _BYTES_PER_STEP):
        jobs.step()
        state = _absorb_blocks(state, body[start : start + _BYTES_PER_STEP], _K1, weight=1)
    # The last 64 bytes, which may overlap the body, are mixed in with a factor of their own.
    x, y, z, v0, v1, w0, w1 = state
    factor = _K1 + ((z & 0xFF) << 1)
    w0 += rest
    v0 += w0
    w0 += v0
    state = (x, y, z, v0, v1, w0, w1)
    x, y, z, v0, v1, w0, w1 = _absorb_blocks(state, memoryview(data)[-64:], factor, weight=9)
    return _hash_pair(
        _hash_pair(v0, w0, factor) + _mix(y) * _K0 + z, _hash_pair(v1, w1, factor) + x, factor
    )


def fingerprint_pair(first: int, second: int) -> int:
    """Join two fingerprints, as TensorFlow does to cross features."""
    factor = 0xC6A4A7935BD1E995
    joined = (first ^ factor ^ (_mix(second * factor) * factor)) * factor
    return _mix(_mix(joined) * factor)
