"""NN-AMS slot by slot: Algorithm 1 on many independent links at once."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lullwatch_models.occupancy import Flags, Floats, Ints
from lullwatch_models.recipes.paper import HISTORY_SLOTS, bipolar
from lullwatch_sim.durations import Exponential
from lullwatch_sim.emitters import Renewal
from lullwatch_sim.papers.nn_ams import KINDS, Link, Performance, Prediction
from lullwatch_sim.traffic import Traffic, misread

SETTLING_CYCLES = 3
"""Every link starts idle. After this many mean cycles, that is forgotten."""


def exponential_traffic(link: Link, slots: int, links: int, seed: int) -> Flags:
    """`(slots, links)` of the paper's primary user."""
    idle, busy = link.mean_idle_slots, link.mean_busy_slots
    traffic = Traffic([Renewal(Exponential(idle), Exponential(busy))], links, 1.0, seed)
    traffic.read(round(SETTLING_CYCLES * (idle + busy)))
    return traffic.read(slots)


@dataclass(frozen=True)
class Played:
    """Frames that have been played out."""

    link: Link
    busy: Flags
    """`(frames, M, links)`: the truth."""
    alarms: Flags
    """`(frames, M, links)`: what the detector said, or would have said had it listened."""
    wants_tr: Flags
    """`(frames, links)`: y3 = -1."""

    def always(self, *, tr: bool) -> Self:
        return replace(self, wants_tr=np.full_like(self.wants_tr, tr))

    def split(self, parts: int) -> list[Self]:
        """Into equal groups of links."""
        groups = (np.split(one, parts, axis=-1) for one in (self.busy, self.alarms, self.wants_tr))
        return [type(self)(self.link, *arrays) for arrays in zip(*groups, strict=True)]

    @property
    def tr(self) -> Flags:
        return self.wants_tr & ~self.alarms[:, 0]

    @property
    def kinds(self) -> Ints:
        """`(frames, links)`: places in `KINDS`."""
        changes = (self.busy != self.busy[:, :1]).any(axis=1)
        kinds: Ints = 2 * self.busy[:, 0] + changes
        return kinds

    def case_shares(self) -> Floats:
        """`(8, links)`: the share of frames in each of C1 to C8."""
        numbers = 2 * self.kinds + ~self.tr
        return np.array([(numbers == number).mean(axis=0) for number in range(2 * len(KINDS))])

    def prediction(self) -> Prediction:
        """A kind of frame that never came counts as never flagged."""
        kinds = self.kinds.ravel()
        flagged = np.bincount(kinds, ~self.wants_tr.ravel(), len(KINDS))
        return Prediction(*(flagged / np.bincount(kinds, minlength=len(KINDS)).clip(1)).tolist())

    def performance(self, *, causal: bool = False) -> tuple[Performance, Performance]:
        """The mean over links, and its standard error.

        In the paper, TS holds back in the very slot that it reads as busy. With `causal` it acts
        on the slot before, as a radio must.
        """
        tr, busy, radio = self.tr, self.busy[:, 1:], self.link.radio
        sent = tr[:, None] | ~(self.alarms[:, :-1] if causal else self.alarms[:, 1:])
        used, overlap = ((sent & state).sum(1) / self.link.frame_slots for state in (~busy, busy))
        idle_rate, busy_rate = (
            np.where(tr, radio.rate(tr=True, busy=state), radio.rate(tr=False, busy=state))
            for state in (False, True)
        )
        total, collided = used * idle_rate + overlap * busy_rate, overlap > 0
        harmless = used * idle_rate * ~(tr & collided)
        measures = total, total * (self.kinds == 0), harmless, collided, overlap
        by_link = np.array([one.mean(axis=0) for one in measures])
        errors = by_link.std(axis=1, ddof=1) / np.sqrt(by_link.shape[1])
        return Performance(*by_link.mean(axis=1).tolist()), Performance(*errors.tolist())


def play(
    link: Link,
    truth: Flags,
    net: Callable[[Floats], Floats],
    rng: np.random.Generator,
    history_slots: int = HISTORY_SLOTS,
) -> Played:
    """Algorithm 1 over `(slots, links)`. `net` maps `(links, N)` of ±1 to y3, `(links, 1)`."""
    slots, links, sensing = link.frame_slots, truth.shape[1], link.sensing
    frames = (len(truth) - history_slots) // slots
    busy = truth[history_slots : history_slots + frames * slots].reshape(frames, slots, links)
    alarms = misread(busy, sensing.sending, rng).astype(np.bool_)
    alarms[:, 0] = misread(busy[:, 0], sensing.listening, rng)

    history = bipolar(misread(truth[:history_slots], sensing.listening, rng) > 0)  # Step 1
    wants_tr = np.empty((frames, links), dtype=np.bool_)
    for frame, readings in enumerate(alarms):
        wants_tr[frame] = net(history.T)[:, 0] < 0  # Step 2, by (5)
        tr = wants_tr[frame] & ~readings[0]  # Step 3
        history = np.concatenate([history, bipolar(readings & ~tr)])[-history_slots:]  # Step 4
    return Played(link, busy, alarms, wants_tr)
