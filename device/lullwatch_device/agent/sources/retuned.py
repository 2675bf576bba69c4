"""Occupancy from a recording whose receiver was retuned. What it was not tuned to is unknown."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.tuning import split_capture
from lullwatch_device.values.stream import (
    Block,
    Capture,
    IqSource,
    RecordedVisit,
    Samples,
    SampleTap,
    Source,
    unknown_blocks,
)
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import MAX_CHANNELS, unknown_cells


class RetunedSource:
    """A `Source`. Each visit gets a new detector, because the floor differs with the tuning."""

    def __init__(
        self,
        visits: Sequence[RecordedVisit],
        channels: Channels,
        detect: Callable[[IqSource, Channels, Sequence[SampleTap]], Source],
        taps: Sequence[SampleTap],
        close: Callable[[], None],
    ) -> None:
        self._visits = visits
        self._channels = channels
        self._detect = detect
        self._taps = taps
        self._close = close
        self._closed = False
        captures = {visit.iq.capture for visit in visits}
        self._columns = {capture: _columns_inside(channels, capture) for capture in captures}
        _check_all_heard(channels, self._columns)
        first = next(visit for visit in visits if self._columns[visit.iq.capture])
        self.band = replace(self._listen(first).band, channels_hz=channels.centers_hz)
        self.duration_s: float | None = _start_s(visits[-1]) + (visits[-1].iq.duration_s or 0)

    def blocks(self) -> Iterator[Block]:
        next_slot, width = 0, len(self._channels)
        floor_dbfs = np.full(width, np.nan, np.float32)
        for visit in self._visits:
            columns = self._columns[visit.iq.capture]
            if self._closed or not columns:
                continue
            start = max(round(_start_s(visit) * 1000 / self.band.slot_ms), next_slot)
            yield from unknown_blocks(next_slot, start, width)
            next_slot, heard_dbfs = start, None
            for block in self._listen(visit).blocks():
                if block.floor_dbfs is not heard_dbfs:
                    heard_dbfs, floor_dbfs = block.floor_dbfs, floor_dbfs.copy()
                    floor_dbfs[columns] = heard_dbfs
                yield replace(
                    _widened(block, columns, width),
                    first_slot=next_slot,
                    floor_dbfs=floor_dbfs,
                    chirps=block.chirps
                    and tuple(one.moved(columns, start) for one in block.chirps),
                    corrections=tuple(one.moved(columns, start) for one in block.corrections),
                )
                next_slot += len(block.cells)

    def close(self) -> None:
        self._closed = True
        self._close()

    def _listen(self, visit: RecordedVisit) -> Source:
        def in_recording_time(capture: Capture, run: Samples) -> None:
            for tap in self._taps:
                tap(capture, replace(run, first_sample=visit.first_sample + run.first_sample))

        heard = self._channels.only(self._columns[visit.iq.capture])
        return self._detect(visit.iq, heard, [in_recording_time])


def split_visits(visits: Sequence[RecordedVisit], count: int) -> Channels:
    """`count` channels for each centre frequency."""
    splits = [split_capture(capture, count) for capture in {visit.iq.capture for visit in visits}]
    centers_hz = sorted({hz for split in splits for hz in split.centers_hz})
    if len(centers_hz) > MAX_CHANNELS:
        raise InputError(
            f"The recording's {len(splits):,} centre frequencies make {len(centers_hz):,} "
            f"channels, and the limit is {MAX_CHANNELS:,}.",
            "Ask for fewer with --channels, or pick some with --plan.",
        )
    return Channels(tuple(centers_hz), splits[0].width_hz)


def _widened(block: Block, columns: list[int], width: int) -> Block:
    if block.is_long_gap:
        return replace(block, cells=next(unknown_blocks(0, len(block.cells), width)).cells)
    cells = unknown_cells(len(block.cells), width)
    cells[:, columns] = block.cells
    if block.levels_dbfs is None:
        return replace(block, cells=cells)
    levels_dbfs = np.full(cells.shape, np.nan, np.float32)
    levels_dbfs[:, columns] = block.levels_dbfs
    return replace(block, cells=cells, levels_dbfs=levels_dbfs)


def _start_s(visit: RecordedVisit) -> float:
    return visit.first_sample / visit.iq.capture.sample_rate_hz


def _columns_inside(channels: Channels, capture: Capture) -> list[int]:
    reach_hz = np.abs(np.array(channels.centers_hz) - capture.center_hz) + channels.width_hz / 2
    return [int(n) for n in np.flatnonzero(reach_hz <= capture.sample_rate_hz / 2)]


def _check_all_heard(channels: Channels, columns: dict[Capture, list[int]]) -> None:
    if missed := set(range(len(channels))).difference(*columns.values()):
        centers_hz = [capture.center_hz for capture in columns]
        raise InputError(
            f"Channel {min(missed)}, at {channels.centers_hz[min(missed)]} Hz, lies outside every "
            f"capture. Their centres are from {min(centers_hz)} to {max(centers_hz)} Hz.",
            "Use a plan whose channels were recorded, or drop `--plan`.",
        )
