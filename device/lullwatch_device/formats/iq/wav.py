"""IQ in a WAV file: I on the left channel and Q on the right.

The standard library's `wave` reads neither floats, RF64 nor the `auxi` chunk, and SDR programs
write all three.
"""

import logging
import re
import struct
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np

from lullwatch_device.formats.input_file import checked_size, open_binary
from lullwatch_device.formats.iq.names import FORMATS, center_in_name, names_a_tuning, rate_in_name
from lullwatch_device.formats.iq.stored import (
    FORMAT_OPTION,
    Encoding,
    SampleRange,
    StoredIq,
    checked_rate,
    whole_samples,
)
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError

MAX_CHUNKS = 64  # Before the samples. Recorders write three or four.
CHUNK_HEAD_BYTES = 40  # Every field that is needed lies this early in its chunk.
SOUND_CARD_RATES_HZ = (8000, 11_025, 16_000, 22_050, 32_000, 44_100, 48_000)
"""What a converter writes when it is not told the rate."""
MAX_MISTAKEN_RATE_HZ = 20_000_000  # A higher frequency in a name can only be the centre.
CENTER_MODULUS_HZ = 2**32  # The `auxi` chunk holds 32 bits of the centre.
NAME_ROUNDING = 0.02  # How far the centre in a name, such as 5.8GHz, may be from the true one.
PROBES, PROBE_SAMPLES = 8, 4096  # Audio may be silent for long, while a squelch is closed.
SAME_BELOW = 0.02  # Of the left channel's swing: two that differ less carry one signal.

_AUDIO_NAMES = {
    "SDR#": re.compile(r".*hz_af"),
    "gqrx": re.compile(r"gqrx_\d{8}_\d{6}_\d+"),
    "SDR++": re.compile(r"audio_\d+hz_.*"),
}
_RECORD_IQ = "Record the baseband, which has I and Q."

