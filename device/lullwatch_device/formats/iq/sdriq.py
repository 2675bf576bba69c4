"""SDRangel's `.sdriq`: a header of 32 bytes, then integers."""

import struct
import zlib
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from lullwatch_device.formats.input_file import checked_size, open_binary
from lullwatch_device.formats.iq.stored import (
    Encoding,
    SampleRange,
    StoredIq,
    checked_rate,
    whole_samples,
)
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError

_HEADER = struct.Struct("<IQQI4xI")  # Rate, centre, start time, bits in a sample, CRC-32.
_ENCODINGS = {16: Encoding.of("<i2"), 24: Encoding(np.dtype("<i4"), 8, bits=24)}
MILLISECONDS_FROM = 10**11  # The start time was once in seconds.


class SdriqFile(StoredIq):
    def __init__(
        self, path: Path, *, sample_rate_hz: int | None = None, center_hz: int | None = None
    ) -> None:
        size = checked_size(path)
        if size is None:
            raise InputError(f"{path} is a pipe, and .sdriq is read from a file.", "Save it first.")
        with ExitStack() as on_failure:
            file = on_failure.enter_context(open_binary(path))
            header = file.read(_HEADER.size).ljust(_HEADER.size, b"\0")
            own_rate_hz, own_center_hz, start, bits, crc = _HEADER.unpack(header)
            if crc != zlib.crc32(header[:-4]) or bits not in _ENCODINGS:
                raise InputError(
                    f"The header of {path} is damaged, or from an old SDRangel.",
                    "Mend it with SDRangel's `rescuesdriq`.",
                )
            encoding = _ENCODINGS[bits]
            rate_hz = checked_rate(path, sample_rate_hz or own_rate_hz)
            count = whole_samples(path, size - _HEADER.size, encoding)
            on_failure.pop_all()
        capture = Capture(
            own_center_hz if center_hz is None else center_hz, rate_hz, encoding.format
        )
        super().__init__(str(path), file, capture, encoding, [SampleRange(_HEADER.size, 0, count)])
        start_s = start / 1000 if start >= MILLISECONDS_FROM else start
        if 0 < start_s < MILLISECONDS_FROM:
            self.start_time = datetime.fromtimestamp(start_s, UTC)
