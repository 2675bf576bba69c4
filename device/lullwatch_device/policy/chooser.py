# mypy: disable-error-code="valid-type"
# cython: cpow=True
"""Picks the channel. Both ends of a link must follow a move, so a move has to earn its place.

Each channel gets a score at every frame. With no hold, that is the chance that the frame is clear.
With a hold, the link stays put and waits for a safe frame, so the score is mostly how safe the
best of the recent frames was: a busy, predictable channel beats a quiet, random one. That
holds only for a link with time to wait, so safety stops counting when packets miss their deadlines.
"""

import cython
import numpy as np
from cython.cimports.libc.math import isnan, log1pf, sqrt

from lullwatch_models.horizon import MAX_IDLE_SLOTS
from lullwatch_models.occupancy import Floats

HALF_SAFE_RISK = cython.declare(cython.double, 0.02)
"""A frame with this risk counts as half of a safe one. Risks far under it count alike."""
WAITING_DISCOUNT = cython.declare(cython.double, 0.96)
"""For each frame that a packet would wait for the safe one."""
SAFE_WEIGHT = cython.declare(cython.double, 2.0)
"""Against 1 for the chance of a clear frame, which counts double between safe channels."""
SAFE_MARGIN = cython.declare(cython.double, 0.03)
"""Where frames are safe, a smaller advantage than this is not worth a move."""
IDLE_TIME_WEIGHT = cython.declare(cython.double, 0.02)
"""Between channels that are about as likely to be clear, the longer idle time wins."""
EQUAL_RISKS = cython.declare(cython.float, 1.25)
EQUAL_MARGIN = cython.declare(cython.float, 0.004)
EQUAL_IDLE_FRAMES = 3
"""A channel within this factor and margin of the best is as good, if it stays idle for so long."""
MISSED_SHARE = 0.02
MISSED_MEMORY = 4000
"""With this share of so many packets missed, safety counts for nothing."""
FOLLOWED_SUMMARIES = 4
UNHELD_FRAMES = 32
"""In place of a hold, for the averages of a link that hops."""
FADED = 0.02
"""The share of packets that a link with a margin of 17 dB loses to Rayleigh fading."""
SAME_NOISE_DB = 0.5
SCOUTING_HOLDS = 8
"""Only the segment that a scan stays on can show safe frames, and so it tends to keep the link.
For this long at the start safety doesn't count, so that the clearest segment is the one to stay."""
TIE_BREAK = 0.002
"""Each device adds its own random amount up to this, so that agents in one band don't herd."""
AVERAGE_HOLDS = (1.0, 3.0, 12.0, 64.0)
"""A large advantage must last for one hold, and a small one for many."""
MARGIN = cython.declare(cython.double, 3.0)
"""For an advantage that has lasted one hold, in standard deviations of such advantages."""
MARGIN_DECAY = cython.declare(cython.double, 0.6)
"""Between the power of time at which random traffic averages out, and that for periodic."""
SUGGESTED_MARGIN = cython.declare(cython.double, 0.6)
"""A channel once suggested needs only this share of the margin, so that `best` is steady."""
FIRST_VARIANCE = 0.008
"""Of a channel's score over one hold, until its own is known. It counts for one hold."""
LEAST_VARIANCE = cython.declare(cython.double, 1e-4)
"""Keeps a margin between channels that are all but silent."""

_SPANS = cython.declare(cython.int, len(AVERAGE_HOLDS))
_LOG_MAX_IDLE = cython.declare(cython.float, log1pf(MAX_IDLE_SLOTS))


def noise_cost(extra_db: float) -> float:
    """The further share of packets that so much more noise would cost a link that fades."""
    return float(FADED * (10 ** (max(extra_db - SAME_NOISE_DB, 0) / 10) - 1))


