"""Streams samples out of an open file, whatever container they lie in."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from io import BufferedIOBase
from typing import IO, Any, Self, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from lullwatch_device.formats.iq.signs import OTHER_FORMAT, has_wrong_sign
from lullwatch_device.values.stream import Capture, SampleFormat, Samples
from lullwatch_models.errors import InputError

BLOCK_SAMPLES = 1 << 17  # For each 600 kS/s: about two dozen frames, which then share each call.
MAX_BLOCKS = 4
STREAM_SAMPLES = 1 << 16  # A pipe may be fed in real time, and a read waits until it is full.
SAMPLE_RATES_HZ = (1, 1_000_000_000)

READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
FORMAT_OPTION = "Add `--format {}`."

_FORMATS = {"u1": SampleFormat.CU8, "i1": SampleFormat.CS8, "i2": SampleFormat.CS16}


@dataclass(frozen=True)
class Encoding:
    """How I and Q are stored, and the nearest format that the detector takes."""

    dtype: np.dtype[Any]
    sample_bytes: int
    """Less than two of `dtype` only for WAV's packed 24 bits."""
    bits: int | None = None
    """If the values fill less than `dtype` does."""

    @classmethod
    def of(cls, dtype: DTypeLike) -> Self:
        return cls(np.dtype(dtype), 2 * np.dtype(dtype).itemsize)

    @property
    def format(self) -> SampleFormat:
        return _FORMATS.get(self.dtype.str[1:].replace("u2", "i2"), SampleFormat.CF32)

    def decode(self, data: bytes) -> NDArray[Any]:
        """`(samples, 2)`. A recorder that was killed may leave part of a sample, which is cut."""
        count = 2 * (len(data) // self.sample_bytes)
        size, packed = self.dtype.itemsize, self.sample_bytes // 2
        if packed < size:
            padded = np.zeros((count, size), np.uint8)
            padded[:, -packed:] = np.frombuffer(data, np.uint8, count * packed).reshape(-1, packed)
            data = padded.tobytes()
        values = np.frombuffer(data, self.dtype, count).reshape(-1, 2)
        half_range = 2.0 ** ((self.bits or 8 * size) - 1)
        if self.dtype.kind == "u" and size > 1:
            values = values - half_range
        if self.dtype.kind != "f" and size > 2:
            values = values / half_range
        with np.errstate(all="ignore"):  # A float file may hold anything.
            return values.astype(self.format.dtype, copy=False)


@dataclass(frozen=True)
class SampleRange:
    """Samples that follow one another both in the file and in time."""

    first_byte: int
    first_sample: int
    count: int | None
    """None is up to the end of a stream."""


class StoredIq:
    """An `IqSource` that owns `file`. If the centre is 0 Hz, channels are offsets."""

    delay_s = None
    start_time: datetime | None = None

    def __init__(
        self,
        name: str,
        file: IO[bytes],
        capture: Capture,
        encoding: Encoding,
        stretches: Sequence[SampleRange],
        sign_fix: str | None = None,
    ) -> None:
        """`sign_fix` says how to choose the other 8-bit format, `{}`. None trusts this one."""
        self.capture = capture
        last = stretches[-1]
        end_sample = None if last.count is None else last.first_sample + last.count
        self.duration_s = None if end_sample is None else end_sample / capture.sample_rate_hz
        self._name = name
        self._file = file
        self._encoding = encoding
        self._stretches = stretches
        self._sign_fix = sign_fix

    def samples(self) -> Iterator[Samples]:
        try:
            for stretch in self._stretches:
                yield from self._read(stretch)
        except READ_ERRORS as error:
            raise damaged(self._name, error) from error

    def close(self) -> None:
        self._file.close()

    def _read(self, stretch: SampleRange) -> Iterator[Samples]:
        if stretch.count is not None and not self._file.closed:
            self._file.seek(stretch.first_byte)
        done, size = 0, self._encoding.sample_bytes
        most = BLOCK_SAMPLES * min(max(self.capture.sample_rate_hz // 600_000, 1), MAX_BLOCKS)
        while not self._file.closed:
            if stretch.count is None:
                data = self._read_stream(STREAM_SAMPLES * size)
            else:
                data = self._file.read(min(stretch.count - done, most) * size)
            if len(data) < size:
                break
            iq = self._encoding.decode(data)
            if self._sign_fix:
                self._check_sign(iq, self._sign_fix)
            yield Samples(stretch.first_sample + done, iq)
            done += len(iq)
        if stretch.count is None and not done and not self._file.closed:
            raise InputError(f"No samples came from {self._name}.", "Check what feeds it.")

    def _check_sign(self, iq: NDArray[Any], fix: str) -> None:
        self._sign_fix, format = None, self.capture.format
        if has_wrong_sign(iq, format):
            other = OTHER_FORMAT[format].name.lower()
            kind = "signed" if format == SampleFormat.CU8 else "unsigned"
            raise InputError(
                f"The bytes of {self._name} look {kind} ({other}), not {format.name.lower()}.",
                fix.format(other),
            )

    def _read_stream(self, size: int) -> bytes:
        """One `read` would go on waiting for a stalled pipe, though Ctrl-C had come midway."""
        stream, data = cast(BufferedIOBase, self._file), b""
        while len(data) < size and (more := stream.read1(size - len(data))):
            data += more
        return data


def whole_samples(name: object, size_bytes: int, encoding: Encoding) -> int:
    if size_bytes < encoding.sample_bytes:
        raise InputError(f"{name} is shorter than one sample.", "Record or copy it again.")
    return size_bytes // encoding.sample_bytes


def checked_rate(name: object, rate_hz: float | None, fix: str = "Give it with --rate.") -> int:
    if rate_hz is None:
        raise InputError(f"The sample rate of {name} is unknown.", fix)
    if not SAMPLE_RATES_HZ[0] <= rate_hz <= SAMPLE_RATES_HZ[1]:
        raise InputError(
            f"{name} can't have a sample rate of {rate_hz:.10g} Hz.",
            "Give its true rate with --rate.",
        )
    return round(rate_hz)


def damaged(name: object, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(":")
    return InputError(f"{name} can't be read: {cause}.", "Check its disk, or copy it again.")
