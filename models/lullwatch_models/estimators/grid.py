"""Finds the grid on which a TDMA system starts every burst, and the frame over which it repeats.

A *line* is a time at which a burst may start. Lines are numbered, and all times are in slots.
"""

import math
from collections import deque
from collections.abc import Iterable
from enum import Enum, auto

import numpy as np

from lullwatch_models.occupancy import Floats, Ints

LEAST_SPACING_SLOTS = 4
MOST_SPACING_SLOTS = 1024
SEARCH_STARTS = 96
LEAST_STARTS = 16
PAIR_SLOTS = 4096
"""Starts further apart than this are not compared, so that a drifting clock does no harm."""
SPECTRUM_SIZE = 4 * PAIR_SLOTS
MOST_PAUSE_SLOTS = 32_768
"""Between two searches. The pause doubles up to this while they find nothing."""
LEAST_SHARE = 0.4
"""Of the starts, those that must fall on the grid, over and above luck."""
MOST_JITTER = 0.08
"""Of the spacing. A grid that is looser could be fitted to any starts."""
MEMORY_STARTS = 32
WANDER = 2e-6
"""The variance that a grid's phase gains in one slot."""

KEPT_LINES = 16_384
"""Seven of AIS's frames of 2,250."""
USE_LINES = 1024
"""The share of lines that are used is taken over this many."""
FRAME_PAUSE_SLOTS = 4096
FRAME_EVIDENCE = 13.0
"""A log-likelihood ratio, which chance reaches in about one search in a hundred."""
FRAME_WEIGHTS = (1.0, 0.4, 0.2)
"""A first guess at what a line's use says about the same line, one, two and three frames on."""
FRAME_PRIOR_LINES = 8


class Start(Enum):
    """What is known of the slot in which a burst was first heard."""

    STRAY = auto()
    FORESEEN = auto()  # By a periodic sender, whose own grid would say nothing new.
    HIDDEN = auto()  # It began earlier, in slots that went unheard.
    AFTER_A_HOLE = auto()  # It may be the rest of the burst before.


