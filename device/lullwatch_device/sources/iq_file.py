"""Raw IQ files, whose suffix gives the format and whose name may give the tuning."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lullwatch_device.sources.base import Capture, SampleFormat, Samples
from lullwatch_device.sources.input_file import checked_size, unreadable
from lullwatch_models.errors import InputError

FORMATS = {f".{format.name.lower()}": format for format in SampleFormat}

BLOCK_SAMPLES = 1 << 16  # Hides the cost of a call, and still fits a Pi's cache.

# As rtl_433 names its files, a bare M is the centre and a bare k is the rate.
_CENTER_UNITS_HZ = {"m": 1e6, "hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9}
_RATE_UNITS_HZ = {"k": 1e3, "sps": 1.0, "ksps": 1e3, "msps": 1e6}
_QUANTITY = re.compile(r"(?<![a-z\d.,])(\d+(?:[.,]\d+)?)([a-z]+)(?![a-z\d])")


class IqFile:
    """An `IqSource`. If the centre is unknown it is 0 Hz, so that channels are offsets."""

    delay_s = None

    def __init__(
        self, path: Path, *, sample_rate_hz: int | None = None, center_hz: int | None = None
    ) -> None:
        size = checked_size(path)
        format = _format_of(path)
        if center_hz is None:
            center_hz = _from_name(path, _CENTER_UNITS_HZ, "centre", "--center") or 0
        self.capture = Capture(center_hz, _rate_of(path, sample_rate_hz), format)
        self._path = path
        self._sample_bytes = 2 * format.dtype.itemsize
        self.duration_s: float | None = None
        if size is not None:
            if size < self._sample_bytes:
                raise InputError(f"{path} is shorter than one sample.", "Record or copy it again.")
            self.duration_s = size // self._sample_bytes / self.capture.sample_rate_hz
        try:
            self._file = path.open("rb")
        except OSError as error:
            raise unreadable(path, error) from error

    def samples(self) -> Iterator[Samples]:
        first_sample = 0
        # A recorder that was killed may leave part of a sample at the end.
        while count := len(data := self._read()) // self._sample_bytes:
            iq = np.frombuffer(data, self.capture.format.dtype, 2 * count).reshape(count, 2)
            yield Samples(first_sample, iq)
            first_sample += count

    def close(self) -> None:
        self._file.close()

    def _read(self) -> bytes:
        if self._file.closed:
            return b""
        try:
            return self._file.read(BLOCK_SAMPLES * self._sample_bytes)
        except OSError as error:
            raise unreadable(self._path, error) from error


def _format_of(path: Path) -> SampleFormat:
    format = FORMATS.get(path.suffix.lower())
    if format is None:
        raise InputError(
            f"The name of {path} does not say how its samples are stored.",
            f"If it is raw IQ, end the name in one of {', '.join(FORMATS)}; rtl_sdr writes .cu8.",
        )
    return format


def _rate_of(path: Path, given_hz: int | None) -> int:
    rate_hz = given_hz
    if rate_hz is None:
        rate_hz = _from_name(path, _RATE_UNITS_HZ, "sample rate", "--rate")
    if rate_hz is None:
        raise InputError(
            f"The sample rate of {path} is unknown.",
            f"Give it with --rate, or name the file like x_433.92M_250k{path.suffix}.",
        )
    if rate_hz <= 0:
        raise InputError(
            f"{path} can't have a sample rate of {rate_hz} Hz.", "Give its true rate with --rate."
        )
    return rate_hz


def _from_name(path: Path, units_hz: dict[str, float], what: str, option: str) -> int | None:
    found_hz = {
        round(float(number.replace(",", ".")) * units_hz[unit])
        for number, unit in _QUANTITY.findall(path.stem.lower())
        if unit in units_hz
    }
    if len(found_hz) > 1:
        choices = " or ".join(f"{hz:,} Hz" for hz in sorted(found_hz))
        raise InputError(
            f"By its name, the {what} of {path} could be {choices}.", f"Settle it with {option}."
        )
    return found_hz.pop() if found_hz else None
