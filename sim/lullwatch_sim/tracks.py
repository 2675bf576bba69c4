"""One emitter's own bursts, as slots, read forward in time."""

from collections.abc import Iterator, Sequence

import numpy as np

from lullwatch_models.occupancy import Ints
from lullwatch_sim.emitters import Emitter, Periodic, Renewal


class EmitterTrack:
    def __init__(
        self,
        emitter: Periodic | Renewal,
        channels: Sequence[int],
        slot_ms: float,
        rng: np.random.Generator,
    ) -> None:
        """Each burst takes one of `channels`."""
        self._bursts = emitter.bursts(rng)
        self._channels, self._slot_ms, self._rng = channels, slot_ms, rng
        self._on_ms = (emitter.start_s * 1000, emitter.stop_s * 1000)
        self._drawn_to_ms = -np.inf
        self._pending = np.empty((3, 0), dtype=np.int64)

    def take(self, end_slot: int) -> Ints:
        """`(3, bursts)`: the first slot, end slot and channel of the next ones before that slot."""
        while self._drawn_to_ms < min(end_slot * self._slot_ms, self._on_ms[1]):
            self._draw()
        due = self._pending[0] < end_slot
        taken, self._pending = self._pending[:, due], self._pending[:, ~due]
        return taken

    def _draw(self) -> None:
        starts_ms, ends_ms = next(self._bursts)
        self._drawn_to_ms = starts_ms.max(initial=self._drawn_to_ms)
        sent = (starts_ms >= self._on_ms[0]) & (starts_ms < self._on_ms[1])
        starts, ends = np.floor(np.stack([starts_ms, ends_ms])[:, sent] / self._slot_ms + 0.5)
        channels = np.full(len(starts), self._channels[0])
        if len(self._channels) > 1:
            channels = self._rng.choice(self._channels, len(starts))
        drawn = np.array([starts, np.maximum(ends, starts + 1), channels], dtype=np.int64)
        self._pending = np.concatenate([self._pending, drawn], axis=1)


def tracks_of(
    emitters: Sequence[Emitter], channels: int, slot_ms: float, seed: int
) -> Iterator[tuple[int, EmitterTrack]]:
    """Each with its emitter's number. One that hops has one, and any other one on each channel."""
    for number, emitter in enumerate(emitters):
        if isinstance(emitter, Periodic | Renewal):
            used = emitter.channels(channels)
            for own in [used] if emitter.hops else [[channel] for channel in used]:
                rng = np.random.default_rng([seed, number + 1, own[0]])
                yield number, EmitterTrack(emitter, own, slot_ms, rng)