@cython.final
@cython.cclass
class Chooser:
    pinned = cython.declare(object, visibility="public")
    """The channel that the radio says it is on, or None."""
    exchange_frames = cython.declare(cython.double, visibility="public")
    """How much of a frame the radio's exchanges take."""
    current = cython.declare(object, visibility="readonly")
    """The channel last chosen, or None."""
    _hold_frames: cython.double
    _scouting_frames: cython.double  # Safety counts after so many.
    _equal_idle_slots: cython.float
    _patience: cython.double  # From 1 to 0, as packets are missed.
    _followed: cython.double
    _packets: cython.double
    _missed: cython.double
    _frames: cython.longlong
    _moved_at: cython.longlong
    _best: cython.Py_ssize_t
    _spans: cython.double[::1]  # Of each average, in frames.
    _margins: cython.double[::1]  # Of each average, in standard deviations.
    # The rest have a row for each channel.
    _tie_break: cython.double[::1]
    _safest: cython.double[::1]  # The best recent frame, discounted by its age.
    _heard_share: cython.double[::1]  # Of our packets, over the channel's noise.
    _score: cython.double[::1]
    _scored: cython.double[::1]  # How many frames have had a score.
    _equal: cython.uchar[::1]
    _averages: cython.double[:, ::1]
    _variance: cython.double[::1]

    def __init__(
        self,
        channels: int,
        hold_frames: float,
        seed: int,
        scanning: bool = False,
        frame_slots: int = 10,
    ) -> None:
        self._equal_idle_slots = EQUAL_IDLE_FRAMES * frame_slots
        self._scouting_frames = scanning * SCOUTING_HOLDS * hold_frames
        self._hold_frames = hold_frames
        self._spans = np.array(AVERAGE_HOLDS) * max(hold_frames or UNHELD_FRAMES, 1)
        self._margins = np.zeros(_SPANS)
        self._tie_break = TIE_BREAK * np.random.default_rng(seed).random(channels)
        self._safest, self._score, self._scored = np.zeros((3, channels))
        self._followed = self.exchange_frames = 1
        self._patience, self._heard_share = 1, np.ones(channels)
        self._equal = np.zeros(channels, np.uint8)
        self._averages = np.zeros((channels, _SPANS))
        self._variance = np.full(channels, FIRST_VARIANCE)

    def note_floors(self, floors_db: Floats) -> None:
        """A receiver's roll-off lowers the floor at its edges, which helps no radio. So the noise
        counts from that of the lower quartile.
        """
        known = np.sort(floors_db[~np.isnan(floors_db)])
        if len(known):
            extra_db = np.nan_to_num(floors_db - known[len(known) // 4])
            self._heard_share = 1 / (1 + np.array([noise_cost(one) for one in extra_db.tolist()]))

    def note_packets(self, in_time: int, missed: int, following: bool) -> None:
        self._followed += (following - self._followed) / FOLLOWED_SUMMARIES
        kept = MISSED_MEMORY / (MISSED_MEMORY + in_time + missed)
        self._packets = kept * self._packets + in_time + missed
        self._missed = kept * self._missed + missed
        # One miss may be luck.
        share = max(self._missed - 1, 0) / (self._packets + 1 / MISSED_SHARE)
        self._patience = max(1 - share / MISSED_SHARE, 0)

    def choose(
        self,
        forecast: cython.const[cython.float][:, :],
        allowed: cython.const[cython.uchar][:] | None = None,
    ) -> tuple[int, int]:
        """For the next frame: the channel to advise, and the best one.

        `forecast` is `(3, channels)`, and NaN for a channel that can't be seen.
        """
        channels: cython.Py_ssize_t = self._score.shape[0]
        held = self.current if self.pinned is None else self.pinned
        current: cython.Py_ssize_t = -1 if held is None else held
        if (
            forecast.shape[0] != 3
            or forecast.shape[1] != channels
            or (allowed is not None and allowed.shape[0] != channels)
            or not -1 <= current < channels
        ):
            raise ValueError("the forecast or the pin does not fit the channels")
        self._frames += 1
        for channel in range(channels):
            if not isnan(forecast[0, channel]):
                self._learn(
                    channel, forecast[0, channel], forecast[1, channel], forecast[2, channel]
                )

        forced: cython.bint = current < 0 or not _usable(forecast, allowed, current)
        self._weigh_margins()
        best: cython.Py_ssize_t = max(current, 0)
        most: cython.double = -1e9
        for channel in range(channels):
            if _usable(forecast, allowed, channel):
                merit = self._merit(channel, -1 if forced else current)
                if merit > most:
                    best, most = channel, merit
        self._best = best
        for channel in range(0 if self._hold_frames else channels):
            self._equal[channel] = (
                _usable(forecast, allowed, channel)
                and self._followed >= 0.5
                and forecast[0, channel] <= EQUAL_RISKS * forecast[0, best] + EQUAL_MARGIN
                and forecast[1, channel] >= forecast[1, best] - EQUAL_MARGIN * 5
                and forecast[2, channel] >= min(forecast[2, best], self._equal_idle_slots)
            )

        free: cython.bint = forced or self._frames - self._moved_at >= self._hold_frames
        chosen = best if current < 0 or (free and self.pinned is None) else current
        if chosen != self.current:
            self.current, self._moved_at = chosen, self._frames
        return chosen, best

    def equals(self) -> tuple[int, ...]:
        """The other channels that the last `choose` found as good for a link that hops."""
        return tuple(
            [one for one in range(self._equal.shape[0]) if self._equal[one] and one != self.current]
        )

    @cython.cfunc
    def _learn(
        self,
        channel: cython.Py_ssize_t,
        risk: cython.double,
        starts_idle: cython.double,
        idle_slots: cython.float,
    ) -> cython.void:
        if self.exchange_frames < 1:
            risk = 1 - (1 - risk) ** self.exchange_frames
        score = starts_idle * (1 - risk)
        score *= 1 + IDLE_TIME_WEIGHT * (log1pf(idle_slots) / _LOG_MAX_IDLE - 1)
        if self._hold_frames and self._frames > self._scouting_frames:
            safe = starts_idle / (1 + (risk / HALF_SAFE_RISK) ** 2)
            self._safest[channel] = max(safe, WAITING_DISCOUNT * self._safest[channel])
            score += self._patience * (SAFE_WEIGHT + score) * self._safest[channel]
        self._score[channel] = score = score * self._heard_share[channel] + self._tie_break[channel]

        self._scored[channel] += 1
        for span in range(_SPANS):
            frames = min(self._spans[span], self._scored[channel])
            self._averages[channel, span] += (score - self._averages[channel, span]) / frames
        swing = self._averages[channel, 0] - self._averages[channel, _SPANS - 2]
        frames = min(self._spans[_SPANS - 2], self._scored[channel]) + self._spans[0]
        self._variance[channel] += (swing * swing - self._variance[channel]) / frames

    @cython.cfunc
    def _weigh_margins(self) -> cython.void:
        for span in range(_SPANS):
            frames = min(self._spans[span], self._frames)
            self._margins[span] = MARGIN * (self._spans[0] / frames) ** MARGIN_DECAY

    @cython.cfunc
    def _merit(self, channel: cython.Py_ssize_t, current: cython.Py_ssize_t) -> cython.double:
        """How far the channel's advantage over the current one exceeds the margin for a move."""
        merit: cython.double = 0
        if not self._hold_frames:
            # Radios that find the moments no good would only lose by hopping to them.
            is_followed: cython.bint = self._followed >= 0.5
            return self._score[channel] if is_followed else self._averages[channel, _SPANS - 1]
        if current < 0:
            for span in range(_SPANS):
                merit += self._averages[channel, span]
            return merit
        if channel == current:
            return 0
        spread = sqrt(self._variance[channel] + self._variance[current] + LEAST_VARIANCE)
        too_small = SAFE_MARGIN * max(self._averages[current, _SPANS - 2] - 1, 0) / SAFE_WEIGHT
        if channel == self._best:
            spread, too_small = SUGGESTED_MARGIN * spread, SUGGESTED_MARGIN * too_small
        # A long average remembers a channel that has since filled up, so shorter ones must agree.
        least: cython.double = 1e9
        merit = -1e9
        for span in range(_SPANS):
            advantage = self._averages[channel, span] - self._averages[current, span]
            margin = max(spread * self._margins[span], too_small)
            least = min(least, advantage)
            merit = max(merit, min(advantage - margin, least))
        return merit


@cython.cfunc
@cython.inline
def _usable(
    forecast: cython.const[cython.float][:, :],
    allowed: cython.const[cython.uchar][:] | None,
    channel: cython.Py_ssize_t,
) -> cython.bint:
    return not isnan(forecast[0, channel]) and (allowed is None or allowed[channel] != 0)
