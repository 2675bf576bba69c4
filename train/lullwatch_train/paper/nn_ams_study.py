"""The experiments of NN-AMS's section IV, and those that test its closed form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from itertools import product
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from lullwatch_models.occupancy import Flags, Floats
from lullwatch_models.recipes.paper import HISTORY_SLOTS, bipolar
from lullwatch_sim.papers import nn_ams
from lullwatch_sim.papers.nn_ams import ALWAYS_TR, ALWAYS_TS, Errors, Link, Prediction
from lullwatch_sim.papers.nn_ams_slots import Played, exponential_traffic, play
from lullwatch_sim.papers.radio import EnergyDetector, Radio, Sensing
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.traffic import Traffic, misread
from lullwatch_train.mlp import Mlp
from lullwatch_train.paper.effort import Effort
from lullwatch_train.paper.nets import TRAINING_SETS, fit_nn_ams
from lullwatch_train.progress import Progress

PAPER: Final = Link()
TEST_SETS: Final = 30_000
MEAN_SLOTS: Final = (100.0, 200.0)
"""λ0 = λ1: the paper's, and a slower one."""
CHIS: Final = (0.1, 0.01)
LINK_SLOTS: Final = 20_000
SENSINGS: Final = {
    "perfect": Sensing(),
    "errors, no self-interference": Sensing(pf=0.05, pd=0.9, pf_si=0.05, pd_si=0.9),
    "errors and self-interference": Sensing(pf=0.05, pd=0.9, pf_si=0.1, pd_si=0.85),
}
DETECTORS: Final = (
    EnergyDetector(Radio(primary_snr_db=-10, chi=0.0), threshold=1.05, samples=2400),
    EnergyDetector(Radio(primary_snr_db=-10, chi=0.1), threshold=1.15, samples=2400),
)
"""At the paper's own SNR no slot is ever misread, which would test nothing."""

MakeTraffic: TypeAlias = Callable[[int, int, int], Flags]
"""From slots, links and a seed."""


class Method(StrEnum):
    PAPER = "paper's closed form"
    PRINTED = "closed form, (21)-(23) as printed"
    PER_CASE = "closed form per case"
    SIMULATED = "slot by slot"
    CAUSAL = "slot by slot, causal TS"


class ErrorRow(NamedTuple):
    mean_slots: float
    frame_slots: int
    ppf: float
    ppd: float
    pe: float
    last_slot_pe: float


class SchemeRow(NamedTuple):
    sensing: str
    chi: float
    frame_slots: int
    scheme: str
    method: Method
    throughput: float
    clear_throughput: float
    harmless_throughput: float
    collision: float
    overlap: float
    clear_throughput_error: float | None = None
    collision_error: float | None = None


class KindRow(NamedTuple):
    traffic: str
    net: int
    kind: str
    share: float
    flagged: float


class DetectorRow(NamedTuple):
    chi: float
    threshold: float
    busy: bool
    closed_form: float
    on_iq: float
    standard_error: float


@dataclass(frozen=True)
class NnAmsResults:
    errors: list[ErrorRow]
    schemes: list[SchemeRow]
    kinds: list[KindRow]
    detectors: list[DetectorRow]


@dataclass(frozen=True)
class Trial:
    """Nets fitted to one kind of traffic."""

    link: Link
    traffic: MakeTraffic
    nets: Sequence[Mlp]
    errors: Errors

    def play(self, sensing: Sensing, links: int, rng: np.random.Generator) -> Played:
        """Each net drives `links` links of its own."""

        def committee(histories: Floats) -> Floats:
            shares = zip(self.nets, np.split(histories, len(self.nets)), strict=True)
            return np.concatenate([net(share) for net, share in shares])

        truth = self.traffic(LINK_SLOTS, links * len(self.nets), _seed(rng))
        return play(replace(self.link, sensing=sensing), truth, committee, rng)


def study_nn_ams(effort: Effort, seed: int, progress: Progress) -> NnAmsResults:
    points = list(product(MEAN_SLOTS, effort.frame_lengths))
    advance = progress("NN-AMS", len(points) + 1)
    results = NnAmsResults([], [], [], [])
    for mean_slots, frame_slots in points:
        # A point's result must not depend on which other points are run.
        rng = np.random.default_rng([seed, int(mean_slots), frame_slots])
        link = Link(frame_slots, mean_slots, mean_slots)
        trial = run_trial(link, partial(exponential_traffic, link), effort.trainings, rng)
        least = Errors.expected(link, Prediction.last_slot(link)).pe
        results.errors.append(ErrorRow(mean_slots, frame_slots, *trial.errors, least))
        if mean_slots == PAPER.mean_idle_slots:
            for sensing in SENSINGS if link == PAPER else ["perfect"]:
                played = trial.play(SENSINGS[sensing], effort.links, rng)
                results.schemes.extend(_scheme_rows(sensing, played, trial.errors))
                if played.link == PAPER:
                    results.kinds.extend(_kind_rows("memoryless", played, effort.trainings))
        advance(1)

    rng = np.random.default_rng(seed)
    results.kinds.extend(_kind_rows("tdma", _periodic(effort, rng), effort.periodic_trainings))
    results.detectors.extend(_detector_rows(effort.iq_slots, rng))
    advance(1)
    return results


