"""Occupancy from any source of IQ samples, through the energy detector."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from threading import Event

from lullwatch_device.config.channels import Channels
from lullwatch_device.receivers.floor.memory import FloorMemory
from lullwatch_device.receivers.floor.watch import FloorWatch
from lullwatch_device.sensing.detector import Detector
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.stream import Block, IqSource, Samples, SampleTap
from lullwatch_models.occupancy import Band, SensingErrors, unknown_cells

log = logging.getLogger(__name__)

READ_AHEAD_S = 2.0  # As much as the floor's shape remembers.
READ_AHEAD_BYTES = 32 * 2**20  # Bounds the memory at high rates.


class DetectedSource:
    """A `Source` that owns `iq` and `floors`, and closes them.

    With `read_ahead`, the floor is learnt from the opening before the first slot is decided, so
    there is no warm-up. That suits a recording; advice must do without.
    """

    def __init__(
        self,
        iq: IqSource,
        channels: Channels,
        *,
        slot_ms: float,
        hang_ms: float = 0.0,
        false_alarm_rate: float = 1e-4,
        read_ahead: bool = False,
        taps: Sequence[SampleTap] = (),
        on_air: Spans | None = None,
        floors: FloorMemory | None = None,
        levels_wanted: Event | None = None,
    ) -> None:
        self._detector = detector = Detector(
            iq.capture,
            channels,
            slot_ms=slot_ms,
            hang_ms=hang_ms,
            false_alarm_rate=false_alarm_rate,
            on_air=on_air,
        )
        self._iq = iq
        self._band = Band(channels.centers_hz, slot_ms, SensingErrors(false_alarm_rate))
        self._read_ahead = read_ahead
        self._taps = taps
        self._floors = floors
        self._wants_levels = (levels_wanted or Event()).is_set
        FloorWatch(
            detector.floor, floors, FaultLog(log), lambda: detector.next_slot * slot_ms / 1000
        )

    @property
    def band(self) -> Band:
        return self._band

    @property
    def duration_s(self) -> float | None:
        return self._iq.duration_s

    def blocks(self) -> Iterator[Block]:
        detector, runs = self._detector, self._iq.samples()
        if self._read_ahead:
            runs = chain(self._read_opening(runs), runs)
        feed, wants_levels = detector.feed, self._wants_levels
        for run in runs:
            if not len(run.iq):
                nothing = unknown_cells(0, len(self._band.channels_hz))
                yield Block(detector.next_slot, nothing, origin_s=run.origin_s, fault=run.fault)
                continue
            for tap in self._taps:
                tap(self._iq.capture, run)
            yield from feed(run, wants_levels())

    def close(self) -> None:
        self._iq.close()
        if self._floors:
            self._floors.close()

    def _read_opening(self, runs: Iterator[Samples]) -> Iterator[Samples]:
        """Shows the opening to the detector, and then yields the runs that this used up."""
        capture = self._iq.capture
        end = min(
            round(READ_AHEAD_S * capture.sample_rate_hz),
            READ_AHEAD_BYTES // (2 * capture.format.dtype.itemsize),
        )
        held: list[Samples] = []
        for run in runs:
            if not len(run.iq):
                yield run
                continue
            held.append(replace(run, iq=run.iq.copy()))  # A source may reuse its buffer.
            if run.first_sample + len(run.iq) >= end:
                break
        self._detector.read_ahead(
            replace(run, iq=run.iq[: end - run.first_sample])
            for run in held
            if run.first_sample < end
        )
        yield from held
