"""CSIT slot by slot: a secondary user that looks for an idle channel in every slot."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lullwatch_models.horizon import slots_until
from lullwatch_models.occupancy import Flags, Floats, Ints
from lullwatch_models.recipes.paper import bipolar
from lullwatch_sim.papers.csit import (
    GAP_MS,
    GAP_PERIOD_MS,
    SENSING_JOULES,
    TRIES,
    TRY_COST,
    Measures,
)


@dataclass(frozen=True)
class Guess:
    """What a user expects of each slot, from those before it. Both are `(slots, channels)`."""

    state: Floats
    idle_slots: Floats

    @classmethod
    def blind(cls, busy: Flags) -> Self:
        """CUsense: any channel may be idle, and none is preferred."""
        return cls(bipolar(np.zeros_like(busy)), np.zeros(busy.shape, dtype=np.float32))

    @classmethod
    def last_slot(cls, busy_before: Flags) -> Self:
        return cls(bipolar(busy_before), np.zeros(busy_before.shape, dtype=np.float32))

    @property
    def idle(self) -> Flags:
        """(12a)."""
        return self.state < 0

    def first(self, channels: int) -> Self:
        return type(self)(self.state[:, :channels], self.idle_slots[:, :channels])


@dataclass(frozen=True)
class Search:
    """How each slot's search went. All but `busy` are `(slots,)`."""

    busy: Flags
    channel: Ints
    tries: Ints
    """η in (21): how many it took to find `channel`, or 0 if the packet was lost."""
    sensed: Ints

    def measures(self) -> Measures:
        found = self.tries > 0
        return Measures(
            utilisation=float((self.tries == 1).sum() / (~self.busy).sum()),
            energy_joules=SENSING_JOULES * float(self.sensed.mean()),
            switches=self._switches() / len(found),
            packet_loss=float((~found).mean()),
            throughput=float((found * (1 - TRY_COST * self.tries)).mean()),
        )

    def gap_overlap(self) -> float:
        """If a slot is 1 ms: the share of data slots that are sent over the primary user.

        The user picks a channel in the last slot of each gap, and is deaf until the next one.
        """
        data = np.arange(1, GAP_PERIOD_MS - GAP_MS + 1)
        picks = np.arange(GAP_MS - 1, len(self.busy) - len(data), GAP_PERIOD_MS)
        picks = picks[self.tries[picks] > 0, None]
        return float(self.busy[picks + data, self.channel[picks]].mean())

    def _switches(self) -> int:
        """A user that has a channel keeps it until the primary user returns."""
        stays = slots_until(self.busy.T)[self.channel, np.arange(len(self.busy))]
        steps = np.where(self.tries > 0, stays, 0).tolist()
        slot = switches = 0
        while slot < len(steps):
            switches += steps[slot] > 0
            slot += max(steps[slot], 1)
        return switches


def search(
    busy: Flags, guess: Guess, rng: np.random.Generator, *, spare_tries: bool = False
) -> Search:
    """Senses the channels that are predicted idle, and tries the longest idle time first.

    With `spare_tries`, a user that runs out of those goes on to the likeliest of the rest.
    """
    keys = rng.random(busy.shape), guess.state, -guess.idle_slots * guess.idle, ~guess.idle
    order = np.lexsort(keys, axis=1)[:, :TRIES]
    usable = np.take_along_axis(~busy if spare_tries else ~busy & guess.idle, order, axis=1)
    place, found = usable.argmax(axis=1), usable.any(axis=1)
    sensed = guess.idle.sum(axis=1)
    if spare_tries:
        sensed = np.maximum(sensed, np.where(found, place + 1, order.shape[1]))
    return Search(busy, order[np.arange(len(busy)), place], (place + 1) * found, sensed)
