"""Keeps a live receiver delivering samples, in true time, and says why when it can't.

Blocks are timed where they arrive, and wait there, so the consumer's own thread can fetch them at
its own pace.
"""

import logging
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lullwatch_device.receivers.checks import BlockChecks
from lullwatch_device.receivers.crystal import CrystalTracker
from lullwatch_device.receivers.errors import BlindError
from lullwatch_device.receivers.reader.parent import LocalReceiver
from lullwatch_device.receivers.receiver import MAX_BACKLOG_S, Receiver
from lullwatch_device.receivers.reopener import Reopener
from lullwatch_device.receivers.timing.arrivals import Arrival
from lullwatch_device.receivers.timing.clocks import Clock, Placed, SampleClock, ScanClock
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import HEARTBEAT_S, Samples
from lullwatch_models.errors import LullwatchError, RunError

log = logging.getLogger(__name__)

OVERDUE_S = 0.08  # A block this late is a fault, in time for the first or second heartbeat.
PATIENCE_S = 2.0  # Outlasts a network's hiccup, and leaves time to be back within 5 s.
MAX_WITHHELD_S = 3.0  # A stall that is going to catch up has done so by then.
PAUSES, PAUSES_WITHIN_S = 5, 15.0  # So many overdue blocks in this time are a habit, and no hiccup.
MAX_JOINED_S = 0.05  # Longer blocks cost hardly less, and their first advice would be late.


