"""How long ago things last happened on each channel, and how busy it has just been."""

import numpy as np

from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Cells, Floats, Ints
from lullwatch_models.ring import Ring
from lullwatch_models.scales import log_time

HISTORY_SLOTS = 2560
MAX_AGE_SLOTS = 8192
BURST_GAP_SLOTS = 4
"""A missed slot or two inside a burst must not look like the start of another."""
WINDOWS_SLOTS = np.array([4, 16, 64, 512])
SHARE_BINS = 12


def _bins(linear_slots: int, growth: float) -> Ints:
    """The bin of each age: two slots wide up to `linear_slots`, then wider by `growth` each."""
    ages = np.arange(MAX_AGE_SLOTS + 1)
    beyond = np.log(np.maximum(ages, linear_slots) / linear_slots) / np.log(growth)
    return np.array(np.minimum(ages, linear_slots) // 2 + beyond, dtype=np.int64)


AGE_BIN = _bins(128, 1.04)
AGE_BINS = int(AGE_BIN[-1]) + 1
_OFFSET_BIN = _bins(48, 1.15)
_OFFSET_BINS = int(_OFFSET_BIN[-1]) + 1

CONTEXTS = {
    "since_busy": AGE_BINS,
    "in_state": 2 * AGE_BINS,
    "since_onset": AGE_BINS,
    "overdue": 2 * _OFFSET_BINS,
    "busy_16": SHARE_BINS,
    "starts_512": SHARE_BINS,
}
"""The contexts that `Recency.at` gives, and how many values each takes."""

INPUTS = (
    *(f"age_since_{event}" for event in ("busy", "burst", "onset")),
    *(f"busy_{window}" for window in WINDOWS_SLOTS),
    *(f"starts_{window}" for window in WINDOWS_SLOTS[2:]),
    "heard_16",
    "heard_512",
)


class Recency:
    def __init__(self, channels: int, lead_slots: int) -> None:
        self._lead_slots = lead_slots
        self._last_cells = np.full((channels, 1), UNKNOWN, dtype=np.int8)
        # Both rings hold their values as they stood at each `now`. The marks are the times of the
        # last busy slot, the last two busy slots in a row, the last onset and the one before it.
        self._marks = Ring((4, channels), HISTORY_SLOTS, np.int64, fill=-MAX_AGE_SLOTS)
        # The totals count busy slots, heard slots, and busy slots that followed an idle one.
        self._totals = Ring((3, channels), HISTORY_SLOTS, np.int64)

    def observe(self, cells: Cells, now: int) -> None:
        """Takes the `(channels, slots)` that follow the first `now` slots."""
        recent = np.concatenate([self._last_cells, cells], axis=1)
        self._last_cells, busy = recent[:, -1:], recent == BUSY
        in_burst = busy[:, 1:] & busy[:, :-1]
        times = np.arange(now + 1, now + 1 + cells.shape[1])

        marks = np.repeat(self._marks.span(now, now + 1), len(times) + 1, axis=2)
        np.copyto(marks[0, :, 1:], times, where=busy[:, 1:])
        np.copyto(marks[1, :, 1:], times, where=in_burst)
        np.maximum.accumulate(marks[:2], axis=2, out=marks[:2])
        onset = in_burst & (marks[1, :, :-1] < times - BURST_GAP_SLOTS)
        if onset.any():
            np.copyto(marks[2, :, 1:], times, where=onset)
            np.maximum.accumulate(marks[2], axis=1, out=marks[2])
            np.copyto(marks[3, :, 1:], marks[2, :, :-1], where=onset)
            np.maximum.accumulate(marks[3], axis=1, out=marks[3])
        self._marks.write(now, marks)

        starts = busy[:, 1:] & (recent[:, :-1] == IDLE)
        counts = np.array([busy[:, 1:], cells != UNKNOWN, starts]).cumsum(axis=2)
        self._totals.write(now + 1, counts + self._totals.span(now, now + 1))

    def at(self, nows: Ints, channels: slice) -> tuple[Ints, Floats]:
        """The `CONTEXTS` and the `INPUTS` at each of `nows`, as `(names, channels, nows)`."""
        marks = self._marks.at(nows, channels)
        ages = np.minimum(nows - marks[:3], MAX_AGE_SLOTS)
        since_busy, since_burst, since_onset = AGE_BIN[ages]
        in_state = np.where(ages[1] < BURST_GAP_SLOTS - 1, AGE_BINS + since_onset, since_burst)

        # How far the frame is past the next onset, if that comes after the same interval again.
        late = nows + self._lead_slots - 2 * marks[2] + marks[3]
        overdue = _OFFSET_BIN[np.minimum(np.abs(late), MAX_AGE_SLOTS)] + _OFFSET_BINS * (late < 0)

        earlier = self._totals.at(nows - WINDOWS_SLOTS[:, None], channels)
        counts = self._totals.at(nows[None], channels) - earlier
        busy, heard, starts = counts.astype(np.float32).swapaxes(1, 2)
        shares = np.sqrt(busy / np.maximum(heard, 1))
        hazards = np.sqrt(np.sqrt(starts[2:] / (heard[2:] - busy[2:] + starts[2:] + 1)))
        share_bins = np.ceil(np.array([shares[1], hazards[1]]) * (SHARE_BINS - 1)).astype(np.int64)
        heard_shares = heard[1::2] / WINDOWS_SLOTS[1::2, None, None].astype(np.float32)

        contexts = np.array([since_busy, in_state, since_onset, overdue, *share_bins])
        return contexts, np.concatenate(
            [1.5 * log_time(ages) - 1, shares, hazards, 1 - heard_shares]
        )
