"""The one record of when a stream's blocks arrived, and the one fit to it.

A block's *lag* is its arrival time, less the time that the samples so far take at the nominal rate.
Delays only ever add to it, so the lowest lags lie on a line. Its height says when the samples were
on the air, and its slope is the rate's error. Pure: time comes in as arguments.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from lullwatch_device.values.stream import Visit

PERIOD_S = 0.1  # Of the blocks in this time, one is nearly always prompt.
RECENT_S = 4.0  # A wrong rate is named within 5 s.
MIN_RECENT_LAGS = 6  # The fewest that can't well lie on a line by chance.
MIN_LAGS_TO_TRIM = 8
MIN_LAGS, MAX_LAGS, FIT_EVERY_LAGS = 12, 32, 4  # Of a stretch.
MAX_PERIOD_S = 50.0  # A stretch's fit then spans half an hour, which still follows the weather.
MAX_SLOPES = 2000  # Half an hour of a scan's visits.


@dataclass(slots=True)
class Arrival:
    """A block. The receiver may reuse it, samples and all, for its next one."""

    at_s: float
    """When the driver or the network handed it over, by `time.monotonic()`."""
    iq: NDArray[Any]
    """`(samples, 2)`, in the capture's format."""
    visit: Visit | None = None
    late_s: float = 0.0
    """In a visit: how long before `at_s` its last sample was on the air."""

    def kept(self) -> "Arrival":
        """A copy that outlasts the next read."""
        return Arrival(self.at_s, self.iq.copy(), self.visit, self.late_s)


class Lag(NamedTuple):
    at_s: float
    lag_s: float


class Drift(NamedTuple):
    ppm: float
    """Positive if samples come too fast."""
    standard_error_ppm: float
    step_ppm: float
    """How much of it may be due to one sudden step, as when samples are lost."""
    span_s: float

    def level_s(self, lag: Lag) -> float:
        """The lag without the drift, so that early and late ones can be compared."""
        return lag.lag_s + 1e-6 * self.ppm * lag.at_s


class ArrivalRecord:
    """Keeps the lowest lag of each period: all of the last seconds, and ever fewer further back."""

    def __init__(self, rate_hz: int) -> None:
        self.rate_hz = rate_hz
        self.samples = 0
        """All that have arrived."""
        self.recent: deque[Lag] = deque()
        """They go on through a loss, which may yet turn out to be a slow rate."""
        self.drift: Drift | None = None
        """Over the *stretch* since samples were last lost, once that is long enough."""
        self.slopes_ppm: deque[float] = deque(maxlen=MAX_SLOPES)
        """The drift from end to end of each stretch that is over. Their reader removes them."""
        self._stretch: list[Lag] = []
        self.restart()

    def restart(self) -> None:
        """The stream has broken, so the next lag does not follow on from the last."""
        self.recent.clear()
        self.least_lag_s = math.inf
        """Of all periods since then."""
        self.period_ended = False
        """Whether the last block began a new period, and so added to `recent`."""
        self._period_end_s = -math.inf
        self._lowest_at_s = self._lowest_s = math.inf
        self.end_stretch()

    def end_stretch(self) -> None:
        if len(self._stretch) > 1:
            first, last = self._stretch[0], self._stretch[-1]
            self.slopes_ppm.append(1e6 * (first.lag_s - last.lag_s) / (last.at_s - first.at_s))
        self._stretch, self.drift = [], None
        self._periods_per_lag, self._periods = 1, 0

    def add(self, at_s: float, samples: int) -> float:
        """Gives the block's lag."""
        self.samples += samples
        lag_s = at_s - self.samples / self.rate_hz
        self.period_ended = False
        if at_s >= self._period_end_s:
            if self._lowest_s < math.inf:
                self._end_period(Lag(self._lowest_at_s, self._lowest_s))
            self._lowest_s, self._period_end_s = math.inf, at_s + PERIOD_S
        if lag_s < self._lowest_s:
            self._lowest_at_s, self._lowest_s = at_s, lag_s
        return lag_s

    def _end_period(self, lag: Lag) -> None:
        self.period_ended, recent = True, self.recent
        self.least_lag_s = min(self.least_lag_s, lag.lag_s)
        recent.append(lag)
        while len(recent) > MIN_RECENT_LAGS and lag.at_s - recent[0].at_s > RECENT_S:
            recent.popleft()
        self._extend_stretch(lag)

    def _extend_stretch(self, lag: Lag) -> None:
        lags = self._stretch
        if self._periods and self.drift:
            lags[-1] = min(lags[-1], lag, key=self.drift.level_s)
        else:
            lags.append(lag)
        self._periods = (self._periods + 1) % self._periods_per_lag
        if self._periods or len(lags) < MIN_LAGS or len(lags) % FIT_EVERY_LAGS:
            return
        self.drift = drift = fit_drift(lags)
        if len(lags) < MAX_LAGS:
            return
        if self._periods_per_lag * PERIOD_S < MAX_PERIOD_S:
            self._periods_per_lag *= 2
            lags[:] = [min(lags[n : n + 2], key=drift.level_s) for n in range(0, MAX_LAGS, 2)]
        else:
            del lags[:FIT_EVERY_LAGS]


def fit_drift(lags: Sequence[Lag]) -> Drift:
    """Of three lags or more, in order of time.

    On a busy machine some periods have no prompt block, so the latest quarter are left out.
    """
    drift = _fit_line(lags)
    if len(lags) < MIN_LAGS_TO_TRIM:
        return drift
    return _fit_line(sorted(sorted(lags, key=drift.level_s)[: 3 * len(lags) // 4]))


def _fit_line(lags: Sequence[Lag]) -> Drift:
    mean_at_s, mean_lag_s = (sum(column) / len(lags) for column in zip(*lags, strict=True))
    points = [(at_s - mean_at_s, lag_s - mean_lag_s) for at_s, lag_s in lags]
    spread = sum(x * x for x, _ in points)
    slope = sum(x * y for x, y in points) / spread
    variance = sum((y - slope * x) ** 2 for x, y in points) / (len(points) - 2)
    # A step lies between few of the pairs that are this close, so their median ignores it.
    pairs = zip(points, points[max(len(points) // 4, 1) :], strict=False)
    slopes = sorted((y1 - y0) / (x1 - x0) for (x0, y0), (x1, y1) in pairs)
    step = abs(slope - slopes[len(slopes) // 2])
    span_s = lags[-1].at_s - lags[0].at_s
    return Drift(-1e6 * slope, 1e6 * math.sqrt(variance / spread), 1e6 * step, span_s)