class SlotGrid:
    """A Kalman filter on the time of the latest line and on the spacing, and the lines' use."""

    def __init__(self, start: int, spacing: float) -> None:
        self.share = 0.0
        """Of the recent starts, those that fell on a line, over and above luck."""
        self._line, self._time, self._spacing = 0, float(start), spacing
        self._jitter = 1 / 12 + (spacing / 16) ** 2  # The variance of a start about its line.
        self._errors = self._jitter, 0.0, (spacing**2 / SPECTRUM_SIZE) ** 2
        self._starts = 0
        self._used = np.zeros(KEPT_LINES, np.bool_)  # A ring, up to `_line`.
        self._frame_lines, self._frame_due = 0, 0
        self._first_frame = 1  # The nearest frame back that is known by the time it is needed.
        self._chances: Floats = np.zeros(0)  # By which of the frames before had the line in use.

    def is_lost(self, now: int) -> bool:
        blurred = self._errors_at(self._lines_to(now))[0] > (self._spacing / 8) ** 2
        is_loose = self._jitter > (MOST_JITTER * self._spacing) ** 2 + 1 / 8
        return blurred or (self._starts >= LEAST_STARTS and (is_loose or self.share < LEAST_SHARE))

    def hear(self, start: int, kind: Start) -> None:
        if kind is Start.HIDDEN:
            self._move(math.floor((start + 0.5 - self._time) / self._spacing))
            self._used[self._line % KEPT_LINES] = True
            return
        self._move(self._lines_to(start))
        phase, both, spacing = self._errors
        error, variance = start - self._time, phase + self._jitter
        gate = min(3 * math.sqrt(variance) + 0.2, self._spacing / 4)
        on_line, luck = abs(error) <= gate, (2 * gate + 1) / self._spacing
        if kind is Start.AFTER_A_HOLE:
            self._used[self._line % KEPT_LINES] |= on_line
            return
        self._starts += 1
        weight = 1 / min(self._starts, MEMORY_STARTS)
        self.share += weight * ((on_line - luck) / (1 - luck) - self.share)
        if on_line:
            self._used[self._line % KEPT_LINES] = True
            self._time += phase / variance * error
            self._spacing += both / variance * error
            kept = self._jitter / variance
            self._errors = phase * kept, both * kept, spacing - both**2 / variance
            self._jitter += min(weight, 0.2) * (max(error**2 * kept, 1 / 12) - self._jitter)

    def onsets(self, now: int, first: int, slots: int) -> Floats:
        """The chance that a burst begins in each of the slots from `first`."""
        self._move(math.floor((now - self._time) / self._spacing) - 1)
        if now >= self._frame_due:
            self._frame_due = now + FRAME_PAUSE_SLOTS
            self._find_frame(self._lines_to(first + slots) + 2)
        steps = np.arange(self._lines_to(first) - 1, self._lines_to(first + slots) + 2)
        times = self._time + steps * self._spacing - first
        spread = math.sqrt(self._errors_at(int(steps[-1]))[0] + self._jitter + 0.04)
        reach = math.ceil(2.5 * spread)
        places = np.rint(times).astype(np.intp)[:, None] + np.arange(-reach, reach + 1)
        weights = np.exp(-0.5 * ((places - times[:, None]) / spread) ** 2)
        weights *= (self._chance_of(self._line + steps) / weights.sum(axis=1))[:, None]
        inside = (places >= 0) & (places < slots)
        return np.bincount(places[inside], weights[inside], slots).astype(np.float32)

    def _lines_to(self, time: int) -> int:
        return round((time - self._time) / self._spacing)

    def _errors_at(self, lines: int) -> tuple[float, float, float]:
        """The variance of a line's time, its covariance with the spacing, and the spacing's."""
        phase, both, spacing = self._errors
        phase += lines * (2 * both + lines * spacing) + abs(lines) * WANDER * self._spacing
        return phase, both + lines * spacing, spacing

    def _move(self, lines: int) -> None:
        if lines > 0:
            self._used.put(self._line + 1 + np.arange(min(lines, KEPT_LINES)), False, mode="wrap")
            self._errors = self._errors_at(lines)
            self._line, self._time = self._line + lines, self._time + lines * self._spacing

    def _history(self, lines: int) -> Floats:
        first = max(self._line + 1 - lines, 0)
        return self._used.take(np.arange(first, self._line + 1), mode="wrap").astype(np.float32)

    def _chance_of(self, lines: Ints) -> Floats:
        if self._frame_lines:
            return self._chances[self._patterns(lines)]
        return np.full(len(lines), self._history(USE_LINES).mean())

    def _patterns(self, lines: Ints) -> Ints:
        """For each line, a bit for each of the frames before: whether it was used in that one."""
        frames = np.arange(len(FRAME_WEIGHTS))
        before = lines[:, None] - (self._first_frame + frames) * self._frame_lines
        is_kept = (before >= 0) & (before > self._line - KEPT_LINES)
        patterns: Ints = (self._used.take(before, mode="wrap") & is_kept) @ (1 << frames)
        return patterns

    def _find_frame(self, lines_ahead: int) -> None:
        """The frame is the shortest lag at which lines are used again far more than by chance."""
        used = self._history(KEPT_LINES)
        size, use = 2 << len(used).bit_length(), float(used.mean())
        again = np.fft.irfft(np.abs(np.fft.rfft(used, size)) ** 2)[1 : len(used)]
        tries = used.cumsum()[-2::-1]
        expected = tries * use + 0.1
        again = np.maximum(again, expected)
        evidence = again * np.log(again / expected) - again + expected
        self._frame_lines = 0
        if evidence.max(initial=0) < FRAME_EVIDENCE:
            return
        self._frame_lines = 1 + int(np.argmax(evidence >= 0.8 * evidence.max()))
        self._first_frame = -(-lines_ahead // self._frame_lines)

        repeated = again[self._frame_lines - 1] / (tries[self._frame_lines - 1] + 1)
        bits = np.arange(2 ** len(FRAME_WEIGHTS))[:, None] >> np.arange(len(FRAME_WEIGHTS)) & 1
        guess = np.minimum((1 - repeated) * use + repeated * (bits @ FRAME_WEIGHTS), 0.9)
        later = used[self._first_frame * self._frame_lines :]
        patterns = self._patterns(np.arange(self._line + 1 - len(later), self._line + 1))
        hits, lines = (np.bincount(patterns, counted, len(bits)) for counted in (later, None))
        self._chances = (hits + FRAME_PRIOR_LINES * guess) / (lines + FRAME_PRIOR_LINES)


class GridFinder:
    """Looks for one channel's grid, and follows it while it holds."""

    def __init__(self) -> None:
        self.grid: SlotGrid | None = None
        self._starts: deque[int] = deque(maxlen=SEARCH_STARTS)
        self._fresh = self._due = 0
        self._pause_slots = MOST_PAUSE_SLOTS // 32

    def hear(self, starts: Iterable[tuple[int, Start]], now: int) -> None:
        for start, kind in starts:
            if self.grid:
                self.grid.hear(start, kind)
            elif kind is Start.STRAY:
                self._starts.append(start)
                self._fresh += 1
        if not self.grid and self._fresh >= LEAST_STARTS and now >= self._due:
            self._fresh, self._due = 0, now + self._pause_slots
            self._pause_slots = min(2 * self._pause_slots, MOST_PAUSE_SLOTS)
            self._search()
        if self.grid and self.grid.is_lost(now):
            self.grid = None

    def _search(self) -> None:
        if spacing := _spacing(np.array(self._starts)):
            first, *others = self._starts
            self.grid = SlotGrid(first, spacing)
            for start in others:
                self.grid.hear(start, Start.STRAY)


def _spacing(starts: Ints) -> float | None:
    """That of the lowest strong line in the spectrum of the starts."""
    lags = (starts[:, None] - starts).ravel()
    lags = lags[(lags > 0) & (lags < PAIR_SLOTS)]
    if len(lags) < LEAST_STARTS:
        return None
    coherence = np.fft.rfft(np.bincount(lags), SPECTRUM_SIZE).real / len(lags)
    bins = np.arange(SPECTRUM_SIZE // MOST_SPACING_SLOTS, SPECTRUM_SIZE // LEAST_SPACING_SLOTS + 1)
    # Clusters of bursts are as coherent at half the frequency, and a grid is not.
    strength = coherence[bins] - np.maximum(coherence[bins // 2], 0)
    if strength.max() < max(LEAST_SHARE**2, 3.5 / math.sqrt(len(lags))):
        return None
    lowest = int(np.argmax(strength >= 0.7 * strength.max()))
    return SPECTRUM_SIZE / float(bins[lowest + np.argmax(strength[lowest : lowest + 4])])
