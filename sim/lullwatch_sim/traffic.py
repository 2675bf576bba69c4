"""Lays emitters' bursts on slots, and misreads them as a sensor would."""

from collections.abc import Sequence

import numpy as np

from lullwatch_models.occupancy import Cells, Flags, SensingErrors
from lullwatch_sim.emitters import Emitter


class _Track:
    """One emitter on one channel, read forward in time."""

    def __init__(self, emitter: Emitter, slot_ms: float, rng: np.random.Generator) -> None:
        self._bursts = emitter.bursts(rng)
        self._slot_ms = slot_ms
        self._on_ms = (emitter.start_s * 1000, emitter.stop_s * 1000)
        self._drawn_to_ms = -np.inf
        self._pending = np.empty((2, 0), dtype=np.int64)

    def paint(self, busy: Flags, first_slot: int) -> None:
        """Marks this track's bursts in `busy`, which is `(slots,)` from `first_slot`."""
        end_slot = first_slot + len(busy)
        while self._drawn_to_ms < min(end_slot * self._slot_ms, self._on_ms[1]):
            self._draw()
        due = self._pending[:, self._pending[0] < end_slot]
        starts, ends = np.clip(due - first_slot, 0, len(busy))
        edges = np.bincount(starts, minlength=len(busy) + 1)
        edges -= np.bincount(ends, minlength=len(busy) + 1)
        busy |= np.cumsum(edges[:-1]) > 0
        self._pending = self._pending[:, self._pending[1] > end_slot]

    def _draw(self) -> None:
        starts_ms, ends_ms = next(self._bursts)
        self._drawn_to_ms = starts_ms.max(initial=self._drawn_to_ms)
        sent = (starts_ms >= self._on_ms[0]) & (starts_ms < self._on_ms[1])
        slots = np.floor(np.stack([starts_ms, ends_ms])[:, sent] / self._slot_ms + 0.5)
        slots[1] = np.maximum(slots[1], slots[0] + 1)
        self._pending = np.concatenate([self._pending, slots.astype(np.int64)], axis=1)


class Traffic:
    """What is truly on the air."""

    def __init__(
        self, emitters: Sequence[Emitter], channels: int, slot_ms: float, seed: int
    ) -> None:
        self._channels = channels
        self._emitters = len(emitters)
        self._next_slot = 0
        self._tracks = [
            (n, channel, _Track(emitter, slot_ms, np.random.default_rng([seed, n + 1, channel])))
            for n, emitter in enumerate(emitters)
            for channel in (range(channels) if emitter.channel is None else [emitter.channel])
        ]

    def read(self, slots: int) -> Flags:
        """The next `(slots, channels)`."""
        return self.read_layers(slots, [0] * self._emitters)[:, 0]

    def read_layers(self, slots: int, layer_of: Sequence[int]) -> Flags:
        """The next `(slots, layers, channels)`, with emitter `n` in layer `layer_of[n]`."""
        busy = np.zeros((self._channels, max(layer_of, default=0) + 1, slots), dtype=np.bool_)
        for emitter, channel, track in self._tracks:
            track.paint(busy[channel, layer_of[emitter]], self._next_slot)
        self._next_slot += slots
        return np.ascontiguousarray(busy.T)


def misread(truth: Flags, errors: SensingErrors, rng: np.random.Generator) -> Cells:
    """Flips each cell independently, at the rates in `errors`."""
    luck = rng.random(truth.shape, dtype=np.float32)
    return np.where(truth, luck >= errors.miss_rate, luck < errors.false_alarm_rate).astype(np.int8)
