"""Raw IQ, from a file whose name may give its format and tuning, or from standard input."""

import sys
from pathlib import Path

from lullwatch_device.formats.gunzip import gunzipped, is_gzipped
from lullwatch_device.formats.input_file import checked_size, open_binary
from lullwatch_device.formats.iq import portapack
from lullwatch_device.formats.iq.names import FORMATS, center_in_name, encoding_of, rate_in_name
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


class IqFile(StoredIq):
    def __init__(
        self,
        path: Path,
        *,
        sample_rate_hz: int | None = None,
        center_hz: int | None = None,
        format: str | None = None,
    ) -> None:
        size = checked_size(path)
        encoding = encoding_of(path, format)
        self.note = portapack.note_of(path)
        if self.note:
            noted_center_hz, noted_rate_hz = portapack.tuning_in(self.note)
            center_hz = noted_center_hz if center_hz is None else center_hz
            sample_rate_hz = noted_rate_hz if sample_rate_hz is None else sample_rate_hz
        if center_hz is None:
            center_hz = center_in_name(path) or 0
        rate_hz = checked_rate(
            path,
            rate_in_name(path) if sample_rate_hz is None else sample_rate_hz,
            "Give it with --rate, or put its .TXT file beside it."
            if path.suffix.lower() in portapack.SUFFIXES
            else f"Give it with --rate, or name the file like x_433.92M_250k{path.suffix}.",
        )
        count = None if size is None or is_gzipped(path) else whole_samples(path, size, encoding)
        self._stored = open_binary(path)
        unzipped = gunzipped(self._stored) if is_gzipped(path) else self._stored
        capture = Capture(center_hz, rate_hz, encoding.format)
        sign_fix = None if format else FORMAT_OPTION
        super().__init__(
            str(path), unzipped, capture, encoding, [SampleRange(0, 0, count)], sign_fix
        )

    def close(self) -> None:
        super().close()
        self._stored.close()


class StandardInput(StoredIq):
    """By default in the format that `rtl_sdr -` writes."""

    def __init__(
        self, *, sample_rate_hz: int | None, center_hz: int | None, format: str | None = None
    ) -> None:
        name = "standard input"
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError(
                "The source `-` reads IQ from standard input, and nothing is piped in.",
                "Pipe samples in, as in `rtl_sdr -f 433.92M -s 250k - | lullwatch ...`.",
            )
        encoding = Encoding.of(FORMATS[format or "cu8"])
        capture = Capture(center_hz or 0, checked_rate(name, sample_rate_hz), encoding.format)
        sign_fix = None if format else FORMAT_OPTION
        super().__init__(
            name, sys.stdin.buffer, capture, encoding, [SampleRange(0, 0, None)], sign_fix
        )
