"""Keeps enough of each channel's bursts to search them for periods, however long the source."""

from itertools import pairwise

import numpy as np

from lullwatch_host.survey.periods import Beat, Bursts, find_beats
from lullwatch_host.survey.runs import Runs

WINDOW_BURSTS = 4096  # Plenty for any period among them, and searched in a tenth of a second.
MAX_BURSTS = 2**19  # Of all channels together: 12 MB.


class Rhythm:
    """Searches the latest bursts of at least `least_slots`: when their number has doubled, and at
    the end. Short bursts would crowd a slow sensor's out of the window, and drown its beat."""

    def __init__(self, beats: list[list[Beat]], least_slots: int) -> None:
        """What it finds goes into `beats`, which has a list per channel."""
        self._beats = beats
        self._least_slots = least_slots
        self._window = min(WINDOW_BURSTS, MAX_BURSTS // len(beats))
        self._kept = [np.empty((3, 0), np.int64)] * len(beats)
        self._seen = [0] * len(beats)
        self._searched_at = [0] * len(beats)

    def add(self, runs: Runs) -> None:
        runs = runs[runs.busy & runs.start_seen & (runs.slots >= self._least_slots)]
        columns = np.array([runs.start, runs.end, runs.heard_before])
        channels, firsts = np.unique(runs.channel, return_index=True)
        for channel, (first, end) in zip(channels, pairwise([*firsts, None]), strict=True):
            new = columns[:, first:end]
            kept = np.concatenate([self._kept[channel], new], axis=1)
            self._kept[channel] = kept[:, -self._window :].copy()
            self._seen[channel] += new.shape[1]
            if self._seen[channel] >= max(2 * self._searched_at[channel], self._window):
                self._search(channel)

    def finish(self) -> None:
        for channel, seen in enumerate(self._seen):
            if seen > self._searched_at[channel]:
                self._search(channel)

    def _search(self, channel: int) -> None:
        self._beats[channel] = find_beats(Bursts(*self._kept[channel]), self._beats[channel])
        self._searched_at[channel] = self._seen[channel]
