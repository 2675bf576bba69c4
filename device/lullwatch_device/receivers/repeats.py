# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, no-any-return, operator"
"""Notices a receiver that repeats itself: constant samples, or a ring of any length.

The stream is marked every `_MARK_BYTES`, with a fingerprint of the bytes that start there. Each
block's end is then looked up at every offset over more than that distance. If it has come before,
one of those offsets falls on a mark, wherever the blocks were cut.
"""

from random import Random
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcmp, memcpy
from numpy.typing import NDArray

Index = cython.typedef(cython.Py_ssize_t)
Count = cython.typedef(cython.longlong)
Word = cython.typedef(cython.ulonglong)

# Even with no antenna and no gain, noise makes this many bytes unique.
_FINGERPRINT_BYTES = cython.declare(Index, 512)
_CONSTANT_BYTES = cython.declare(Index, 1024)
_WORD_BYTES = cython.declare(Index, 8)  # A whole number of samples in every format.
_MARK_BYTES = cython.declare(Index, 2048)  # Marking and looking up then cost about the same.
# New marks push old ones out at random. Some of 200 MB ago are left: more than rtl_tcp queues.
_TABLE_BITS = cython.declare(cython.int, 14)
# One odd factor for each word of a fingerprint, so that no product waits for the one before.
_FACTORS = cython.declare(Word[64], [Random(n).getrandbits(64) | 1 for n in range(64)])


@cython.final
@cython.cclass
class Repeats:
    is_repeating = cython.declare(cython.bint, visibility="readonly")
    """Whether the last block itself was constant, or had come before."""
    _keys: cython.ushort[::1]
    _marks: cython.longlong[:, ::1]
    """`(entries, 2)`: the fingerprint, and the position in the stream."""
    _position: Count
    _fresh_from: Count
    _iq: object
    _bytes: cython.uchar[::1]

    def __init__(self) -> None:
        self._keys = np.zeros(1 << _TABLE_BITS, np.uint16)
        self._marks = np.zeros((1 << _TABLE_BITS, 2), np.int64)

    def is_stuck(self, iq: NDArray[Any]) -> bool:
        """After a repeat, this holds until as many fresh samples have come as the ring had.

        A ring passes for fresh on its first round, which it may make anew at each opening.
        """
        if iq is not self._iq:  # A receiver that reuses its array spares us this.
            self._iq, self._bytes = iq, iq.view("u1").reshape(-1)
        block, length = cython.address(self._bytes[0]), self._bytes.shape[0]
        start, ring_bytes = self._position, self._mark(block, length)
        self._position += length
        if ring_bytes:
            self._fresh_from = self._position + ring_bytes
        is_constant = length >= _CONSTANT_BYTES and _is_constant(block, _CONSTANT_BYTES)
        self.is_repeating = is_constant or ring_bytes > 0
        return self.is_repeating or start < self._fresh_from

    @cython.cfunc
    def _mark(self, block: cython.p_uchar, length: Index) -> Count:
        """Gives how many bytes ago the block's end last came, or 0 if it is new."""
        last = length - _FINGERPRINT_BYTES
        look_from = last - _MARK_BYTES - _FINGERPRINT_BYTES
        keys = cython.address(self._keys[0])
        ring_bytes: Count = 0
        at: Index = 0
        next_mark: Index = 0
        while at <= last:
            key = _hash(block + at, 32)  # Enough to find a mark by, and quick at every offset.
            entry = cython.cast(Index, key >> (64 - _TABLE_BITS))
            check = cython.cast(cython.ushort, key >> 32)
            if at >= look_from and keys[entry] == check and self._is_marked(block + at, entry):
                ago = self._position + at - self._marks[entry, 1]
                ring_bytes = min(ring_bytes, ago) if ring_bytes else ago
            if at == next_mark:
                next_mark += _MARK_BYTES
                keys[entry], self._marks[entry, 1] = check, self._position + at
                self._marks[entry, 0] = _hash(block + at, _FINGERPRINT_BYTES)
            # Every format's samples are a whole number of byte pairs.
            at = at + 2 if at >= look_from else min(next_mark, look_from)
        return ring_bytes

    @cython.cfunc
    def _is_marked(self, start: cython.p_uchar, entry: Index) -> cython.bint:
        """Two signals that each held the converter at its rails are alike, but are no ring."""
        if _is_constant(start, _FINGERPRINT_BYTES):
            return False
        return cython.cast(Word, self._marks[entry, 0]) == _hash(start, _FINGERPRINT_BYTES)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hash(start: cython.p_uchar, length: Index) -> Word:
    total: Word = 0
    word: Word = 0
    for n in range(length // 8):
        memcpy(cython.address(word), start + 8 * n, 8)
        total += word * _FACTORS[n]
    return total


@cython.cfunc
@cython.exceptval(check=False)
def _is_constant(start: cython.p_uchar, length: Index) -> cython.bint:
    return memcmp(start, start + _WORD_BYTES, length - _WORD_BYTES) == 0
