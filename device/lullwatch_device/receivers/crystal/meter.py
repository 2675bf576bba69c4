"""Measures a crystal's error, from how its samples drift against the system's clock."""

import math
from collections import deque
from collections.abc import Callable

from lullwatch_device.receivers.crystal.host_clock import host_doubt_ppm
from lullwatch_device.receivers.timing.drift import Drift, Lag, fit_drift
from lullwatch_device.receivers.timing.gate import PERIOD_S
from lullwatch_device.values.stream import Crystal

UNKNOWN = Crystal(0.0, 100.0)  # Dongles without a TCXO are off by about 30 ± 20 ppm.
MAX_ERROR_PPM = 200.0  # More than this is lost samples or a wrong rate, and not a crystal.
MIN_DOUBT_PPM = 2.0  # A crystal wanders by this much as it warms and cools.
STANDARD_ERRORS = 5.0  # Many fits are tried, and the surest is kept, so few would not do.
STEP_S = 20e-6  # The quickest path through the kernel may change by this much, unseen.
MIN_LAGS, MAX_LAGS, FIT_EVERY_LAGS = 12, 32, 4
MAX_PERIOD_S = 50.0  # The fit then spans half an hour, which still follows the weather.
MIN_SLOPES, MAX_SLOPES = 20, 2000
BETTER = 0.8  # An estimate replaces one that agrees with it if its doubt is this much smaller,
MOVED_PPM = 1.0  # or if it is as sure, and this far away.


class CrystalMeter:
    """An unbroken stream gets a line fitted to it. Short stretches, as in a scan, are pooled."""

    def __init__(self, known: Crystal, host_doubt: Callable[[], float] = host_doubt_ppm) -> None:
        self.crystal = known
        self._host_doubt = host_doubt
        self._slopes_ppm: deque[float] = deque(maxlen=MAX_SLOPES)
        self._stretches = 0
        self._begin_stretch()

    def note_lag(self, lag: Lag) -> None:
        self._consider(self._add(lag))

    def note_break(self) -> None:
        """Samples were lost, so the next lag does not follow on from the last."""
        self._consider(self._end_stretch())

    def _consider(self, measured: Crystal | None) -> None:
        if measured and replaces(measured, self.crystal):
            self.crystal = measured

    def _begin_stretch(self) -> None:
        self._lags: list[Lag] = []
        self._host_doubts_ppm: deque[float] = deque(maxlen=MAX_LAGS // FIT_EVERY_LAGS)
        self._drift = Drift(self.crystal.error_ppm, math.inf)
        self._periods_per_lag = 1
        self._periods = 0

    def _add(self, lag: Lag) -> Crystal | None:
        """Keeps a few lags, each the lowest of ever more periods."""
        lags, level_s = self._lags, self._drift.level_s
        if self._periods:
            lags[-1] = min(lags[-1], lag, key=level_s)
        else:
            lags.append(lag)
        self._periods = (self._periods + 1) % self._periods_per_lag
        if self._periods or len(lags) < MIN_LAGS or len(lags) % FIT_EVERY_LAGS:
            return None
        measured = self._fit()
        if len(lags) == MAX_LAGS:
            if self._periods_per_lag * PERIOD_S < MAX_PERIOD_S:
                self._periods_per_lag *= 2
                lags[:] = [min(lags[n : n + 2], key=level_s) for n in range(0, MAX_LAGS, 2)]
            else:
                del lags[:FIT_EVERY_LAGS]
        return measured

    def _fit(self) -> Crystal:
        self._drift = drift = fit_drift(self._lags)
        host_ppm = self._host_doubts_ppm
        host_ppm.append(self._host_doubt())
        span_s = self._lags[-1].at_s - self._lags[0].at_s
        doubt_ppm = (
            STANDARD_ERRORS * drift.standard_error_ppm + drift.step_ppm + 1e6 * STEP_S / span_s
        )
        return _crystal(drift.ppm, doubt_ppm + sum(host_ppm) / len(host_ppm))

    def _end_stretch(self) -> Crystal | None:
        lags = self._lags
        self._begin_stretch()
        if len(lags) < 2:
            return None
        (first_at_s, first_lag_s), (last_at_s, last_lag_s) = lags[0], lags[-1]
        self._slopes_ppm.append(1e6 * (first_lag_s - last_lag_s) / (last_at_s - first_at_s))
        self._stretches += 1
        if self._stretches % MIN_SLOPES:
            return None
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
