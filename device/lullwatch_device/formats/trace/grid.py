"""Finds the slot of each row of a trace from its time, which may be rounded."""

import numpy as np

from lullwatch_device.formats.rows.reader import CORRECT_THE_TIME, MAX_JUMP_SLOTS
from lullwatch_device.formats.rows.text_file import TextFile
from lullwatch_device.formats.trace.header import MAX_SLOT_MS, MIN_SLOT_MS, SLOT_KEY
from lullwatch_device.formats.trace.rows import TraceRows
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Flags, Ints

TOLERANCE_SLOTS = 0.3  # Allows for times rounded to a quarter of a slot.
ADJACENT_QUANTILE = 0.1  # Most rows may be missing, yet one stray row does not set the slot.

_STATE_THE_SLOT = f"put a line such as '# {SLOT_KEY}: 1' above the header"


class RowSlots:
    """Counts slots from the first row. Without `slot_ms`, the first rows give the slot length."""

    def __init__(self, text: TextFile, first_rows: TraceRows, slot_ms: float | None) -> None:
        self._text = text
        self._measured = slot_ms is None
        self.slot_ms = slot_ms or self._measure_slot_ms(first_rows)
        self._start_s = self._last_s = float(first_rows.times_s[0])
        self._last_slot: int | None = None

    def place(self, rows: TraceRows) -> Ints:
        """The slot of each of the next rows, `(rows,)` and rising."""
        slot_s = self.slot_ms / 1000
        if self._measured and self._last_slot:
            slot_s = (self._last_s - self._start_s) / self._last_slot
        # Counting from the last row, not the first, keeps an error in the slot from adding up.
        exact = (self._last_slot or 0) + (rows.times_s - self._last_s) / slot_s
        slots = np.rint(exact)
        steps = np.diff(slots, prepend=-1 if self._last_slot is None else self._last_slot)
        self._refuse(
            rows,
            steps > MAX_JUMP_SLOTS,
            f"is over {MAX_JUMP_SLOTS:,} slots after the row before.",
            CORRECT_THE_TIME,
        )
        self._refuse(
            rows,
            abs(exact - slots) > TOLERANCE_SLOTS,
            f"falls between two slots of {self.slot_ms:g} ms.",
            f"Correct the time or, if the slot length is wrong, {_STATE_THE_SLOT}.",
        )
        self._refuse_disorder(rows, steps < 1)
        self._last_s, self._last_slot = float(rows.times_s[-1]), int(slots[-1])
        return slots.astype(np.int64)

    def _measure_slot_ms(self, rows: TraceRows) -> float:
        steps_ms = np.diff(rows.times_s) * 1000
        if not len(steps_ms):
            raise InputError(
                f"{self._text.path} starts with a lone row, so its slot length is unknown.",
                f"Add more rows, or {_STATE_THE_SLOT}.",
            )
        self._refuse_disorder(rows, np.append(False, steps_ms <= 0))
        short_ms = np.quantile(steps_ms, ADJACENT_QUANTILE, method="lower")
        rough_ms = steps_ms[abs(steps_ms / short_ms - 1) < 0.5].mean()
        step_slots = np.rint(steps_ms / rough_ms)
        # A stray row must not skew the estimate, or `place` would blame another line.
        sound = (step_slots > 0) & (abs(steps_ms / rough_ms - step_slots) < TOLERANCE_SLOTS)
        slots = step_slots[sound].sum()
        slot_ms = float(steps_ms[sound].sum() / slots if slots else rough_ms)
        if not MIN_SLOT_MS <= slot_ms <= MAX_SLOT_MS:
            raise InputError(
                f"The rows of {self._text.path} are {slot_ms:g} ms apart, "
                f"and a slot lasts from {MIN_SLOT_MS} to {MAX_SLOT_MS:,} ms.",
                "Check that the times are in seconds.",
            )
        rounding_ms = abs(steps_ms - step_slots * slot_ms)[sound].max(initial=0)
        return _simplest(slot_ms, within=rounding_ms / max(slots, 1))

    def _refuse_disorder(self, rows: TraceRows, wrong: Flags) -> None:
        self._refuse(
            rows,
            wrong,
            "is not a slot later than the row before.",
            "Keep one row per slot, in order of time, with enough decimals to tell them apart.",
        )

    def _refuse(self, rows: TraceRows, wrong: Flags, problem: str, fix: str) -> None:
        if wrong.any():
            row = wrong.argmax()
            line, time_s = int(rows.lines[row]), rows.times_s[row]
            raise self._text.error(line, f"the time {time_s:.15g} s {problem}", fix)


def _simplest(value: float, *, within: float) -> float:
    """The number with the fewest digits that is this close to `value`."""
    for digits in range(1, 11):
        rounded = float(f"{value:.{digits}g}")
        if abs(rounded - value) <= within:
            break
    return rounded