def run_trial(link: Link, traffic: MakeTraffic, trainings: int, rng: np.random.Generator) -> Trial:
    nets = [fit_nn_ams(*_sets(link, traffic, TRAINING_SETS, rng), rng) for _ in range(trainings)]
    histories, hit = _sets(link, traffic, TEST_SETS, rng)
    said_busy = np.concatenate([net(histories)[:, 0] >= 0 for net in nets])  # (5)
    return Trial(link, traffic, nets, Errors.counted(said_busy, np.tile(hit, trainings)))


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _periodic(effort: Effort, rng: np.random.Generator) -> Played:
    """`sim:tdma`, with its sensing errors."""
    scenario = load_scenario("tdma")
    pf, pd = scenario.false_alarm_rate, 1 - scenario.miss_rate
    link = replace(PAPER, sensing=Sensing(pf, pd, pf, pd))

    def traffic(slots: int, links: int, seed: int) -> Flags:
        return Traffic(scenario.emitters, links, scenario.slot_ms, seed).read(slots)

    trial = run_trial(link, traffic, effort.periodic_trainings, rng)
    return trial.play(link.sensing, effort.links, rng)


def _sets(
    link: Link, traffic: MakeTraffic, count: int, rng: np.random.Generator
) -> tuple[Floats, Flags]:
    """Section II-B2: stretches of N + M slots, at random from a sequence so long that few meet."""
    length = HISTORY_SLOTS + link.frame_slots
    truth = traffic(LINK_SLOTS, -(-2 * count * length // LINK_SLOTS), _seed(rng))
    firsts = rng.integers(LINK_SLOTS - length, size=(count, 1))
    stretches = truth[firsts + np.arange(length), rng.integers(truth.shape[1], size=(count, 1))]
    hit: Flags = np.logical_or.reduce(stretches[:, HISTORY_SLOTS:], axis=1)
    return bipolar(misread(stretches[:, :HISTORY_SLOTS], link.sensing.listening, rng) > 0), hit


def _scheme_rows(sensing: str, played: Played, errors: Errors) -> Iterator[SchemeRow]:
    schemes = (
        ("NN-AMS", played, Prediction.pooled(errors.ppf, errors.ppd), played.prediction()),
        ("always TR", played.always(tr=True), ALWAYS_TR, ALWAYS_TR),
        ("always TS", played.always(tr=False), ALWAYS_TS, ALWAYS_TS),
    )
    for chi, (scheme, frames, pooled, per_case) in product(CHIS, schemes):
        link = replace(played.link, radio=Radio(chi=chi))
        row = partial(SchemeRow, sensing, chi, link.frame_slots, scheme)
        yield row(Method.PAPER, *nn_ams.performance(link, pooled))
        yield row(Method.PRINTED, *nn_ams.performance(link, pooled, as_printed=True))
        yield row(Method.PER_CASE, *nn_ams.performance(link, per_case, slotted=True))
        for method in (Method.SIMULATED, Method.CAUSAL):
            mean, error = replace(frames, link=link).performance(causal=method == Method.CAUSAL)
            yield row(method, *mean, error.clear_throughput, error.collision)


def _kind_rows(traffic: str, played: Played, nets: int) -> Iterator[KindRow]:
    for net, part in enumerate(played.split(nets), start=1):
        for number, (kind, flagged) in enumerate(part.prediction()._asdict().items()):
            share = float((part.kinds == number).mean())
            yield KindRow(traffic, net, kind.replace("_", " "), share, flagged)


def _detector_rows(slots: int, rng: np.random.Generator) -> Iterator[DetectorRow]:
    for detector, busy in product(DETECTORS, (False, True)):
        chance = detector.alarm_chance(busy=busy)
        on_iq = float((detector.energies(slots, rng, busy=busy) > detector.threshold).mean())
        error = (chance * (1 - chance) / slots) ** 0.5
        yield DetectorRow(detector.radio.chi, detector.threshold, busy, chance, on_iq, error)