_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE
_ENCODINGS = {
    (_PCM, 8): Encoding.of("u1"),
    (_PCM, 16): Encoding.of("<i2"),
    (_PCM, 24): Encoding(np.dtype("<i4"), sample_bytes=6),
    (_PCM, 32): Encoding.of("<i4"),
    (_FLOAT, 32): Encoding.of("<f4"),
    (_FLOAT, 64): Encoding.of("<f8"),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _WavHeader:
    encoding: Encoding
    sample_rate_hz: int
    center_hz: int | None
    start_time: datetime | None
    first_byte: int
    data_bytes: int


class WavFile(StoredIq):
    def __init__(
        self,
        path: Path,
        *,
        sample_rate_hz: int | None = None,
        center_hz: int | None = None,
        format: str | None = None,
    ) -> None:
        """`format` overrides the header's."""
        size = checked_size(path)
        if size is None:
            raise InputError(f"{path} is a pipe, and WAV is read from a file.", "Save it first.")
        with ExitStack() as on_failure:
            file = on_failure.enter_context(open_binary(path))
            header = _read_header(path, file, size)
            encoding = Encoding.of(FORMATS[format]) if format else header.encoding
            stretch = SampleRange(
                header.first_byte, 0, whole_samples(path, header.data_bytes, encoding)
            )
            if _has_equal_channels(file, encoding, stretch):
                raise InputError(
                    f"{path} is audio, not IQ: its two channels are equal.", _RECORD_IQ
                )
            if not sample_rate_hz:
                _check_name(path)
            rate_hz = checked_rate(path, sample_rate_hz or _undisputed_rate(path, header))
            if center_hz is None:
                center_hz = _unwrapped(path, header.center_hz) or _named_center(path, rate_hz)
            on_failure.pop_all()
        capture = Capture(center_hz, rate_hz, encoding.format)
        sign_fix = None if format else FORMAT_OPTION
        super().__init__(str(path), file, capture, encoding, [stretch], sign_fix)
        self.start_time = header.start_time


def is_wav(path: Path) -> bool:
    with open_binary(path) as file:
        return _is_riff(file.read(12))


def _is_riff(start: bytes) -> bool:
    return start[:4] in (b"RIFF", b"RF64") and start[8:] == b"WAVE"


def _has_equal_channels(file: BinaryIO, encoding: Encoding, stretch: SampleRange) -> bool:
    count, size, probes = stretch.count or 0, encoding.sample_bytes, []
    for first in range(0, count, max(count // PROBES, PROBE_SAMPLES)):
        file.seek(stretch.first_byte + first * size)
        probes.append(encoding.decode(file.read(min(PROBE_SAMPLES, count - first) * size)))
    with np.errstate(all="ignore"):  # A float file may hold anything.
        left, right = np.concatenate(probes).astype(np.float64).T
        return bool((left - right).std() < SAME_BELOW * left.std())


def _check_name(path: Path) -> None:
    for program, name in _AUDIO_NAMES.items():
        if name.fullmatch(path.stem.lower()):
            raise InputError(
                f"{path} is named as {program} names audio, so it is not IQ.",
                f"{_RECORD_IQ} If it was recorded in a raw I/Q mode, confirm its `--rate`.",
            )


def _unwrapped(path: Path, stored_hz: int | None) -> int | None:
    """The header's centre. Only the name can show that it lost its top bits."""
    if not stored_hz:
        return None
    try:
        named_hz = center_in_name(path) or 0
    except InputError:
        return stored_hz
    if named_hz < CENTER_MODULUS_HZ:
        return stored_hz
    hz = stored_hz + round((named_hz - stored_hz) / CENTER_MODULUS_HZ) * CENTER_MODULUS_HZ
    if abs(hz - named_hz) > NAME_ROUNDING * named_hz:
        raise InputError(
            f"The header of {path} gives a centre of {stored_hz:,} Hz, and can't hold the "
            f"{named_hz:,} Hz that its name says.",
            "Settle it with --center.",
        )
    return hz


def _undisputed_rate(path: Path, header: _WavHeader) -> int:
    named_hz = rate_in_name(path)
    doubtful = header.sample_rate_hz in SOUND_CARD_RATES_HZ and not header.center_hz
    if named_hz is None and doubtful and not names_a_tuning(path):
        lone_hz = center_in_name(path)
        named_hz = lone_hz if lone_hz and lone_hz <= MAX_MISTAKEN_RATE_HZ else None
    if named_hz not in (None, header.sample_rate_hz):
        raise InputError(
            f"The header of {path} gives a sample rate of {header.sample_rate_hz / 1e3:g} kHz, "
            f"but its name says {(named_hz or 0) / 1e3:g} kHz.",
            f"Settle it with `--rate {named_hz}` or `--rate {header.sample_rate_hz}`.",
        )
    return header.sample_rate_hz


def _named_center(path: Path, rate_hz: int) -> int:
    named_hz = center_in_name(path) or 0
    return 0 if named_hz == rate_hz and not names_a_tuning(path) else named_hz


def _read_header(path: Path, file: BinaryIO, size: int) -> _WavHeader:
    if not _is_riff(file.read(12)):
        raise InputError(
            f"{path} does not start as a WAV file does.", "If it is raw IQ, add --format."
        )
    chunks: dict[bytes, bytes] = {}
    for _ in range(MAX_CHUNKS):
        tag, length = struct.unpack("<4sI", file.read(8).ljust(8, b"\0"))
        start = file.tell()
        if tag == b"data" and b"fmt " in chunks:
            if b"ds64" in chunks:
                [length] = struct.unpack_from("<Q", chunks[b"ds64"], 8)
            encoding, rate_hz = _read_format(path, chunks[b"fmt "])
            data_bytes = _data_bytes(path, length, size - start)
            return _WavHeader(
                encoding, rate_hz, *_read_auxi(chunks.get(b"auxi")), start, data_bytes
            )
        chunks[tag] = file.read(min(length, CHUNK_HEAD_BYTES)).ljust(CHUNK_HEAD_BYTES, b"\0")
        file.seek(start + length + length % 2)
    raise InputError(
        f"{path} has no format and samples in its first {MAX_CHUNKS} chunks.",
        "Record or copy it again.",
    )


def _read_format(path: Path, chunk: bytes) -> tuple[Encoding, int]:
    codec, channels, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", chunk)
    if codec == _EXTENSIBLE:
        [codec] = struct.unpack_from("<H", chunk, 24)
    if channels != 2:
        raise InputError(f"{path} has {channels} channel(s), so it is not IQ.", _RECORD_IQ)
    if (codec, bits) not in _ENCODINGS:
        raise InputError(
            f"{path} holds {bits}-bit samples in WAV format {codec}, which can't be read.",
            "Convert it to PCM of 8 to 32 bits, or to floats.",
        )
    return _ENCODINGS[codec, bits], rate_hz


def _data_bytes(path: Path, stated: int, present: int) -> int:
    """A recorder that was killed leaves no length, and one that passed 4 GiB a wrong one."""
    if stated in (0, 2**32 - 1) or present - stated >= 2**31:
        return present
    if stated > present:
        log.warning("%s is cut off after %d of %d bytes of samples.", path, present, stated)
    return min(stated, present)


def _read_auxi(chunk: bytes | None) -> tuple[int | None, datetime | None]:
    """The centre follows the times of start and end. SDR Console fills the chunk with XML."""
    if chunk is None or b"<" in chunk[:4]:
        return None, None
    year, month, _, day, hour, minute, second, ms = struct.unpack_from("<8H", chunk)
    try:
        start_time = datetime(year, month, day, hour, minute, second, 1000 * ms)
    except ValueError:
        start_time = None
    return int.from_bytes(chunk[32:36], "little") or None, start_time
