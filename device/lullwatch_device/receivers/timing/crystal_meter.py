"""Measures a crystal's error, from how its samples drift against the system's clock."""

import math
from collections import deque
from collections.abc import Callable

from lullwatch_device.receivers.timing.arrivals import MAX_SLOPES, ArrivalRecord, Drift
from lullwatch_device.receivers.timing.host_clock import host_doubt_ppm
from lullwatch_device.values.stream import Crystal

UNKNOWN = Crystal(0.0, 100.0)  # Dongles without a TCXO are off by about 30 ± 20 ppm.
MAX_ERROR_PPM = 200.0  # More than this is lost samples or a wrong rate, and not a crystal.
MIN_DOUBT_PPM = 2.0  # A crystal wanders by this much as it warms and cools.
STANDARD_ERRORS = 5.0  # Many fits are tried, and the surest is kept, so few would not do.
STEP_S = 20e-6  # The quickest path through the kernel may change by this much, unseen.
MIN_SLOPES = 20
HOST_DOUBTS = 8  # As many fits as one stretch's lags last for.
BETTER = 0.8  # An estimate replaces one that agrees with it if its doubt is this much smaller,
MOVED_PPM = 1.0  # or if it is as sure, and this far away.


class CrystalMeter:
    """An unbroken stream gets a line fitted to it. Short stretches, as in a scan, are pooled."""

    def __init__(self, known: Crystal, host_doubt: Callable[[], float] = host_doubt_ppm) -> None:
        self.crystal = known
        self._host_doubt = host_doubt
        self._host_doubts_ppm: deque[float] = deque(maxlen=HOST_DOUBTS)
        self._drift: Drift | None = None
        self._slopes_ppm: deque[float] = deque(maxlen=MAX_SLOPES)

    def review(self, arrivals: ArrivalRecord) -> None:
        """Takes whatever is new in the record."""
        if arrivals.drift and arrivals.drift is not self._drift:
            self._drift = arrivals.drift
            self._consider(self._fitted(arrivals.drift))
        if len(arrivals.slopes_ppm) >= MIN_SLOPES:
            self._slopes_ppm += arrivals.slopes_ppm
            arrivals.slopes_ppm.clear()
            self._consider(self._pooled())

    def _consider(self, measured: Crystal) -> None:
        if replaces(measured, self.crystal):
            self.crystal = measured

    def _fitted(self, drift: Drift) -> Crystal:
        host_ppm = self._host_doubts_ppm
        host_ppm.append(self._host_doubt())
        chance_ppm = STANDARD_ERRORS * drift.standard_error_ppm
        doubt_ppm = chance_ppm + drift.step_ppm + 1e6 * STEP_S / drift.span_s
        return _crystal(drift.ppm, doubt_ppm + sum(host_ppm) / len(host_ppm))

    def _pooled(self) -> Crystal:
        # The true median lies within 2√n places of the sample's, whatever the distribution (4σ).
        slopes = sorted(self._slopes_ppm)
        outside = len(slopes) // 2 - math.ceil(2 * math.sqrt(len(slopes)))
        low_ppm, high_ppm = slopes[outside], slopes[-1 - outside]
        return _crystal((low_ppm + high_ppm) / 2, (high_ppm - low_ppm) / 2 + self._host_doubt())


def _crystal(error_ppm: float, doubt_ppm: float) -> Crystal:
    return Crystal(round(error_ppm, 1), round(max(doubt_ppm, MIN_DOUBT_PPM), 1))


def replaces(measured: Crystal, known: Crystal) -> bool:
    if abs(measured.error_ppm) > MAX_ERROR_PPM or measured.doubt_ppm > UNKNOWN.doubt_ppm:
        return False
    apart_ppm = abs(measured.error_ppm - known.error_ppm)
    return (
        apart_ppm > measured.doubt_ppm + known.doubt_ppm
        or measured.doubt_ppm <= BETTER * known.doubt_ppm
        or (measured.doubt_ppm <= known.doubt_ppm and apart_ppm > MOVED_PPM)
    )
