"""Decides which of a receiver's blocks can be trusted, and when each was on the air."""

from lullwatch_device.receivers.crystal.tracker import CrystalTracker
from lullwatch_device.receivers.errors import BlindError
from lullwatch_device.receivers.receiver import Receiver
from lullwatch_device.receivers.timing.clock import Arrival, Clock, Placed
from lullwatch_device.receivers.timing.drift import Lag
from lullwatch_device.receivers.timing.gate import Gate
from lullwatch_device.receivers.timing.rate_check import RateCheck
from lullwatch_device.values.status import Status

MAX_STUCK_S = 2.0  # Leaves time to be back within 5 s.
MAX_HELD_S = 4.0  # Twice the longest delay that is waited for; more is never going to catch up.
MAX_SLIP_S = 0.5  # Bounds a backlog that passes for losses, or for a slow clock.


class Screen:
    """Each block goes to `gate` first, and to `admit` only if it does not pass there."""

    def __init__(self, receiver: Receiver, clock: Clock, crystal: CrystalTracker) -> None:
        self._rate_hz = receiver.capture.sample_rate_hz
        self.gate = Gate(self._rate_hz, receiver.block_s)
        self.fault: Status | None = None
        """The last fault, here or in the receiver, until a block is admitted again."""
        self._receiver = receiver
        self._clock = clock
        self._crystal = crystal
        self._rate = RateCheck(self._rate_hz, trusted=not receiver.is_remote)
        self._stuck_s = 0.0

    def restart(self) -> None:
        """The stream has broken. What was wrong with it must still be shown to be mended."""
        self.gate.timeline = None
        self._clock.restart()
        self._forget_lags()
        self._stuck_s = 0.0

    def admit(self, arrival: Arrival) -> list[Placed]:
        """The blocks that may now be used. Raises a `BlindError` if it is time to reopen."""
        if self.gate.is_stuck:
            self._note_stuck()
            return []  # The clock never sees this block, and so takes it for lost.
        while lags := self.gate.lags.ended:
            self._end_period(Lag(*lags.pop(0)))
        if arrival.visit and arrival.visit.ends:
            self._forget_lags()
        blocks = self._clock.place(arrival)
        if not self._rate.is_proven:
            if self._rate.wrong_rate_hz:
                self.fault = Status.WRONG_RATE
            elif self._rate.is_overdue:
                self.fault = Status.LAGGING
            return []
        self.fault = None if blocks else self.fault or Status.LAGGING
        return blocks

    def _end_period(self, lag: Lag) -> None:
        clock, self._stuck_s = self._clock, 0.0
        # A scan's visits are too short to show a rate, and its driver has confirmed it.
        if clock.timeline and self._rate.finds_wrong(lag):
            raise self._wrong_rate()
        held_s = clock.held_s
        if held_s > MAX_HELD_S or (self._receiver.is_remote and abs(clock.slip_s) > MAX_SLIP_S):
            raise BlindError(
                f"{self._receiver.name} does not keep to {self._rate_hz:,} samples a second.",
                "Lower the sample rate, or give it a faster connection.",
                Status.LAGGING,
            )
        if not held_s:
            self._crystal.note_lag(lag)

    def _forget_lags(self) -> None:
        self.gate.lags.restart()
        self._rate.restart()
        self._crystal.note_break()

    def _note_stuck(self) -> None:
        self.fault = Status.STUCK
        self._forget_lags()
        self._stuck_s += self._receiver.block_s
        if self._stuck_s > MAX_STUCK_S and self.gate.repeats.is_repeating:
            raise BlindError(
                f"{self._receiver.name} delivers the same samples over and over.",
                "If reopening it does not help, unplug it and plug it in again.",
                Status.STUCK,
            )

    def _wrong_rate(self) -> BlindError:
        asked_hz, found_hz = self._rate_hz, self._rate.wrong_rate_hz or 0
        fix = "If it has a fixed sample rate, give that with --rate."
        if found_hz < asked_hz:
            fix += " Otherwise lower the rate, or give it a faster connection."
        return BlindError(
            f"{self._receiver.name} delivers {found_hz / 1e6:#.3g} MS/s, "
            f"but was asked for {asked_hz / 1e6:g} MS/s.",
            fix,
            Status.WRONG_RATE,
        )