class Supervisor:
    """A `LiveSource`. Only the first opening raises; later faults come as heartbeats.

    A run's samples last only until the next is asked for.
    """

    duration_s = None

    def __init__(
        self, receiver: Receiver, state_dir: Path | None = None, clock: Clock | None = None
    ) -> None:
        self.capture = receiver.capture
        self.trouble: LullwatchError | None = None
        self._receiver = receiver
        self._faults = FaultLog(log)
        self._outage_logged = False
        self._reopener = Reopener(receiver, self._report)
        blindness = self._open_first()

        self.delay_s = receiver.block_s + receiver.transit_s
        self._rate_hz, self._block_s = self.capture.sample_rate_hz, receiver.block_s
        self._joined_blocks = max(round(MAX_JOINED_S / self._block_s), 1)
        self._clock = clock or SampleClock(self._rate_hz, self._block_s, receiver.transit_s)
        self._crystal = CrystalTracker(receiver, state_dir)
        self._checks = BlockChecks(receiver, self._clock, self._crystal)
        self._heard_at_s = time.monotonic()
        self._silent_s = self._skip_until_s = self._waited_s = self._withheld_s = 0.0
        self._pauses_at_s: deque[float] = deque(maxlen=PAUSES)
        self._first_sample: int | None = None  # The clock's number for the consumer's sample 0.
        self._nothing = np.empty((0, 2), self.capture.format.dtype)
        self._last = Samples(0, self._nothing)
        if blindness:
            self._fail(blindness)

    @property
    def device(self) -> str:
        return self._receiver.device

    @property
    def gains_db(self) -> tuple[float, float]:
        return self._receiver.gains_db

    @property
    def identity(self) -> str:
        """The device, and whatever besides gain and tuning sets its noise floor."""
        return " ".join([self.device, *self._receiver.front_end.extras()])

    def samples(self) -> Iterator[Samples]:
        self._heard_at_s = beat_s = time.monotonic()
        while not self._reopener.is_closed:
            blocks: list[Placed] = []
            try:
                if self._reopener.reopening:
                    self._await_reopening()
                else:
                    self._gather(blocks)
            except LullwatchError as error:
                self._fail(error)
            for first_sample, block in _joined(blocks, self._joined_blocks):
                yield self._run(first_sample, block)
            if blocks:
                beat_s = time.monotonic()
            elif time.monotonic() - beat_s >= HEARTBEAT_S:
                beat_s, origin_s = time.monotonic(), self._last.origin_s
                yield Samples(self._end_sample, self._nothing, origin_s, self._current_fault())

    def close(self) -> None:
        self._reopener.close()
        self._crystal.close()

    @property
    def _end_sample(self) -> int:
        return self._last.first_sample + len(self._last.iq)

    def _gather(self, blocks: list[Placed]) -> None:
        """Adds to `blocks`. Those already waiting cost less together, which helps a slow board."""
        while admitted := self._admit(self._receiver.read()):
            blocks += admitted
            first_sample, newest = blocks[-1]
            is_waiting = self._waited_s > self._block_s
            if not is_waiting or newest.visit or len(blocks) >= self._joined_blocks:
                return
            blocks[-1] = first_sample, newest.kept()

    def _admit(self, arrival: Arrival | None) -> list[Placed]:
        if arrival is None:
            self._note_silence()
            return []
        if self._silent_s:
            self._note_pause(arrival.at_s)
        self._heard_at_s, self._silent_s = arrival.at_s, 0.0
        self._waited_s = time.monotonic() - arrival.at_s
        if self._waited_s > MAX_BACKLOG_S:
            self._skip_backlog()
        if arrival.at_s < self._skip_until_s:
            self._checks.restart()
            return []
        if admitted := self._checks.admit(arrival):
            self.trouble, self._withheld_s = None, 0.0
        elif self._checks.fault == Status.LAGGING:
            self._note_withheld(arrival)
        return admitted

    def _note_withheld(self, arrival: Arrival) -> None:
        """Reopening would not help, and would throw away what has been learnt of its pace."""
        self._withheld_s += len(arrival.iq) / self._rate_hz
        if self._withheld_s > MAX_WITHHELD_S + self._block_s:
            problem = f"{self._receiver.name} sends its samples too unevenly to tell their time."
            cure = "Use a wired network" if self._receiver.is_remote else "Stop other work"
            fix = f"There is no advice until that ends. {cure}, or lower `--rate`."
            self._report(BlindError(problem, fix, Status.LAGGING))

    def _note_silence(self) -> None:
        # Counting reads, not seconds, keeps a pause of our own from being blamed on the receiver.
        self._silent_s += HEARTBEAT_S
        if self._silent_s > PATIENCE_S + self._block_s + self._clock.pause_s:
            raise RunError(
                f"{self._receiver.name} sent no samples for {PATIENCE_S:.0f} s.",
                "If reopening it does not help, check its cables and power.",
            )

    def _note_pause(self, ended_s: float) -> None:
        pause_s, pauses_at_s = ended_s - self._heard_at_s, self._pauses_at_s
        if pause_s <= self._block_s + self._clock.pause_s + OVERDUE_S:
            return
        pauses_at_s.append(ended_s)
        if len(pauses_at_s) == PAUSES and ended_s - pauses_at_s[0] < PAUSES_WITHIN_S:
            self._warn(
                f"{self._receiver.name} keeps pausing, lately for {1000 * pause_s:.0f} ms, "
                "and there is no advice in those times.",
                "Check its connection. If it has taken to longer chunks, restart lullwatch.",
            )

    def _skip_backlog(self) -> None:
        """The present is worth more than any part of the past."""
        self._skip_until_s = time.monotonic()
        self._warn(
            f"Processing fell {MAX_BACKLOG_S:g} s behind the receiver, and skips that time.",
            "If this goes on, lower the sample rate or the number of channels.",
        )

    def _run(self, first_sample: int, block: Arrival) -> Samples:
        if self._first_sample is None:
            self._first_sample = first_sample
        first = first_sample - self._first_sample
        if first != self._end_sample or self._outage_logged:
            self._note_gap((first - self._end_sample) / self._rate_hz)
        origin_s = self._clock.origin_s + self._first_sample / self._rate_hz
        self._last = Samples(first, block.iq, origin_s, None, block.visit, self._crystal.crystal)
        return self._last

    def _note_gap(self, gap_s: float) -> None:
        if self._outage_logged:
            log.warning("%s is back.", self._receiver.name)
        elif gap_s > self._clock.pause_s and not self._skip_until_s:
            self._warn(
                f"{self._receiver.name} lost {1000 * gap_s:.0f} ms of samples.",
                "If this goes on, lower the sample rate, or check its cable and power.",
            )
        self._outage_logged, self._skip_until_s = False, 0.0

    def _current_fault(self) -> Status | None:
        due_s = self._heard_at_s + self._block_s + self._clock.pause_s
        overdue = self._silent_s and time.monotonic() > due_s + OVERDUE_S
        return self._checks.fault or (Status.NO_SDR if overdue else None)

    def _open_first(self) -> BlindError | None:
        try:
            self._reopener.open()
        except BlindError as error:
            return error
        except BaseException:
            self._reopener.close()
            raise
        return None

    def _fail(self, error: LullwatchError) -> None:
        if not self._reopener.is_closed:
            self._report(error)
            self._reopener.reopen()

    def _await_reopening(self) -> None:
        if self._reopener.is_back(HEARTBEAT_S):
            self._checks.restart()
            self._crystal.note_device()
            self._heard_at_s, self._silent_s, self._withheld_s = time.monotonic(), 0.0, 0.0

    def _report(self, error: LullwatchError) -> None:
        self._checks.fault = error.status if isinstance(error, BlindError) else Status.NO_SDR
        self.trouble = error
        self._outage_logged |= self._warn(error.problem, error.fix)

    def _warn(self, problem: str, fix: str) -> bool:
        return self._faults.warn(problem, fix, time.monotonic())


class Scanner(Supervisor):
    """A `Tuner`: it supervises a receiver that hears one segment of a wide plan at a time."""

    def __init__(self, receiver: LocalReceiver, state_dir: Path | None = None) -> None:
        clock = ScanClock(receiver.capture.sample_rate_hz, receiver.retune_s)
        super().__init__(receiver, state_dir, clock)
        self.tune_to = receiver.tune_to


def _joined(blocks: list[Placed], most: int) -> list[Placed]:
    """Joins blocks that follow on from each other, up to `most` at a time."""
    if len(blocks) < 2:
        return blocks
    groups: list[tuple[int, list[Arrival]]] = []
    end_sample = None
    for first_sample, block in blocks:
        if first_sample != end_sample or len(groups[-1][1]) == most:
            groups.append((first_sample, []))
        groups[-1][1].append(block)
        end_sample = first_sample + len(block.iq)
    return [
        (first_sample, Arrival(group[-1].at_s, np.concatenate([block.iq for block in group])))
        for first_sample, group in groups
    ]
