"""Notices samples that come steadily at another rate than was asked for."""

from lullwatch_device.receivers.timing.arrivals import (
    MIN_RECENT_LAGS,
    RECENT_S,
    ArrivalRecord,
    Drift,
    fit_drift,
)

MIN_STANDARD_ERRORS = 15  # Stalls and jitter give far fewer.
MIN_WRONG_PPM = 1000.0  # More than any crystal's error and NTP's slewing together.
MIN_GAIN_S = 1e-6 * MIN_WRONG_PPM * RECENT_S
MIN_LOSS_S = 0.02  # A network's queue can grow steadily by less.
PROOF_S = 0.7  # The least time for which a doubtful receiver must keep to the rate,
PROOF_PPM = 5000.0  # and how closely. On most networks, a second shows this much.
PROOF_LAGS = 4


class RateCheck:
    def __init__(self, arrivals: ArrivalRecord, *, trusted: bool) -> None:
        """A receiver that is not `trusted` must first be seen to keep to the rate."""
        self.is_proven = trusted
        self.wrong_rate_hz: float | None = None
        """The rate last found, until the right one has been seen."""
        self._arrivals = arrivals

    @property
    def is_overdue(self) -> bool:
        """Whether a steadier stream would have shown its rate by now."""
        lags = self._arrivals.recent
        return len(lags) >= MIN_RECENT_LAGS and lags[-1].at_s - lags[0].at_s > RECENT_S / 2

    def finds_wrong(self) -> bool:
        """After each period of the record."""
        arrivals, lags = self._arrivals, self._arrivals.recent
        first, last = lags[0], lags[-1]
        # A backlog also comes too fast while it drains, but only until the lag is what it was.
        gains = last.lag_s <= min(arrivals.least_lag_s, first.lag_s - MIN_GAIN_S)
        loses = last.lag_s > first.lag_s + MIN_LOSS_S
        if len(lags) >= MIN_RECENT_LAGS and (gains or loses):
            drift = fit_drift(lags)
            chance_ppm = MIN_STANDARD_ERRORS * drift.standard_error_ppm
            if abs(drift.ppm) > max(MIN_WRONG_PPM, chance_ppm, 2 * drift.step_ppm):
                self.is_proven = False
                self.wrong_rate_hz = arrivals.rate_hz * (1 + 1e-6 * drift.ppm)
                return True
        if self.is_proven or len(lags) < PROOF_LAGS or last.at_s - first.at_s < PROOF_S:
            return False
        # Where the last seconds are too jittery to show it, the whole stretch will in the end.
        if self._is_right(fit_drift(lags)) or (arrivals.drift and self._is_right(arrivals.drift)):
            self.is_proven, self.wrong_rate_hz = True, None
        return False

    def _is_right(self, drift: Drift) -> bool:
        """Clearly so, and in particular clearly nearer to the right rate than to a wrong one."""
        most_ppm = PROOF_PPM
        if self.wrong_rate_hz:
            most_ppm = min(most_ppm, 1e6 * abs(self.wrong_rate_hz / self._arrivals.rate_hz - 1) / 2)
        return abs(drift.ppm) + 3 * drift.standard_error_ppm < most_ppm
