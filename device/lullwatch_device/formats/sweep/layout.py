"""What the opening of a sweep log says of the whole: its bins, its pace and its start."""

import math
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import numpy as np

from lullwatch_device.formats.rows.reader import runs_backwards
from lullwatch_device.formats.sweep.rows import Hop
from lullwatch_device.formats.sweep.sweeps import open_rows, sweeps_in
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Flags, Floats, Ints

LAYOUT_SWEEPS = 3  # A log may start in mid-sweep, or lose a row.
PACE_SWEEPS = 1000  # Times to the second then give a 1 s pace to 0.1%.
PACE_LEVELS = 1_000_000  # Or fewer sweeps, if they are wide: this is under a second's reading.
PACE_TICKS = 3  # But the clock must have moved on this often.
FLAT_SHARE = 0.7  # Of a hop. Further out, the receiver's filter may pull the noise down by 8 dB.
MIN_SHAPED_BINS = 8  # A hop with fewer shows no filter shape.
PAUSE_SWEEPS = 1.5  # An interval this long is nearer to two sweeps than to one.
TRANSFER_ROWS = 32  # hackrf_sweep reads the clock once for each USB transfer, of this many rows.
LATE_TRANSFERS = 4  # As many as libhackrf has buffers: until they are full, nothing is lost.
MAX_LATE_S = 0.25


@dataclass(frozen=True)
class Bins:
    """The bins of a whole sweep, in rising order. Each array is `(bins,)`."""

    centers_hz: Floats
    step_hz: float
    flat: Flags
    """Away from the edges of its hop."""
    places: dict[Hop, Ints]
    """Where each hop's levels go."""

    @classmethod
    def of(cls, hops: Iterable[Hop]) -> Self:
        middles = {hop: np.arange(hop.bins) + 0.5 for hop in hops}
        centers_hz = np.concatenate([h.first_hz + np.arange(h.bins) * h.step_hz for h in middles])
        flat = np.concatenate(
            [
                (abs(2 * at / hop.bins - 1) < FLAT_SHARE) | (hop.bins < MIN_SHAPED_BINS)
                for hop, at in middles.items()
            ]
        )
        order = np.argsort(centers_hz, kind="stable")
        places = np.split(np.argsort(order), np.cumsum([hop.bins for hop in middles])[:-1])
        step_hz = max(hop.step_hz for hop in middles)
        return cls(centers_hz[order], step_hz, flat[order], dict(zip(middles, places, strict=True)))

    @property
    def span_hz(self) -> tuple[float, float]:
        half_hz = self.step_hz / 2
        return float(self.centers_hz[0] - half_hz), float(self.centers_hz[-1] + half_hz)


@dataclass(frozen=True)
class SweepPace:
    """How long a sweep takes, from times that may be coarser than the sweeps."""

    sweep_s: float
    slack_s: float
    """How far a sweep's time in the log may be from its true time."""

    @classmethod
    def of(cls, path: Path, times_s: Floats, resolution_s: float, hackrf_rows: int | None) -> Self:
        """From the first sweeps' times. `hackrf_rows` is the rows of a sweep, in a HackRF's log."""
        intervals_s = np.diff(times_s)
        if (intervals_s < 0).sum() > max((intervals_s > 0).sum(), 1):
            raise runs_backwards(path)
        if not hackrf_rows or resolution_s >= 1:
            return cls(_rounded(_mean_s(intervals_s, resolution_s)), resolution_s)
        # After this many sweeps, a sweep starts at the same place in a transfer again.
        stride = TRANSFER_ROWS // math.gcd(TRANSFER_ROWS, hackrf_rows)
        stride = stride if len(times_s) > stride else 1
        intervals_s = np.diff(times_s[::stride])
        rough_s = float(np.median(intervals_s)) / stride if len(intervals_s) else 0.0
        late_s = min(LATE_TRANSFERS * TRANSFER_ROWS / hackrf_rows * rough_s, MAX_LATE_S)
        slack_s = max(late_s, resolution_s)
        return cls(_rounded(_mean_s(intervals_s, slack_s) / stride), slack_s)

    def is_pause(self, intervals_s: Floats | float) -> Flags:
        longest_s = max(PAUSE_SWEEPS * self.sweep_s, self.sweep_s + self.slack_s)
        return np.asarray(intervals_s > longest_s)


@dataclass(frozen=True)
class SweepLayout:
    bins: Bins
    pace: SweepPace
    start_time: datetime | None


def read_layout(path: Path) -> SweepLayout:
    """It looks at no level, so that advice stays causal."""
    rows = open_rows(path, is_preview=True)
    hops: dict[Hop, None] = {}
    times_s: list[float] = []
    ticks = 0
    with closing(rows.text):
        for sweep in sweeps_in(rows):
            ticks += bool(times_s) and sweep[0].time_s != times_s[-1]
            times_s.append(sweep[0].time_s)
            if len(times_s) <= LAYOUT_SWEEPS:
                hops |= dict.fromkeys(row.hop for row in sweep)
            levels = len(times_s) * sum(row.hop.bins for row in sweep)
            is_enough = len(times_s) >= PACE_SWEEPS or (levels > PACE_LEVELS and len(times_s) > 10)
            if is_enough and ticks >= PACE_TICKS:
                break
    if not hops:
        raise InputError(f"{path} holds no sweep.", "Record it again.")
    hackrf_rows = len(hops) if all(hop.is_hackrf for hop in hops) else None
    pace = SweepPace.of(path, np.array(times_s), rows.clock.resolution_s, hackrf_rows)
    start = rows.clock.start_time
    return SweepLayout(
        Bins.of(hops), pace, start.replace(tzinfo=UTC) if start and rows.is_utc else start
    )


def _mean_s(intervals_s: Floats, slack_s: float) -> float:
    """Of those that are no pause."""
    intervals_s = intervals_s[intervals_s >= 0]
    if len(intervals_s):
        usual = SweepPace(float(np.median(intervals_s)), slack_s)
        intervals_s = intervals_s[~usual.is_pause(intervals_s)]
    ticks = np.flatnonzero(intervals_s)
    if not len(ticks):
        return 1 / (len(intervals_s) + 1)  # They all fell within one tick of the clock.
    if 1 < len(ticks) < len(intervals_s):  # Only whole ticks count.
        intervals_s = intervals_s[ticks[0] + 1 : ticks[-1] + 1]
    return float(intervals_s.mean())


def _rounded(sweep_s: float) -> float:
    return max(float(f"{sweep_s:.4g}"), 1e-6)
