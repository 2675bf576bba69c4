"""Places a receiver's blocks in time: gives each the number of its first sample.

A receiver neither stamps its samples nor reports losing any. But a block can't arrive before it was
on the air, so the promptest blocks mark the true time. After a delay, blocks come in a rush until
they are prompt again; after a loss, they keep their usual pace and stay late by what was lost. The
two look alike at first, so late blocks are held until it is clear which it was.
"""

import math
from statistics import median
from typing import NamedTuple, Protocol, TypeAlias

from lullwatch_device.receivers.timing.arrivals import Arrival, ArrivalRecord

PROMPT_BLOCKS = 0.75  # Under one block, so that the loss of a single block shows.
MAX_PROMPT_S = 0.04  # Allows for a network's jitter, without hiding losses among long blocks.
STEADY_S = 0.25  # A busy machine does not stay evenly late for this long.
MIN_STEADY_BLOCKS = 4  # The fewest in which a pace can be seen.
ORIGIN_PERIODS = 4  # If none of so many had a block as prompt as before, the origin has moved.
MAX_DRIFT = 500e-6  # A cheap crystal and a host clock under NTP differ by less than this.
ROUNDING_S = 1e-4  # Far more than summed times are off by, and far less than any real gap.
SLOW_RETUNE_S = 0.1  # A retune may overrun by this much before it is worth a word.

Placed: TypeAlias = tuple[int, Arrival]
"""A block, after the number of its first sample."""


class Clock(Protocol):
    arrivals: ArrivalRecord
    origin_s: float
    """When sample 0 was on the air, as now estimated."""
    slip_s: float
    """How far this stream has fallen behind (or run ahead), beyond what drift explains."""
    held_s: float
    """How much signal waits to be placed."""
    pause_s: float
    """The longest break between blocks that is no fault."""

    def place(self, arrival: Arrival) -> list[Placed]:
        """The blocks whose place is now known, in order."""

    def restart(self) -> None:
        """The stream has broken. The time that is missing will show as a loss."""


class _Held(NamedTuple):
    first_sample: int
    block: Arrival
    lateness_s: float


class SampleClock:
    """A `Clock` for a receiver that streams without a break. Its blocks may differ in length."""

    pause_s = 0.0

    def __init__(self, rate_hz: int, block_s: float, transit_s: float = 0.0) -> None:
        self.arrivals = ArrivalRecord(rate_hz)
        self.origin_s = math.inf
        self._rate_hz = rate_hz
        self._prompt_s = min(max(PROMPT_BLOCKS * block_s, transit_s), MAX_PROMPT_S)
        self._lost_samples = 0
        self._held: list[_Held] = []
        self.restart()

    def restart(self) -> None:
        self.arrivals.restart()
        self._take_held()
        self.slip_s = 0.0
        self._settled: tuple[int, float] | None = None
        """When slip was last worked out: the samples so far, and the lag of a prompt block."""

    def place(self, arrival: Arrival) -> list[Placed]:
        """The blocks around a loss are left out."""
        arrivals = self.arrivals
        first_sample = arrivals.samples + self._lost_samples
        origin_s = arrivals.add(arrival.at_s, len(arrival.iq)) - self._lost_samples / self._rate_hz
        lateness_s = origin_s - self.origin_s
        if lateness_s > self._prompt_s:
            self._held.append(_Held(first_sample, arrival.kept(), lateness_s))
            self.held_s += len(arrival.iq) / self._rate_hz
            steady = self._steady_run()
            return self._skip_lost(steady) if steady else []
        if lateness_s < 0:
            self.origin_s = origin_s
        if arrivals.period_ended:
            self._follow_drift(origin_s)
        if not self._held:
            return [(first_sample, arrival)]
        return [
            *((one.first_sample, one.block) for one in self._take_held()),
            (first_sample, arrival),
        ]

    def _follow_drift(self, latest_origin_s: float) -> None:
        """A slow crystal, or a loss too short to hold a block back, moves the origin later."""
        recent = self.arrivals.recent
        if len(recent) >= ORIGIN_PERIODS:
            lowest_s = min(recent[-n].lag_s for n in range(1, ORIGIN_PERIODS + 1))
            origin_s = min(lowest_s - self._lost_samples / self._rate_hz, latest_origin_s)
            self.origin_s = max(self.origin_s, origin_s)
        self._settle()

    def _settle(self) -> None:
        samples, lag_s = self.arrivals.samples, self.origin_s + self._lost_samples / self._rate_hz
        if self._settled:
            slip_s = self.slip_s + lag_s - self._settled[1]
            drift_s = MAX_DRIFT * (samples - self._settled[0]) / self._rate_hz
            self.slip_s = math.copysign(max(abs(slip_s) - drift_s, 0), slip_s)
        self._settled = samples, lag_s

    def _steady_run(self) -> list[_Held]:
        """The latest blocks, if they neither catch up, nor fall behind, nor come in bursts."""
        held, end_sample = self._held, self.arrivals.samples + self._lost_samples
        starts = range(len(held) - MIN_STEADY_BLOCKS, -1, -1)
        least_samples = STEADY_S * self._rate_hz
        start = next(
            (n for n in starts if end_sample - held[n].first_sample >= least_samples), None
        )
        if start is None:
            return []
        lateness_s = [one.lateness_s for one in held[start:]]
        half = len(lateness_s) // 2
        trend_s = min(lateness_s[half:]) - min(lateness_s[:half])
        spread_s = median(lateness_s) - min(lateness_s)
        is_steady = abs(trend_s) < self._prompt_s / 2 and spread_s < self._prompt_s
        return held[start:] if is_steady else []

    def _skip_lost(self, steady: list[_Held]) -> list[Placed]:
        lost_s = min(one.lateness_s for one in steady)
        lost = round(lost_s * self._rate_hz)
        self._lost_samples += lost
        self._take_held()
        self._settle()
        self.arrivals.end_stretch()
        # Blocks that were still catching up, and the first that had, may be from before the loss.
        caught_up = next(
            n for n, one in enumerate(steady) if one.lateness_s < lost_s + self._prompt_s
        )
        return [(one.first_sample + lost, one.block) for one in steady[caught_up + 1 :]]

    def _take_held(self) -> list[_Held]:
        held, self._held, self.held_s = self._held, [], 0.0
        return held


class ScanClock:
    """A `Clock` for a scan. Its reader dates each visit, so no block is ever held."""

    slip_s = held_s = 0.0

    def __init__(self, rate_hz: int, retune_s: float) -> None:
        self.arrivals = ArrivalRecord(rate_hz)
        self.origin_s = math.inf
        self.pause_s = retune_s + SLOW_RETUNE_S
        self._rate_hz = rate_hz
        self._next_sample = 0

    def place(self, arrival: Arrival) -> list[Placed]:
        began_s = arrival.at_s - arrival.late_s - len(arrival.iq) / self._rate_hz
        # Blocks can't overlap, so one that seems to has shown that the crystal runs fast.
        self.origin_s = min(self.origin_s, began_s - self._next_sample / self._rate_hz)
        first = round((began_s - self.origin_s) * self._rate_hz)
        if first - self._next_sample < ROUNDING_S * self._rate_hz:
            first = self._next_sample
        else:
            self.arrivals.restart()
        self.arrivals.add(arrival.at_s, len(arrival.iq))
        self._next_sample = first + len(arrival.iq)
        return [(first, arrival)]

    def restart(self) -> None:
        self.arrivals.restart()
