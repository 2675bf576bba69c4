# cython: infer_types=True
# mypy: disable-error-code="valid-type, attr-defined, index, operator, no-any-return"
"""Turns the nets' output into the risk: the duty average, moved toward them as far as they deserve.

    logit(risk) = logit(duty) + slope * (logit(nets) - logit(duty)) + bias

Each channel's slope starts at 1 and its bias at 0, which takes the nets at their word. A logistic
regression then follows how their forecasts come true. Where they give none, the duty average
stands, and it also takes over by degrees while a scanning tuner is away.
"""

import cython
import numpy as np
from cython.cimports.libc.math import exp, expf, isnan, logf

from lullwatch_device.policy.duty_average import DutyAverage
from lullwatch_models.belief import FrameBeliefs
from lullwatch_models.occupancy import UNKNOWN, Band, Cells, Flags, Floats

FALLBACK_SLOPE = 0.3
"""Under this, the nets have so little say that the duty average is said to stand in."""
MOST_SLOPE = cython.declare(cython.double, 1.25)
PRIOR_HITS = cython.declare(cython.double, 20)
"""The pull toward the nets' own word. A few unlucky frames must not undo what they know."""
MOST_STEP = cython.declare(cython.double, 0.25)
"""In one review. A Newton step overshoots when a rare event surprises it."""
MEMORY_FRAMES = cython.declare(cython.double, 1024)
"""Counted in frames that were heard, so deafness doesn't wear down what is known."""
LEAST_LOSS = 1.0
"""In Brier score summed over frames: about one confident mistake."""
AWAY_SLOTS = cython.declare(cython.float, 24)
"""After about this long unheard, the nets do no better than the duty average."""
RETURN_SLOTS = cython.declare(cython.float, 64)
"""Once the tuner is back, it takes this long to refill the nets' windows of recent slots."""

Index = cython.typedef(cython.Py_ssize_t)
_UNKNOWN = cython.declare(cython.schar, UNKNOWN)
_FALLBACK_SLOPE = cython.declare(cython.double, FALLBACK_SLOPE)

Fit = cython.struct(
    slope=cython.double,
    bias=cython.double,
    curvature=cython.double[3],  # Of the loss: in the slope, in both, and in the bias.
)


