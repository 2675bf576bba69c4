"""Pairs the nets' inputs with what then happened."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lullwatch_models.baselines import Duty
from lullwatch_models.horizon import Horizon, idle_slots, outcomes
from lullwatch_models.occupancy import Flags, Floats, Ints
from lullwatch_sim.scoring.recording import Recording


@dataclass(frozen=True)
class Examples:
    """One row for each frame and channel whose first slot is known."""

    inputs: NDArray[np.float16]
    start_slot: NDArray[np.int32]
    starts_idle: Flags
    scorable: Flags
    hit: Flags
    idle_slots: NDArray[np.int16]
    heard_slots: NDArray[np.int16]
    duty_risk: Floats
    """The baseline's forecast, to score against."""

    def __len__(self) -> int:
        return len(self.inputs)

    def where(self, rows: Flags | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def collect(
    inputs: Iterable[Floats],
    recording: Recording,
    horizon: Horizon,
    most: int,
    rng: np.random.Generator,
) -> Examples:
    """About `most` examples at most, at random from a stream of `(frames, channels, inputs)`."""
    labels = recording.labels
    starts = horizon.due(0, len(labels)) + horizon.lead_slots
    kept = rng.random(len(starts)) < most / max(len(starts) * labels.shape[1], 1)
    kept &= starts + horizon.frame_slots <= len(labels)
    rows: list[NDArray[np.float16]] = []
    done = 0
    for batch in inputs:
        if len(wanted := batch[kept[done : done + len(batch)]]) or not rows:
            rows.append(wanted.astype(np.float16))
        done += len(batch)

    starts = starts[kept]
    seen = outcomes(labels, starts, horizon.frame_slots)
    idle, heard = idle_slots(labels, starts)
    known = seen.starts_idle | seen.starts_busy
    return Examples(
        inputs=np.concatenate(rows)[known],
        start_slot=starts[np.nonzero(known)[0]].astype(np.int32),
        starts_idle=seen.starts_idle[known],
        scorable=seen.scorable[known],
        hit=seen.hit[known],
        idle_slots=idle[known].astype(np.int16),
        heard_slots=heard[known].astype(np.int16),
        duty_risk=Duty(recording.band, horizon).advance(recording.cells).risk[kept][known],
    )
