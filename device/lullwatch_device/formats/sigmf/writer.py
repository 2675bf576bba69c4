"""Writes IQ as a SigMF recording, with the detected bursts as annotations."""

import logging
import math
import time
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import sigmf

from lullwatch_device.config.channels import Channels
from lullwatch_device.formats.sigmf.metadata import MAX_CAPTURES
from lullwatch_device.system.output_file import write_output
from lullwatch_device.values.stream import Capture, SampleFormat, Samples
from lullwatch_models.errors import RunError

MAX_ANNOTATIONS = 100_000  # Some 17 MB, which SigMF viewers and our own reader still open.
DESCRIBE_S = 1.0  # The most that the metadata of a killed recording lags behind its samples.

_DATATYPES = {
    SampleFormat.CU8: "cu8",
    SampleFormat.CS8: "ci8",
    SampleFormat.CS16: "ci16_le",
    SampleFormat.CF32: "cf32_le",
}

log = logging.getLogger(__name__)


def _data_path(meta_path: Path) -> Path:
    return meta_path.with_suffix(sigmf.SIGMF_DATASET_EXT)


class SigmfWriter:
    """It overwrites both files, whose names should come from `output_file.recording`.

    A gap or a retune starts a new capture, whose `core:global_index` keeps its true time.
    """

    def __init__(
        self,
        path: Path,
        capture: Capture,
        channels: Channels,
        details: Mapping[str, str],
        duration_s: float | None = None,
    ) -> None:
        self._path = path
        self._channels = channels
        self._rate_hz = capture.sample_rate_hz
        self._end_sample = None if duration_s is None else round(duration_s * self._rate_hz)
        self._global = {
            sigmf.DATATYPE_KEY: _DATATYPES[capture.format],
            sigmf.SAMPLE_RATE_KEY: capture.sample_rate_hz,
            sigmf.RECORDER_KEY: "lullwatch",
            sigmf.DESCRIPTION_KEY: ", ".join(f"{key}: {value}" for key, value in details.items()),
        }
        self._captures: list[dict[str, Any]] = []
        self._follows: tuple[Capture, int] | None = None
        self._stored = 0
        self._bursts = array("q")
        self._described_at_s, self._described_captures = -math.inf, 0
        with self._disk_errors():
            self._data = _data_path(path).open("wb")

    def close(self) -> None:
        with self._disk_errors():
            self._data.close()
        if self._stored:
            self._describe(self._annotations())

    def write(self, capture: Capture, run: Samples) -> None:
        room = None if self._end_sample is None else max(self._end_sample - run.first_sample, 0)
        iq = run.iq[:room]
        if not len(iq):
            return
        if self._follows != (capture, run.first_sample):
            self._start_capture(capture, run)
        with self._disk_errors():
            self._data.write(iq.tobytes())
            is_due = time.monotonic() - self._described_at_s >= DESCRIBE_S
            if is_due and len(self._captures) > self._described_captures:
                self._data.flush()
                self._describe([])
        self._stored += len(iq)
        self._follows = capture, run.first_sample + len(iq)

    def annotate(self, channel: int, start_s: float, end_s: float) -> None:
        """Marks a burst, timed from the start of the source."""
        if len(self._bursts) < 3 * MAX_ANNOTATIONS:
            first, end = round(start_s * self._rate_hz), round(end_s * self._rate_hz)
            self._bursts.extend((self._stored_index(first), self._stored_index(end), channel))
            if len(self._bursts) == 3 * MAX_ANNOTATIONS:
                log.warning("Only the first %d bursts are annotated.", MAX_ANNOTATIONS)

    def _start_capture(self, capture: Capture, run: Samples) -> None:
        if len(self._captures) == MAX_CAPTURES:
            raise RunError(
                f"Recording to {self._path} stopped at the limit of {MAX_CAPTURES:,} captures, "
                "one for each retune or gap.",
                "What was written can still be read. Record a long scan as a trace, in a .csv.gz.",
            )
        entry: dict[str, Any] = {
            sigmf.SAMPLE_START_KEY: self._stored,
            sigmf.GLOBAL_INDEX_KEY: run.first_sample,
        }
        if capture.center_hz:
            entry[sigmf.FREQUENCY_KEY] = capture.center_hz
        if run.origin_s is not None:
            age_s = time.monotonic() - run.origin_s - run.first_sample / self._rate_hz
            began = datetime.now(UTC) - timedelta(seconds=age_s)
            entry[sigmf.DATETIME_KEY] = began.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        self._captures.append(entry)

    def _stored_index(self, sample: int) -> int:
        """Where a sample of the source lies in the data file, which leaves the gaps out."""
        after = bisect_right(self._captures, sample, key=lambda one: one[sigmf.GLOBAL_INDEX_KEY])
        entry = self._captures[max(after - 1, 0)]
        index: int = entry[sigmf.SAMPLE_START_KEY] + max(sample - entry[sigmf.GLOBAL_INDEX_KEY], 0)
        following = self._captures[after : after + 1]
        return min(index, following[0][sigmf.SAMPLE_START_KEY] if following else self._stored)

    def _annotations(self) -> list[dict[str, Any]]:
        centers_hz, half_hz = self._channels.centers_hz, self._channels.width_hz / 2
        return [
            {
                sigmf.SAMPLE_START_KEY: first,
                sigmf.SAMPLE_COUNT_KEY: end - first,
                sigmf.FREQ_LOWER_EDGE_KEY: centers_hz[channel] - half_hz,
                sigmf.FREQ_UPPER_EDGE_KEY: centers_hz[channel] + half_hz,
                sigmf.LABEL_KEY: f"channel {channel}",
            }
            for first, end, channel in sorted(np.reshape(self._bursts, (-1, 3)).tolist())
        ]

    def _describe(self, annotations: list[dict[str, Any]]) -> None:
        # The library's `add_annotation` sorts the whole list each time, so the lists go in whole.
        head = sigmf.SigMFFile(global_info=self._global).ordered_metadata()
        metadata = dict(head, captures=self._captures, annotations=annotations)
        text = msgspec.json.format(msgspec.json.encode(metadata), indent=1)
        write_output(self._path, text + b"\n")
        self._described_at_s, self._described_captures = time.monotonic(), len(self._captures)

    @contextmanager
    def _disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(
                f"Recording to {self._path} stopped: {error.strerror}.",
                "What was written can still be read. Free some space, or use another disk.",
            ) from error
