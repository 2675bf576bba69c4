"""Writes one NMEA-style line, with its checksum. A line goes out for every frame."""

import cython

_ROOM = cython.declare(cython.int, 256)
_MOST_DIGITS = cython.declare(cython.int, 20)  # Of 64 bits, with the sign.
_ENDINGS = [b"*%02X\r\n" % checksum for checksum in range(256)]


def write_line(name: bytes, fields: tuple, kept: cython.int) -> bytes:  # type: ignore[type-arg]
    """Each field is a whole number, a word or None. Empty ones at the end are left off, after the
    first `kept`.
    """
    text = cython.declare(cython.char[256])
    size: cython.int = _put_word(text, _put_word(text, 0, b"$"), name)
    end: cython.int = size
    place: cython.int
    for place in range(len(fields)):
        field = fields[place]
        size = _put_word(text, size, b",")
        if isinstance(field, str):
            size = _put_word(text, size, cython.cast(str, field).encode())
        elif field is not None:
            size = _put_number(text, size, field)
        if field is not None or place < kept:
            end = size
    total: cython.uchar = 0
    for place in range(1, end):
        total ^= text[place]
    size = _put_word(text, end, _ENDINGS[total])
    line: bytes = text[:size]
    return line


@cython.cfunc
@cython.exceptval(-1)
def _put_word(text: cython.p_char, size: cython.int, word: bytes) -> cython.int:
    if size + len(word) > _ROOM - _MOST_DIGITS:
        raise ValueError("the line is too long")
    letter: cython.char
    for letter in word:
        text[size] = letter
        size += 1
    return size


@cython.cfunc
def _put_number(text: cython.p_char, size: cython.int, number: cython.longlong) -> cython.int:
    """`_put_word` has left room for it."""
    if number < 0:
        text[size] = ord("-")
        size += 1
    rest: cython.longlong = number
    while rest := rest // 10:
        size += 1
    place: cython.int = size
    while True:
        text[place] = ord("0") + abs(number % 10)
        number, place = number // 10, place - 1
        if not number:
            return size + 1
