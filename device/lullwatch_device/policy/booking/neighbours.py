"""The chance that an exchange meets a neighbour, minutes ahead.

So far ahead, only periodic senders can be placed. The risk takes all other traffic to be as likely
at any time.
"""

import math

import numpy as np

from lullwatch_device.policy.booking.repeats import RepeatVotes
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Band, Cells, Floats, unknown_cells
from lullwatch_models.periods.channel import HOLE_SLOTS
from lullwatch_models.periods.tracker import PeriodTracker, Turns

COUNT_EVERY_MS = 1000.0
MEMORY_MS = 600_000.0  # Of a channel's duty and its rate of bursts.
LEAST_HEARD_MS = 2000.0
# A channel that has been so busy for so long holds a carrier or a jammer, whatever came before.
ENDLESS_SHARE, ENDLESS_MS = 0.9, 5000.0
PRIOR_BURSTS = 0.5  # Jeffreys's prior for a rate: a short silence proves little.
SPREAD_SCALE = 0.6  # Gives Student's t, with two degrees of freedom, the quartiles of a normal.


class Neighbours:
    """With no `tracker`, it knows only each channel's duty and its rate of bursts."""

    def __init__(self, band: Band, tracker: PeriodTracker | None = None) -> None:
        self.band = band
        self.tracker = tracker
        self.tracker_origin_slot = 0
        """The source's slot at which the tracker began to count."""
        channels = len(band.channels_hz)
        self._before = HOLE_SLOTS + 1 if band.errors.miss_rate else 1
        """The idle slots that come before a burst, as a shorter hole is a misreading."""
        self._uncounted = [unknown_cells(self._before + 1, channels)]
        self._uncounted_slots = 0
        self._counts, self._ours = np.zeros((2, 3, channels))
        """Slots heard, busy slots and bursts: all, and those that were no neighbour's."""
        self._unbroken_slots = np.zeros(channels, np.int64)
        self._repeats = [RepeatVotes(band.slot_ms) for _ in range(channels)]

    def hear(self, cells: Cells, end_slot: int) -> None:
        self._uncounted.append(cells)
        self._uncounted_slots += len(cells)
        if self._uncounted_slots * self.band.slot_ms < COUNT_EVERY_MS:
            return
        cells, before = np.concatenate(self._uncounted), self._before
        self._uncounted, self._uncounted_slots = [cells[-before - 1 :]], 0
        goes_on, cells = cells[before + 1 :] == BUSY, cells[:-1]
        busy = begins = cells[before:] == BUSY
        for back in range(1, before + 1):
            begins = begins & (cells[before - back : -back] == IDLE)
        heard, busy_slots = (cells[before:] != UNKNOWN).sum(axis=0), busy.sum(axis=0)
        kept = np.exp(-heard * self.band.slot_ms / MEMORY_MS)
        self._ours *= kept
        is_unbroken = busy_slots >= ENDLESS_SHARE * heard
        self._unbroken_slots = (self._unbroken_slots + heard) * is_unbroken
        self._counts = kept * self._counts + [heard, busy_slots, begins.sum(axis=0)]
        if self.band.errors.false_alarm_rate:
            begins = begins & goes_on
        for channel in np.flatnonzero(begins.any(axis=0)):
            slots = end_slot - 1 - len(begins) + np.flatnonzero(begins[:, channel])
            self._repeats[channel].add(slots * self.band.slot_ms)

    def votes(self, channel: int, starts_ms: Floats, length_ms: float, now_ms: float) -> Floats:
        """For each start: how strongly repeats that the tracker may not follow speak against it."""
        if not self.tracker:
            return np.zeros(len(starts_ms))
        return self._repeats[channel].votes(starts_ms, length_ms, now_ms)

    def disown(self, channel: int, length_ms: float) -> None:
        """A burst that has just been heard was one of our nodes', which had no booking."""
        slots = length_ms / self.band.slot_ms
        self._ours[:, channel] += slots, slots, 1

    def turns(self, channel: int, first_ms: float, end_ms: float) -> Turns:
        """As the tracker gives them, but with every time in milliseconds on the source's clock."""
        if not self.tracker:
            return Turns(np.zeros(0, np.int64), *np.zeros((4, 0)))
        slot_ms, origin = self.band.slot_ms, self.tracker_origin_slot
        channels, start, length, spread, chance = self.tracker.turns(
            first_ms / slot_ms - origin, end_ms / slot_ms - origin, [channel]
        )
        return Turns(
            channels, (start + origin) * slot_ms, length * slot_ms, spread * slot_ms, chance
        )

    def background(self, channel: int, at_ms: float, length_ms: float) -> float | None:
        """The chance of meeting a burst that no turn stands for. None if too little was heard."""
        slot_ms = self.band.slot_ms
        heard, busy, bursts = (self._counts[:, channel] - self._ours[:, channel]).tolist()
        if heard * slot_ms < LEAST_HEARD_MS:
            return None
        if self._unbroken_slots[channel] * slot_ms > ENDLESS_MS:
            return 1.0
        false_alarms = self.band.errors.false_alarm_rate * (heard - busy)
        busy, bursts = max(busy - false_alarms, 0), max(bursts - false_alarms, 0)
        rate = every_rate = (bursts + PRIOR_BURSTS) / max(heard - busy, 1)
        if self.tracker:
            slot = at_ms / slot_ms - self.tracker_origin_slot
            rate = min(self.tracker.unplaced_rate(channel, slot), every_rate)
        busy_share = busy / heard * rate / every_rate
        return float(1 - (1 - busy_share) * math.exp(-rate * length_ms / slot_ms))


def meeting(turns: Turns, starts_ms: Floats, length_ms: float, doubt_ms: float) -> Floats:
    """`(turns, starts)`: the chance that each turn overlaps an exchange that is `doubt_ms` (σ) out.

    Real senders stray far more often than a normal law allows, so errors follow Student's t.
    """
    scale = (SPREAD_SCALE * np.hypot(turns.spread_slots, doubt_ms)).astype(np.float32)[:, None]
    after_ms = (starts_ms - turns.start_slot[:, None]).astype(np.float32)
    early = (after_ms + np.float32(length_ms)) / scale
    late = (after_ms - turns.length_slots[:, None].astype(np.float32)) / scale
    between = early / np.sqrt(2 + early * early) - late / np.sqrt(2 + late * late)
    return np.asarray(between * (turns.chance[:, None] / 2).astype(np.float32))
