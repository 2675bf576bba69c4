"""Looks after a detector's floor from outside: remembers it, and logs what is wrong with it."""

import logging
import math
from functools import partial

import numpy as np

from lullwatch_device.sensing.floor.memory import FloorMemory
from lullwatch_device.sensing.floor.noise_floor import FAINT_LSB, FloorReport, NoiseFloor
from lullwatch_device.sensing.floor.quiet import JAM_RISE, QuietFloor, rise_db
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.values.status import EXPLANATIONS, Status
from lullwatch_device.values.stream import Capture

log = logging.getLogger(__name__)

MIN_NOISE_LSB = 1.0  # Below this, quantisation hides weak signals and distorts the noise.
LOUD_DBFS = -22.0  # 7 LSB of 8 bits: 9 dB over the noise that `doctor` aims for.
JAM_DB = 10 * math.log10(JAM_RISE)
RAISE_GAIN = "Raise --gain, and check the antenna."


class FloorWatch:
    def __init__(
        self, floor: NoiseFloor, capture: Capture, memory: FloorMemory | None, faults: FaultLog
    ) -> None:
        """A scanning receiver has a watch for each tuning, and they share `faults`."""
        self._floor = floor
        self._capture = capture
        self._memory = memory
        self._faults = faults
        self._report: FloorReport | None = None
        self._reference: QuietFloor | None = None
        self._has_named_carrier = False
        self._has_judged_gain = capture.format.dtype.kind == "f"
        self._is_new = True
        if memory:
            floor.recall = partial(memory.recall, capture)

    def check(self, now_s: float) -> None:
        """Takes the floor's reports. `now_s` is the time since listening began."""
        while self._floor.reports:
            self._take(self._floor.reports.popleft(), now_s)

    def _take(self, report: FloorReport, now_s: float) -> None:
        before, self._report = self._report, report
        if report.quiet and self._is_new:
            self._is_new = False
            self._introduce(report, now_s)
        if self._memory and report.quiet:
            self._memory.note(self._capture, report.quiet, report.heard_s)
        if report.status == Status.NO_ANTENNA:
            self._explain_deafness(report, now_s)
        elif report.status == Status.OK:
            self._judge_gain(report, now_s)
            self._note_fall(report, now_s)
            self._note_carrier(report, now_s)
        elif before is None or before.status == Status.JAMMED:  # One report may be a long packet.
            problem = f"JAMMED. {self._against_quiet(report)}, so that is taken for a signal."
            self._faults.warn(problem, self._cure(Status.JAMMED), now_s)

    def _introduce(self, report: FloorReport, now_s: float) -> None:
        """With no quiet floor to compare with, only the user can tell a jammer from the noise."""
        memory, capture = self._memory, self._capture
        if report.status != Status.OK or (memory and memory.knows(capture)):
            return
        heard = f"{self._place()} the noise is {report.noise_dbfs:.0f} dBFS"
        has_scale = capture.format.dtype.kind != "f" or capture.full_scale
        if has_scale and report.noise_dbfs > LOUD_DBFS:
            self._faults.warn(
                f"{heard}, which is loud, and no quieter floor is known.",
                "Either the gain is high, or a signal fills the capture and will read as idle.",
                now_s,
            )
        elif memory and memory.folder and not memory.latest:
            log.info("%s. No quiet floor is remembered, so that is taken for it.", heard)

    def _explain_deafness(self, report: FloorReport, now_s: float) -> None:
        noise_lsb = self._lsb(report)
        if self._capture.format.dtype.kind != "f" and noise_lsb < 1.1 * FAINT_LSB:
            problem = f"NO_ANTENNA. The noise is {noise_lsb:.2f} LSB rms, too faint to measure."
            self._faults.warn(problem, f"{RAISE_GAIN} Then run `lullwatch doctor`.", now_s)
        else:
            problem = f"NO_ANTENNA. {self._against_quiet(report)}."
            self._faults.warn(problem, self._cure(Status.NO_ANTENNA), now_s)

    def _judge_gain(self, report: FloorReport, now_s: float) -> None:
        if not self._has_judged_gain and (noise_lsb := self._lsb(report)) < MIN_NOISE_LSB:
            self._has_judged_gain = True
            problem = (
                f"The noise is only {noise_lsb:.2f} LSB rms, so weak signals are lost in"
                " quantisation."
            )
            self._faults.warn(problem, RAISE_GAIN, now_s)

    def _note_fall(self, report: FloorReport, now_s: float) -> None:
        """What passed for the floor until now was louder, so earlier cells may be wrong."""
        quiet, reference = report.quiet, self._reference or report.quiet
        if quiet is None or reference is None:
            return
        self._reference = reference
        if (fall_db := -rise_db(quiet.lowest, reference.lowest)) >= JAM_DB:
            self._reference = quiet
            self._faults.warn(
                f"{self._place()} the noise has fallen by {fall_db:.0f} dB, to"
                f" {report.noise_dbfs:.0f} dBFS, {now_s:.0f} s in. That is now the quiet floor.",
                "If a signal filled the capture until then, it was read as idle."
                " If not, check the antenna.",
                now_s,
            )

    def _note_carrier(self, report: FloorReport, now_s: float) -> None:
        if report.has_carrier and not self._has_named_carrier:
            self._has_named_carrier = True
            self._faults.warn(
                f"There is a carrier at exactly {self._capture.center_hz / 1e6:.10g} MHz, the"
                " centre of the capture, so a channel there reads busy.",
                "If it is the receiver's own DC offset, tune to one side of the channels.",
                now_s,
            )

    def _against_quiet(self, report: FloorReport) -> str:
        assert report.quiet is not None
        quiet = report.quiet.usual if report.status == Status.NO_ANTENNA else report.quiet.lowest
        quiet_dbfs = 10 * math.log10(np.median(quiet))
        return (
            f"{self._place()} the noise is"
            f" {report.noise_dbfs:.0f} dBFS, and the quiet floor is {quiet_dbfs:.0f} dBFS"
        )

    def _cure(self, status: Status) -> str:
        if self._memory:
            return f"{EXPLANATIONS[status].cure} Give it the same --plan and --gain."
        check = "Check the antenna. " if status == Status.NO_ANTENNA else ""
        return f"{check}If the gain was changed, or was automatic, record again with a fixed one."

    def _place(self) -> str:
        return f"Around {self._capture.center_hz / 1e6:g} MHz"

    def _lsb(self, report: FloorReport) -> float:
        full_scale = self._capture.full_scale or self._capture.format.full_scale
        return full_scale * math.sqrt(10 ** (report.noise_dbfs / 10) / 2)
