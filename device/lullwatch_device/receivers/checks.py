"""Decides which of a receiver's blocks can be trusted, and when each was on the air."""

from lullwatch_device.receivers.crystal import CrystalTracker
from lullwatch_device.receivers.errors import BlindError
from lullwatch_device.receivers.receiver import Receiver
from lullwatch_device.receivers.repeats import Repeats
from lullwatch_device.receivers.timing.arrivals import Arrival
from lullwatch_device.receivers.timing.clocks import MIN_STEADY_BLOCKS, Clock, Placed
from lullwatch_device.receivers.timing.rate_check import RateCheck
from lullwatch_device.values.status import Status

MAX_STUCK_S = 2.0  # Leaves time to be back within 5 s.
MAX_HELD_S = 4.0  # Twice the longest delay that is waited for; more is never going to catch up.
MAX_SLIP_S = 0.5  # Bounds a backlog that passes for losses, or for a slow clock.


class BlockChecks:
    def __init__(self, receiver: Receiver, clock: Clock, crystal: CrystalTracker) -> None:
        self.fault: Status | None = None
        """The last fault, here or in the receiver, until a block is admitted again."""
        self._receiver = receiver
        self._rate_hz = receiver.capture.sample_rate_hz
        self._clock = clock
        self._crystal = crystal
        self._repeats = Repeats()
        self._rate = RateCheck(clock.arrivals, trusted=not receiver.is_remote)
        self._stuck_s = 0.0

    def restart(self) -> None:
        """The stream has broken. What was wrong with it must still be shown to be mended."""
        self._clock.restart()
        self._stuck_s = 0.0

    def admit(self, arrival: Arrival) -> list[Placed]:
        """The blocks that may now be used. Raises a `BlindError` if it is time to reopen."""
        if self._repeats.is_stuck(arrival.iq):
            self._note_stuck(arrival)
            return []  # The clock never sees this block, and so takes it for lost.
        blocks = self._clock.place(arrival)
        if self._clock.arrivals.period_ended:
            self._review(is_scan=bool(arrival.visit))
        if not self._rate.is_proven:
            if self._rate.wrong_rate_hz:
                self.fault = Status.WRONG_RATE
            elif self._rate.is_overdue:
                self.fault = Status.LAGGING
            return []
        self.fault = None if blocks else self.fault or Status.LAGGING
        return blocks

    def _review(self, is_scan: bool) -> None:
        clock, self._stuck_s = self._clock, 0.0
        # A scan's visits are too short to show a rate, and its driver has confirmed it.
        if not is_scan and self._rate.finds_wrong():
            raise self._wrong_rate()
        has_slipped = self._receiver.is_remote and abs(clock.slip_s) > MAX_SLIP_S
        if clock.held_s > MAX_HELD_S + MIN_STEADY_BLOCKS * self._receiver.block_s or has_slipped:
            raise BlindError(
                f"{self._receiver.name} does not keep to {self._rate_hz:,} samples a second.",
                "Lower the sample rate, or give it a faster connection.",
                Status.LAGGING,
            )
        if not clock.held_s:  # Or else the latest lags may lie beyond a loss.
            self._crystal.review(clock.arrivals)

    def _note_stuck(self, arrival: Arrival) -> None:
        self.fault = Status.STUCK
        self._clock.restart()
        self._stuck_s += len(arrival.iq) / self._rate_hz
        if self._stuck_s > MAX_STUCK_S and self._repeats.is_repeating:
            problem = f"{self._receiver.name} delivers the same samples over and over."
            fix = "If reopening it does not help, unplug it and plug it in again."
            if self._receiver.is_remote:
                fix += " If it plays a file in a loop, name that as the source, with --realtime."
            raise BlindError(problem, fix, Status.STUCK)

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
