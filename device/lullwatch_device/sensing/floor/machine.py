# cython: infer_types=True
"""The noise floor's state machine. In each period of 32 ms, the level heard decides the state:

WARMUP   nothing is known yet      cells are unknown
CLEAR    it is near the floor      the floor follows
RAISED   it is higher              the floor holds, but follows a step of under 5 dB in 0.1 s
JAMMED   most of it stays higher   the floor holds, and what is raised is busy
SAGGED   it is lower               low steps are judged by the low level, and the floor follows
                                   unless a strong signal explains the fall
DEAF     it is far too low         cells are unknown
"""

from dataclasses import dataclass
from enum import Enum

import cython

from lullwatch_device.sensing.floor.quiet import JAM_RISE, SURE_FALL

FloorState = Enum("FloorState", "WARMUP CLEAR RAISED JAMMED SAGGED DEAF")
WARMUP, CLEAR, RAISED, JAMMED, SAGGED, DEAF = FloorState

PERIOD_S = 0.032
# In periods.
PATIENCE = 2  # A step may be a burst across the whole band, or a pause in one.
SECOND = 32


@cython.final
@cython.cclass
@dataclass
class FloorMachine:
    period_steps: int
    step: float
    """The ratio from which a change of the level is a step, and not drift.

    A fault also ends this far inside the limit at which it began, so that it does not flicker.
    """
    faint_level: float
    """Under this, there is too little noise to measure."""
    state: FloorState = WARMUP
    heard: float = 0.0
    """In the last period."""
    level: float = 0.0
    """The floor's, or 0 until there is one."""
    quiet_level: float = 0.0
    deaf_level: float = 0.0
    """0 until the quiet floor is settled."""
    holds: bool = False
    """Whether the last period was taken for a signal."""
    _periods: int = 0
    """In this state,"""
    _unexplained: int = 0
    """and of those, the ones with no strong signal."""

    @property
    def ceiling(self) -> float:
        """A higher level is a signal, however wide and steady it is."""
        return JAM_RISE * min(self.level, self.quiet_level) / (self.step if self.holds else 1)

    def noise_in(self, heard: float) -> float:
        """A period's own level, unless that is a signal's."""
        return self.level if self.holds or heard > self.ceiling else heard

    def hear(self, heard: float, is_jammed: bool, has_strong_signal: bool) -> int | None:
        """Takes a period's level. If the floor must be measured anew, gives the periods to keep."""
        state, anew = self._state_for(heard, is_jammed, has_strong_signal), None
        if state is not self.state:
            if self.state in (JAMMED, DEAF) and self._periods >= SECOND:
                anew = 1
            self.state, self._periods, self._unexplained = state, 0, 0
        self._periods += 1
        self._unexplained += not has_strong_signal
        self.heard, self.holds = heard, state is JAMMED or heard > self.ceiling

        if state is RAISED and self.holds:
            if self.level > SURE_FALL * self.quiet_level:  # It crept in, and was followed so far.
                self.level, anew = self.quiet_level, 1
        elif state is CLEAR or (state is RAISED and self._periods >= PATIENCE):
            self.level = (self.level + heard) / 2
        elif state is SAGGED and self._unexplained >= (SECOND if self.deaf_level else PATIENCE):
            if SURE_FALL * heard < self.level:
                anew = PATIENCE
            self.state, self.level = CLEAR, heard
        return anew

    def _state_for(self, heard: float, is_jammed: bool, has_strong_signal: bool) -> FloorState:
        may_have_sagged = has_strong_signal and self.state is not DEAF
        least = max(self.faint_level, 0 if may_have_sagged else self.deaf_level)
        if heard < least * (self.step if self.state is DEAF else 1):
            return DEAF
        if is_jammed:
            return JAMMED
        if heard > min(self.step * self.level, self.ceiling):
            return RAISED
        return SAGGED if heard < self.level / self.step else CLEAR