@cython.final
@cython.cclass
class Calibration:
    duty = cython.declare(object, visibility="readonly")
    _steady: cython.float[:, ::1]  # Its forecast.
    _channels: Index
    _learns: cython.bint
    _scanning: cython.bint
    _fits: Fit[::1]
    # `(channels, 2, 2)`: for the risk and the idle start, the nets' Brier score and the duty's.
    _errors: cython.double[:, :, ::1]
    _heard_at: cython.longlong[::1]
    _away_at: cython.longlong[::1]  # When another channel was last heard instead.

    def __init__(self, band: Band, frame_slots: int, learns: bool, scanning: bool) -> None:
        self._channels, self._learns, self._scanning = len(band.channels_hz), learns, scanning
        self.duty = DutyAverage(band, frame_slots)
        self._steady = self.duty.forecast
        self._heard_at, self._away_at = np.zeros((2, self._channels), np.longlong)
        self.start_over()

    def start_over(self) -> None:
        fits = np.zeros(self._channels, "f8,f8,3f8")
        fits["f0"] = 1
        self._fits, self._errors = fits, np.zeros((self._channels, 2, 2))

    @property
    def skill(self) -> float | None:
        """The nets' recent Brier skill over all channels. None until there is enough to score."""
        nets, duty = np.asarray(self._errors)[:, 0].sum(axis=0)
        return float(1 - nets / duty) if duty > LEAST_LOSS else None

    def fallbacks(self) -> Flags:
        return np.array([self._fits[n].slope < _FALLBACK_SLOPE for n in range(self._channels)])

    def falls_back(self, channel: Index) -> bool:
        return 0 <= channel < self._channels and self._fits[channel].slope < _FALLBACK_SLOPE

    def hear(self, first_slot: cython.longlong, cells: Cells) -> None:
        """A scanning agent shows it every slot, up to the one at which a frame falls due."""
        given: cython.const[cython.schar][:, :] = cells
        if given.shape[1] != self._channels:
            raise ValueError("the block has the wrong shape")
        for row in range(given.shape[0]):
            listening: cython.bint = False
            for channel in range(self._channels):
                listening |= given[row, channel] != _UNKNOWN
            for channel in range(self._channels if listening else 0):
                if given[row, channel] != _UNKNOWN:
                    self._heard_at[channel] = first_slot + row + 1
                else:
                    self._away_at[channel] = first_slot + row + 1

    def apply(self, now: cython.longlong, nets: cython.float[:, :]) -> Floats:
        """Takes a `(3, channels)`, with NaN where there is no forecast, and gives another.

        The first is faded in place, so that `learn` judges the nets only where they were trusted.
        """
        if nets.shape[0] != 3 or nets.shape[1] != self._channels:
            raise ValueError("the forecast has the wrong shape")
        forecast = np.empty((3, self._channels), np.float32)
        out: cython.float[:, ::1] = forecast
        steady: cython.float[:, ::1] = self._steady
        for channel in range(self._channels):
            if isnan(nets[0, channel]):
                for row in range(3):
                    out[row, channel] = steady[row, channel]
                continue
            doubt: cython.float = 1 - self._trust(channel, now) if self._scanning else 0
            for row in range(3):
                nets[row, channel] += doubt * (steady[row, channel] - nets[row, channel])
                out[row, channel] = nets[row, channel]
            slope, bias = self._fits[channel].slope, self._fits[channel].bias
            if slope != 1 or bias:
                duty = _logit(steady[0, channel])
                out[0, channel] = _sigmoid(duty + slope * (_logit(nets[0, channel]) - duty) + bias)
            if slope < _FALLBACK_SLOPE:
                out[2, channel] = steady[2, channel]
                if self._errors[channel, 1, 0] > self._errors[channel, 1, 1]:
                    out[1, channel] = steady[1, channel]
        return forecast

    def learn(self, nets: Floats, seen: FrameBeliefs, only_score: bool) -> None:
        """Takes the `(frames, 3, channels)` that `apply` got, for frames that have been seen."""
        said: cython.float[:, :, ::1] = nets
        scorable: cython.float[:, ::1] = seen.scorable
        hit: cython.float[:, ::1] = seen.hit
        start_heard: cython.float[:, ::1] = seen.start_heard
        starts_busy: cython.float[:, ::1] = seen.starts_busy
        frames: Index = said.shape[0]
        if nets.shape[1:] != (3, self._channels) or seen.hit.shape != (self._channels, frames):
            raise ValueError("the forecasts and their outcomes have the wrong shapes")
        for channel in range(self._channels):
            heard: cython.double = 0
            for frame in range(frames):
                heard += 0 if isnan(said[frame, 0, channel]) else start_heard[channel, frame]
            if not heard:
                continue
            keep: cython.double = exp(-heard / MEMORY_FRAMES)
            for k in range(4):
                self._errors[channel, k // 2, k % 2] *= keep
            fit: Fit = self._fits[channel]
            duty = _logit(self._steady[0, channel])
            pulls = cython.declare(cython.double[2], [0, 0])
            for k in range(3):
                fit.curvature[k] *= keep
            for frame in range(frames):
                risk, starts_idle = said[frame, 0, channel], said[frame, 1, channel]
                if isnan(risk):
                    continue
                worth, happened = scorable[channel, frame], hit[channel, frame]
                began_idle: cython.float = 1 - starts_busy[channel, frame]
                self._score(channel, 0, risk, happened, worth)
                self._score(channel, 1, starts_idle, began_idle, start_heard[channel, frame])
                news = _logit(risk) - duty
                guess = _sigmoid(duty + fit.slope * news + fit.bias)
                pulls[0] += worth * (happened - guess) * news
                pulls[1] += worth * (happened - guess)
                fit.curvature[0] += worth * guess * (1 - guess) * news * news
                fit.curvature[1] += worth * guess * (1 - guess) * news
                fit.curvature[2] += worth * guess * (1 - guess)
            if self._learns and not only_score:
                self._fits[channel] = _stepped(fit, pulls[0], pulls[1], keep)

    @cython.cfunc
    @cython.inline
    def _score(
        self,
        channel: Index,
        row: Index,
        said: cython.float,
        happened: cython.float,
        worth: cython.float,
    ) -> cython.void:
        steady: cython.float = self._steady[row, channel]
        self._errors[channel, row, 0] += worth * (said - happened) * (said - happened)
        self._errors[channel, row, 1] += worth * (steady - happened) * (steady - happened)

    @cython.cfunc
    @cython.inline
    def _trust(self, channel: Index, now: cython.longlong) -> cython.float:
        back: cython.float = max(self._heard_at[channel] - self._away_at[channel], 0)
        return (1 - expf(-back / RETURN_SLOTS)) * expf((self._heard_at[channel] - now) / AWAY_SLOTS)


@cython.cfunc
def _stepped(fit: Fit, on_slope: cython.double, on_bias: cython.double, keep: cython.double) -> Fit:
    """One Newton step. What is forgotten of the past gives way to the prior."""
    on_slope -= (1 - keep) * PRIOR_HITS * (fit.slope - 1)
    on_bias -= (1 - keep) * PRIOR_HITS * fit.bias
    slopes, both = fit.curvature[0] + PRIOR_HITS, fit.curvature[1]
    biases = fit.curvature[2] + PRIOR_HITS
    wanted = (biases * on_slope - both * on_bias) / (slopes * biases - both * both)
    step = min(max(wanted, max(-MOST_STEP, -fit.slope)), min(MOST_STEP, MOST_SLOPE - fit.slope))
    fit.slope += step
    fit.bias += min(max((on_bias - both * step) / biases, -MOST_STEP), MOST_STEP)
    return fit


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _logit(chance: cython.float) -> cython.float:
    chance = min(max(chance, 1e-5), 1 - 1e-5)
    return logf(chance / (1 - chance))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _sigmoid(log_odds: cython.float) -> cython.float:
    return 1 / (1 + expf(-log_odds))
