"""Holds fused advice to the collision budget, by what the sensors go on to hear."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from lullwatch_device.policy.budget import Budget, FrameResults
from lullwatch_device.values.advice import Advice, Mode
from lullwatch_host.fuse.roster import STALE_S
from lullwatch_models.occupancy import Floats


@dataclass(slots=True)
class _FusedFrame:
    end_s: float
    channel: int
    risk: float
    starts_idle: float
    was_tr: bool
    hit: float = -1.0
    """The worst that any sensor heard around then. Negative until one has said."""


class FusedOutcomes:
    """A frame is charged the share of frames that were hit in the messages that cover it.

    Which frame a burst hit can't be known without a common clock, but the total comes out right.
    Where sensors' messages overlap, a burst is charged up to twice, which errs towards TS.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._open: deque[_FusedFrame] = deque()

    def note(self, end_s: float, advice: Advice) -> None:
        if advice.mode is not Mode.WAIT and advice.channel is not None:
            chances = advice.risk or 0, advice.starts_idle or 0
            self._open.append(_FusedFrame(end_s, advice.channel, *chances, advice.mode is Mode.TR))

    def charge(self, hit: Floats, from_s: float, to_s: float) -> None:
        """`hit` is one sensor's `(channels,)`, with NaN where it can't say."""
        shares = hit.tolist()
        for frame in reversed(self._open):
            if frame.end_s <= from_s:
                break
            if frame.end_s <= to_s and shares[frame.channel] > frame.hit:
                frame.hit = shares[frame.channel]

    def settle(self, now_s: float) -> None:
        """Learns from the frames that every sensor has had time to report on."""
        settled = []
        while self._open and self._open[0].end_s < now_s - STALE_S / 2:
            settled.append(self._open.popleft())
        if told := [one for one in settled if one.hit >= 0]:
            risk, starts_idle, was_tr, hit = np.array(
                [(one.risk, one.starts_idle, one.was_tr, one.hit) for one in told]
            ).T
            hit /= starts_idle  # The budget is a share of the frames that the radio can start.
            never = np.zeros(len(told))
            self._budget.learn(FrameResults(risk, was_tr > 0, never > 0, hit, never), len(settled))
