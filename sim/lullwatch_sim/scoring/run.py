"""Runs one forecaster over a recording with the agent's own policy, and keeps what it said."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice
from typing import Final, Self

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.values.advice import Advice, Mode, OnAir
from lullwatch_models.forecast import Forecast
from lullwatch_models.occupancy import IDLE, Flags, Ints
from lullwatch_sim.scoring.recording import Recording

BLOCK_SLOTS: Final = 2048
BATCH_FRAMES: Final = 256
NO_CHANNEL: Final = -1


@dataclass(frozen=True)
class Run:
    """One row for each frame."""

    starts: Ints
    channel: Ints
    mode: NDArray[np.str_]
    fallback: Flags
    forecast: Forecast
    """`(frames, channels)`, and NaN where the agent gave none."""

    @classmethod
    def of(cls, batches: Iterable[Iterable[Advice]], channels: int) -> Self:
        nothing = np.full((3, channels), np.nan, dtype=np.float32)
        rows = [np.empty(0, dtype="i8,i8,U4,?")]
        forecasts = [np.empty((0, 3, channels), dtype=np.float32)]
        advice = chain.from_iterable(batches)
        while batch := list(islice(advice, BATCH_FRAMES)):
            fields = [
                (a.slot, NO_CHANNEL if a.channel is None else a.channel, a.mode, a.fallback)
                for a in batch
            ]
            rows.append(np.array(fields, dtype=rows[0].dtype))
            forecasts.append(
                np.array([nothing if a.forecast is None else a.forecast for a in batch])
            )
        table, forecast = np.concatenate(rows), np.concatenate(forecasts).swapaxes(0, 1)
        return cls(table["f0"], table["f1"], table["f2"], table["f3"], Forecast(*forecast))

    def where(self, rows: Flags) -> Self:
        forecast = Forecast(*self.forecast.stacked()[:, rows])
        return type(self)(
            self.starts[rows], self.channel[rows], self.mode[rows], self.fallback[rows], forecast
        )

    def take(self, starts: Ints) -> Self:
        return self.where(np.isin(self.starts, starts))

    def always(self, mode: Mode) -> Self:
        """The same channels, with one mode throughout."""
        return replace(self, mode=np.where(self.channel == NO_CHANNEL, Mode.WAIT, mode))


class Replay:
    """A `Run` that is made as it is taken, and so is never held whole."""

    def __init__(self, batches: Iterable[Sequence[Advice]], channels: int) -> None:
        self._advice, self._channels = chain.from_iterable(batches), channels

    def take(self, starts: Ints) -> Run:
        """These frames are in a row, and after any that were taken before."""
        first = int(starts[0])
        wanted = islice(dropwhile(lambda one: one.slot < first, self._advice), len(starts))
        return Run.of([wanted], self._channels)

    def whole(self) -> Run:
        return Run.of([self._advice], self._channels)


def open_loop(advisor: Advisor, recording: Recording) -> Iterator[Sequence[Advice]]:
    """The agent only listens. Its advice is numbered by the recording's rows."""
    skipped = 0
    for block in recording.blocks(BLOCK_SLOTS):
        batch = advisor.advise(block)
        if block.is_long_gap:
            skipped += len(block.cells)
        else:
            yield (
                [structs.replace(one, slot=one.slot - skipped) for one in batch]
                if skipped
                else batch
            )


def closed_loop(
    advisor: Advisor, recording: Recording, radio_is_sensor: bool
) -> Iterator[Sequence[Advice]]:
    """A radio checks the first slot of each TR frame, and if that is idle, fills the frame.

    It says so with `$PLWT`, as a live one does. In TS it senses while it sends, and hides nothing.
    """
    frame_slots = advisor.horizon.frame_slots
    frame = OnAir(frame_slots * recording.band.slot_ms)
    for block in recording.blocks(frame_slots):
        batch = advisor.advise(block)
        for one in batch:
            in_tr = one.mode is Mode.TR and one.slot < len(recording.cells)
            if in_tr and recording.cells[one.slot, one.channel] == IDLE:
                if radio_is_sensor:
                    advisor.on_air.add(one.slot + 1, one.slot + frame_slots)
                else:
                    advisor.obey(frame, one.slot)
        yield batch
