"""Lays emitters' bursts on slots, and misreads them as a sensor would."""

from collections.abc import Sequence

import numpy as np

from lullwatch_models.occupancy import Cells, Flags, Ints, SensingErrors
from lullwatch_sim.emitters import Emitter, reacts
from lullwatch_sim.reactions import Reactions
from lullwatch_sim.tracks import tracks_of


class Traffic:
    """What is truly on the air."""

    def __init__(
        self,
        emitters: Sequence[Emitter],
        channels: int,
        slot_ms: float,
        seed: int,
        reacting: bool = True,
    ) -> None:
        """Without `reacting`, the emitters that react are left for the caller to play."""
        self._channels, self._emitters = channels, len(emitters)
        self._next_slot = 0
        tracks = tracks_of(emitters, channels, slot_ms, seed)
        self._tracks = [(number, track) for number, track in tracks if not reacts(emitters[number])]
        self._reactions = Reactions(emitters if reacting else (), channels, slot_ms, seed)
        # The bursts that run on from the last block: first slot, end slot, channel and emitter.
        self._running = np.empty((4, 0), dtype=np.int64)

    def read(self, slots: int) -> Flags:
        """The next `(slots, channels)`."""
        return self.read_layers(slots, [0] * self._emitters)[:, 0]

    def read_layers(self, slots: int, layer_of: Sequence[int]) -> Flags:
        """The next `(slots, layers, channels)`, with emitter `n` in layer `layer_of[n]`."""
        first, end = self._next_slot, self._next_slot + slots
        taken = [(number, track.take(end)) for number, track in self._tracks]
        new = [np.vstack([own, np.full(own.shape[1], number)]) for number, own in taken if own.size]
        bursts = np.concatenate([self._running, *new], axis=1)

        busy = np.zeros((slots, max(layer_of, default=0) + 1, self._channels), dtype=np.bool_)
        starts, ends = np.clip(bursts[:2] - first, 0, slots)
        lengths, layers = ends - starts, np.array(layer_of, dtype=np.int64)[bursts[3]]
        rows = np.arange(lengths.sum()) + np.repeat(starts - lengths.cumsum() + lengths, lengths)
        busy[rows, np.repeat(layers, lengths), np.repeat(bursts[2], lengths)] = True

        reactions = self._react(bursts[:, self._running.shape[1] :], busy, layer_of)
        bursts = np.concatenate([bursts, reactions], axis=1)
        self._running, self._next_slot = bursts[:, bursts[1] > end], end
        return busy

    def _react(self, bursts: Ints, busy: Flags, layer_of: Sequence[int]) -> Ints:
        """Adds to `busy` the bursts of those who react to these, and gives them."""
        reactions, first, added = self._reactions, self._next_slot, []
        answered = np.isin(bursts[2], reactions.answered_channels)
        for end_slot, channel in bursts[1:3, answered].T.tolist():
            reactions.note_packet(channel, end_slot)
        for burst in reactions.play(
            first + len(busy), lambda channel, slot: bool(busy[slot - first, :, channel].any())
        ):
            rows = slice(burst.first_slot - first, burst.end_slot - first)
            busy[rows, layer_of[burst.emitter], burst.channel] = True
            added.append((burst.first_slot, burst.end_slot, burst.channel, burst.emitter))
        return np.array(added, dtype=np.int64).reshape(-1, 4).T


def misread(truth: Flags, errors: SensingErrors, rng: np.random.Generator) -> Cells:
    """Flips each cell independently, at the rates in `errors`."""
    luck = rng.random(truth.shape, dtype=np.float32)
    return np.where(truth, luck >= errors.miss_rate, luck < errors.false_alarm_rate).astype(np.int8)
