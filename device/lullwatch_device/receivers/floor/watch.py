"""Looks after a detector's floor from outside: remembers it, and logs what a user should know."""

import logging
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from lullwatch_device.receivers.floor.memory import FloorMemory
from lullwatch_device.sensing.floor.machine import DEAF, JAMMED
from lullwatch_device.sensing.floor.noise_floor import FAINT_LSB, NoiseFloor
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.status import EXPLANATIONS, Status
from lullwatch_device.values.stream import SampleFormat

log = logging.getLogger(__name__)

MIN_NOISE_LSB = 1.0  # Below this, quantisation hides weak signals and distorts the noise.
LOUD_GAINS_DB = (15, 30)  # An RTL-SDR's noise falls with its gain from the one down to the other.
UNTOLD = "Whatever has filled the capture all along can't be told from it, and reads as idle."
RAISE_GAIN = "Raise --gain, and check the antenna."


class FloorWatch:
    """Attaches itself to `floor`. A scan has one for each tuning, and they share `faults`."""

    def __init__(
        self,
        floor: NoiseFloor,
        memory: FloorMemory | None,
        faults: FaultLog,
        now_s: Callable[[], float],
    ) -> None:
        self._floor, self._memory, self._faults, self._now_s = floor, memory, faults, now_s
        self._place = f"Around {floor.capture.center_hz / 1e6:g} MHz"
        self._said: set[str] = set()
        self._is_introduced, self._was_jammed, self._moved_db = False, True, 0.0
        self._antenna_test = "record again with the antenna off"
        floor.on_report = self._look
        if memory:
            floor.recall = partial(memory.recall, floor.capture)
            self._antenna_test = "run `lullwatch doctor` with the antenna off, and then with it on"
            if floor.capture.format is SampleFormat.CU8:
                low_db, high_db = LOUD_GAINS_DB
                floor.loud_dbfs += min(max(memory.gain_db, low_db), high_db) - high_db

    def _look(self) -> None:
        floor, state = self._floor, self._floor.machine.state
        if self._memory and floor.machine.level:
            self._memory.note(floor.capture, floor.quiet, floor.heard_s)
        if floor.moved_db != self._moved_db:
            self._name_move(floor.moved_db - self._moved_db)
        if (state is DEAF and self._lsb() < 1.1 * FAINT_LSB) or not floor.machine.level:
            problem = f"NO_ANTENNA. The noise is {self._lsb():.2f} LSB rms, too faint to measure."
            self._warn(problem, f"{RAISE_GAIN} Then run `lullwatch doctor`.")
        elif state is DEAF:
            self._name_fault(Status.NO_ANTENNA, ", unless that was a signal which has now paused")
        elif state is not JAMMED:
            self._introduce()
        elif self._was_jammed:  # One report may be a long packet.
            self._name_fault(Status.JAMMED, ", so that is taken for a signal")
        self._was_jammed, self._moved_db = state is JAMMED, floor.moved_db

    def _introduce(self) -> None:
        """Says once what the samples can't settle, and what the receiver can't hear."""
        floor, center_hz = self._floor, self._floor.capture.center_hz
        settle = f"To settle it, {self._antenna_test}: only the receiver's own noise stays."
        if not (self._is_introduced or floor.quiet.settled):
            self._name_first_floor(settle)
        self._is_introduced = True
        if len(unheard := floor.bank.channels_hz[floor.bank.unheard > 0]):
            sides = unheard[unheard < center_hz], unheard[unheard >= center_hz]
            where = " and ".join(_from_to(*side) for side in sides if len(side))
            self._once(
                f"The channels {where} lie outside the receiver's pass band, so they are unknown.",
                f"Tune nearer to them than {center_hz / 1e6:g} MHz, or use a higher sample rate.",
            )
        if floor.shape.is_doubtful and not floor.quiet.settled:
            self._once(
                f"{self._place} the middle of the capture stands over both of its edges.",
                f"A wide signal and a filter look alike there. {settle}",
            )
        if floor.gauge.has_carrier:
            self._once(
                f"There is a carrier at exactly {center_hz / 1e6:.10g} MHz, the centre of the"
                " capture, so a channel there reads busy.",
                "If it is the receiver's own DC offset, tune to one side of the channels.",
            )
        if self._lsb() < MIN_NOISE_LSB:
            problem = f"The noise is only {self._lsb():.2f} LSB rms"
            self._once(f"{problem}, so weak signals are lost in quantisation.", RAISE_GAIN)

    def _name_first_floor(self, settle: str) -> None:
        """What fills the capture from the start has no edges, and only its level may show it."""
        heard = f"{self._place} the noise is {self._floor.noise_dbfs:.0f} dBFS"
        if self._floor.is_loud:
            self._once(
                f"{heard}, which is loud, and no quieter floor is known.",
                f"A signal that fills the capture would read as idle. {settle}",
            )
        elif self._memory and len(self._memory.latest) == 1:
            log.info("%s, and is taken for the quiet floor. %s %s", heard, UNTOLD, settle)

    def _name_move(self, moved_db: float) -> None:
        verb, fix = "risen", "Weak signals are harder to hear. Look for a new source of noise."
        if moved_db < 0:
            verb = "fallen"
            fix = "If a signal filled the capture until then, it was read as idle."
            fix += " If not, check the antenna."
        moved = f"{self._place} the noise has {verb} by {abs(moved_db):.0f} dB"
        self._warn(f"{moved}, and the quiet floor is now {self._quiet_dbfs():.0f} dBFS.", fix)

    def _name_fault(self, status: Status, so: str) -> None:
        fix = f"{EXPLANATIONS[status].cure} Give it the same --plan and --gain."
        if not self._memory:
            fix = "Check the antenna. " * (status == Status.NO_ANTENNA)
            fix += "If the gain was changed, or was automatic, record again with a fixed one."
        heard = f"{status.name}. {self._place} the noise is {self._floor.noise_dbfs:.0f} dBFS"
        self._warn(f"{heard}, and the quiet floor is {self._quiet_dbfs():.0f} dBFS{so}.", fix)

    def _once(self, problem: str, fix: str) -> None:
        if fix not in self._said:
            self._said.add(fix)
            self._warn(problem, fix)

    def _warn(self, problem: str, fix: str) -> None:
        self._faults.warn(problem, fix, self._now_s())

    def _quiet_dbfs(self) -> float:
        return 10 * math.log10(np.median(self._floor.quiet.current))

    def _lsb(self) -> float:
        capture = self._floor.capture
        rms = capture.swing * math.sqrt(10 ** (self._floor.noise_dbfs / 10) / 2)
        return math.inf if capture.format.dtype.kind == "f" else rms


def _from_to(*channels_hz: float) -> str:
    low, high = (f"{hz / 1e6:.10g}" for hz in (min(channels_hz), max(channels_hz)))
    return f"at {low} MHz" if low == high else f"from {low} to {high} MHz"
