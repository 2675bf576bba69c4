"""NN-AMS in closed form: prediction errors (6)-(8), throughput (9)-(20), collisions (21)-(24)."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple, Self

import numpy as np

from lullwatch_models.horizon import MAX_FRAME_SLOTS
from lullwatch_models.occupancy import Flags, Floats
from lullwatch_sim.papers.radio import Radio, Sensing


class Kind(NamedTuple):
    """What the primary user does in a frame. Each kind in TR and in TS is one of the cases."""

    starts_busy: bool
    changes: bool


KINDS: Final = (Kind(False, False), Kind(False, True), Kind(True, False), Kind(True, True))


@dataclass(frozen=True)
class Link:
    """The defaults are those of the paper's section IV."""

    frame_slots: int = 10
    mean_idle_slots: float = 100.0
    """λ0."""
    mean_busy_slots: float = 100.0
    """λ1."""
    radio: Radio = field(default_factory=Radio)
    sensing: Sensing = field(default_factory=Sensing)

    def __post_init__(self) -> None:
        if self.frame_slots < 2 or not min(self.mean_idle_slots, self.mean_busy_slots) > 0:
            raise ValueError("a link needs a frame of 2 slots or more, and mean times above 0")

    def mean_slots(self, busy: bool) -> float:
        return self.mean_busy_slots if busy else self.mean_idle_slots

    def chance(self, kind: Kind) -> float:
        mean = self.mean_slots(kind.starts_busy)
        stays = math.exp(-(self.frame_slots - 1) / mean)
        share = mean / (self.mean_idle_slots + self.mean_busy_slots)
        return share * (1 - stays if kind.changes else stays)


class Prediction(NamedTuple):
    """How often the predictor says "busy" before a frame of each of `KINDS`."""

    stays_idle: float
    turns_busy: float
    stays_busy: float
    turns_idle: float

    @classmethod
    def pooled(cls, ppf: float, ppd: float) -> Self:
        """As the paper has it: one Ppd for all three kinds of frame that hold a busy slot."""
        return cls(ppf, ppd, ppd, ppd)

    @classmethod
    def last_slot(cls, link: Link) -> Self:
        """Repeating the last slot. On exponential traffic, with M ≪ λ0, nothing errs less."""
        was_busy = 1 - math.exp(-1 / link.mean_idle_slots)
        still_busy = math.exp(-1 / link.mean_busy_slots)
        return cls(was_busy, was_busy, still_busy, still_busy)


ALWAYS_TR: Final = Prediction.pooled(0, 0)
ALWAYS_TS: Final = Prediction.pooled(1, 1)


class Errors(NamedTuple):
    ppf: float
    ppd: float
    pe: float

    @classmethod
    def counted(cls, said_busy: Flags, hit: Flags) -> Self:
        """(6), (7) and (8), over test sets."""
        rows = said_busy[~hit], said_busy[hit], said_busy != hit
        return cls(*(float(one.mean()) for one in rows))

    @classmethod
    def expected(cls, link: Link, prediction: Prediction) -> Self:
        clear, *hit = map(link.chance, KINDS)
        ppf, ppd = prediction.stays_idle, float(np.average(prediction[1:], weights=hit))
        return cls(ppf, ppd, clear * ppf + (1 - clear) * (1 - ppd))


class Performance(NamedTuple):
    """Throughputs are in bit/s/Hz."""

    throughput: float
    """(20), which also counts what is sent over the primary user."""
    clear_throughput: float
    """R12: of frames that are idle throughout, C1 and C2."""
    harmless_throughput: float
    """Rnc: R12, and the idle slots of the other TS frames."""
    collision: float
    """(24): the share of frames in which anything is sent over the primary user."""
    overlap: float
    """The share of slots in which that happens."""


class Case(NamedTuple):
    chance: float
    performance: Performance


def cases(
    link: Link, prediction: Prediction, *, as_printed: bool = False, slotted: bool = False
) -> list[Case]:
    """C1 to C8.

    `as_printed` takes (21)-(23) literally: a TS frame collides only if every busy slot is missed.
    `slotted` averages over the slot in which the state changes, where (19) rounds its mean.
    """
    found = []
    for kind, said_busy in zip(KINDS, prediction, strict=True):
        first_alarm = link.sensing.pd if kind.starts_busy else link.sensing.pf
        tr_chance = (1 - said_busy) * (1 - first_alarm)  # (10), (12), (14), (18)
        for tr, chance in ((True, tr_chance), (False, 1 - tr_chance)):
            busy_slots, weights = _busy_slots(link, kind, tr, slotted)
            measures = _measures(link, kind, tr, busy_slots, as_printed)
            means = np.average(measures, axis=1, weights=weights)
            found.append(Case(link.chance(kind) * chance, Performance(*means.tolist())))
    return found


def performance(
    link: Link, prediction: Prediction, *, as_printed: bool = False, slotted: bool = False
) -> Performance:
    """(9): the eight cases, weighted by their chances."""
    chances, each = zip(
        *cases(link, prediction, as_printed=as_printed, slotted=slotted), strict=True
    )
    return Performance(*np.dot(chances, each).tolist())


def best_frame_slots(link: Link, predictor: Callable[[Link], Prediction]) -> int:
    """M*: the frame length with the highest R12."""
    links = (replace(link, frame_slots=slots) for slots in range(2, MAX_FRAME_SLOTS + 1))
    return max(links, key=lambda one: performance(one, predictor(one)).clear_throughput).frame_slots


def _busy_slots(link: Link, kind: Kind, tr: bool, slotted: bool) -> tuple[Floats, Floats]:
    """How many of the M - 1 data slots may be busy, and the weight of each such number."""
    data_slots, mean = link.frame_slots - 1, link.mean_slots(kind.starts_busy)
    if not kind.changes:
        before = np.array([float(data_slots)])
    elif slotted:
        before = np.arange(data_slots, dtype=np.float64)
    else:
        before = np.array([mean + data_slots * (1 + 1 / math.expm1(-data_slots / mean))])  # (17)
        if not tr:  # (19), (23): the slot of the change counts as busy.
            before = np.ceil(before) if kind.starts_busy else np.floor(before)
    weights = np.exp((before[0] - before) / mean)  # (16)
    return before if kind.starts_busy else data_slots - before, weights


def _measures(link: Link, kind: Kind, tr: bool, busy: Floats, as_printed: bool) -> Floats:
    """`(len(Performance), len(busy))`. The binomial sums of (13) and (19) are written as means."""
    sensing, slots = link.sensing, link.frame_slots
    used, overlap = (slots - 1 - busy) / slots, busy / slots
    collision = (busy > 0).astype(np.float64)
    if not tr:
        used, overlap = used * (1 - sensing.pf_si), overlap * (1 - sensing.pd_si)
        collision *= (1 - sensing.pd_si) ** busy if as_printed else 1 - sensing.pd_si**busy
    idle_part = used * link.radio.rate(tr=tr, busy=False)
    total = idle_part + overlap * link.radio.rate(tr=tr, busy=True)
    harmless = idle_part * (1 - collision) if tr else idle_part
    return np.array([total, total * (kind == KINDS[0]), harmless, collision, overlap])
