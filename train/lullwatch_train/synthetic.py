"""Random bands: all that the shipped bundle is trained on."""

from collections.abc import Callable
from itertools import pairwise

import msgspec
import numpy as np
from numpy.random import Generator

from lullwatch_models.bundle.manifest import Validity
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, SensingErrors
from lullwatch_sim.durations import Choice, Duration, Exponential, Gamma, Pareto, Uniform
from lullwatch_sim.emitters import Emitter, Periodic, Renewal, Reply
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.traffic import Traffic, misread

VALID_FOR = Validity(slot_ms=None, frame_slots=(2, 50), lead_slots=(0, 100))

SHAPES = ((32, 30_000), (24, 50_000), (10, 140_000))
"""Channels and slots. Short bands add variety; long ones show estimators that have settled."""
SLOW_SHAPE = (6, 600_000)
COARSE_SHAPE = (8, 200_000)
COARSE_SLOT_MS = 50
SLOW_EVERY = 5
"""One band in this many holds slow sensors: by turns in fine slots, and in an event log's."""
HOPPING_SHAPE = (8, 200_000)
HOPPING_EVERY = 10
"""One band in this many holds little but hoppers, by turns in the same two kinds of slot."""
HOPPING_SHARE = 0.2
ANSWERED_SHARE = 0.12
"""Of the other bands, those that have hoppers too, and of all channels, those with replies."""


def is_slow(number: int) -> bool:
    return number % SLOW_EVERY == SLOW_EVERY - 1 or _is_hopping(number)


def _is_hopping(number: int) -> bool:
    return number % HOPPING_EVERY == 2


def random_band(number: int, rng: Generator) -> tuple[Recording, Horizon]:
    """Its emitters count time in slots, whatever their length."""
    every = HOPPING_EVERY if _is_hopping(number) else SLOW_EVERY
    coarse = is_slow(number) and number // every % 2 == 1
    (channels, slots), draw = SHAPES[number % len(SHAPES)], _channel
    if _is_hopping(number):
        (channels, slots), draw = HOPPING_SHAPE, _quiet_channel
    elif is_slow(number):
        (channels, slots), draw = (COARSE_SHAPE, _crowd) if coarse else (SLOW_SHAPE, _slow_channel)
    emitters = [
        msgspec.structs.replace(emitter, channel=channel)
        for channel in range(channels)
        for emitter in _at_times_answered(rng, draw(rng, slots / 1000))
    ]
    if _is_hopping(number) or rng.random() < HOPPING_SHARE:
        emitters += _hoppers(rng, channels, slots)
    truth = Traffic(emitters, channels, slot_ms=1, seed=int(rng.integers(2**32))).read(slots)

    # Recordings are taken at their word, so many bands have no errors at all.
    errors = SensingErrors()
    if rng.random() < 0.6 and not coarse:
        errors = SensingErrors(_log_uniform(rng, 5e-5, 5e-3), rng.choice([0, 0.02, 0.05, 0.1]))
    # The default frame, the papers' lead of 0, and the default lead in long slots and in short ones
    # get more than their share.
    # So do the ends of the range, where a net has neighbours on one side only.
    any_frame = round(_log_uniform(rng, *VALID_FOR.frame_slots))
    frame_slots = rng.choice([10, *VALID_FOR.frame_slots, any_frame], p=[0.3, 0.08, 0.04, 0.58])
    leads = rng.integers((0, 1, 55, 0), (1, 15, 70, VALID_FOR.lead_slots[1] + 1))
    lead_slots = rng.choice(leads, p=[0.15, 0.2, 0.2, 0.45])

    band = Band(tuple(range(channels)), COARSE_SLOT_MS if coarse else 1, errors)
    status = np.zeros(slots, dtype=np.uint8)
    recording = Recording(band, misread(truth, errors, rng), status, truth.astype(np.int8))
    return recording, Horizon(int(frame_slots), int(lead_slots))


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _length(rng: Generator, gap: float) -> Duration:
    """Bursts that suit gaps of this size. Many real ones are a slot or two long."""
    mean = _log_uniform(rng, 1, 3) if rng.random() < 0.35 else _log_uniform(rng, 1, 1 + gap / 2.5)
    kind = rng.choice(3, p=[0.55, 0.3, 0.15])
    return (mean, Uniform(max(mean * 0.6, 1), mean * 1.4 + 1), Exponential(mean))[kind]


def _periodic(rng: Generator) -> Emitter:
    period = _log_uniform(rng, 12, 2500)
    slip = min(_log_uniform(rng, 0.2, 4), period / 8)
    jitter, wander = ((0, 0), (slip, 0), (0, slip / 2))[rng.integers(3)]
    skip = 0 if rng.random() < 0.5 else rng.uniform(0, 0.6)
    return Periodic(period, _length(rng, period), jitter, wander, skip)


def _cycling(rng: Generator) -> Emitter:
    """What one channel hears of a sender that takes its channels in a fixed order."""
    period, cycle = _log_uniform(rng, 4, 200), int(rng.integers(4, 40))
    here = rng.permutation(cycle) < rng.integers(1, 2 + cycle // 4)
    skip = rng.uniform(0, 0.6)
    return Periodic(period, _length(rng, period), skip=skip, pattern=tuple(here.tolist()))


def _slotted(rng: Generator) -> Emitter:
    """Many senders on one grid. They may keep their places in a frame."""
    spacing = _log_uniform(rng, 5, 200)
    length = max(spacing * rng.uniform(0.1, 1) - 1.5, 1)
    jitter = rng.choice([0, rng.uniform(0, min(spacing / 20, 2))])
    if rng.random() < 0.6:
        return Periodic(spacing, length, jitter, skip=1 - _log_uniform(rng, 0.02, 0.6))
    frame = round(_log_uniform(rng, 20, 1024))
    kept = rng.permutation(frame) <= frame * _log_uniform(rng, 0.02, 0.4)
    return Periodic(spacing, length, jitter, skip=rng.uniform(0, 0.6), pattern=tuple(kept.tolist()))


def _overlong(rng: Generator) -> Emitter:
    """A voice call, a stuck transmitter or a jammer."""
    return Renewal(Exponential(_log_uniform(rng, 5000, 60_000)), Pareto(0.7, 200, 10_000))


def _loosely_periodic(rng: Generator) -> Emitter:
    gap = _log_uniform(rng, 15, 1200)
    shape = _log_uniform(rng, 2, 3000)
    return Renewal(Gamma(shape, gap / shape), _length(rng, gap))


def _rates(rng: Generator) -> Emitter:
    gap = _log_uniform(rng, 15, 200)
    gaps = tuple(gap * rng.uniform(1, 3.5, rng.integers(2, 5)))
    idle = Choice(gaps, spread=int(rng.integers(4)), stay=rng.uniform(0.5, 0.98))
    return Renewal(idle, _length(rng, gap))


def _random(rng: Generator) -> Emitter:
    gap = _log_uniform(rng, 5, 8000)
    heavy = gap < 500 and rng.random() < 0.35
    return Renewal(Exponential(gap), Exponential(gap) if heavy else _length(rng, min(gap, 300)))


def _bursty(rng: Generator) -> Emitter:
    least = _log_uniform(rng, 1, 30)
    idle = Pareto(rng.uniform(0.5, 1.8), least, _log_uniform(rng, 200, 10_000))
    saturated = rng.random() < 0.4
    return Renewal(idle, Pareto(rng.uniform(0.7, 1.5), 1, 600) if saturated else _length(rng, 60))


_KINDS: dict[Callable[[Generator], Emitter], float] = {
    _periodic: 0.27,
    _cycling: 0.07,
    _slotted: 0.08,
    _loosely_periodic: 0.14,
    _rates: 0.07,
    _random: 0.19,
    _bursty: 0.15,
    _overlong: 0.03,
}


def _network(rng: Generator) -> list[Emitter]:
    """Nodes that share one schedule, and use their turn only when they have something to send."""
    period, length = round(_log_uniform(rng, 60, 1500)), _log_uniform(rng, 0.7, 4)
    nodes = rng.integers(1, 7)
    return [Periodic(period, length, skip=rng.uniform(0.05, 0.97)) for _ in range(nodes)]


def _channel(rng: Generator, duration_s: float) -> list[Emitter]:
    if rng.random() < 0.12:
        return [spell for node in _network(rng) for spell in _spells(rng, node, duration_s)]
    count = rng.choice(5, p=[0.03, 0.42, 0.28, 0.19, 0.08])
    kinds = rng.choice(len(_KINDS), count, p=list(_KINDS.values()))
    emitters = [list(_KINDS)[kind](rng) for kind in kinds]
    return [spell for emitter in emitters for spell in _spells(rng, emitter, duration_s)]


def _spells(rng: Generator, emitter: Emitter, duration_s: float) -> list[Emitter]:
    """The emitter throughout, or switched on and off."""
    if rng.random() < 0.7:
        return [emitter]
    switches_s = np.sort(rng.uniform(0, duration_s, round(_log_uniform(rng, 1, 24))))
    edges_s = [0, *switches_s, duration_s][rng.integers(2) :]
    return [
        msgspec.structs.replace(emitter, start_s=start_s, stop_s=stop_s)
        for start_s, stop_s in zip(edges_s[::2], edges_s[1::2], strict=False)
    ]


def _at_times_answered(rng: Generator, others: list[Emitter]) -> list[Emitter]:
    """May add a sender of random packets, and acknowledgements or repeats after a set delay."""
    if rng.random() >= ANSWERED_SHARE:
        return others
    delay, usual = _log_uniform(rng, 3, 1500), _log_uniform(rng, 1, 80)
    lengths: list[Duration] = [usual, Uniform(usual / 2, 1.5 * usual), _log_uniform(rng, 1, 20)]
    asker = Renewal(Exponential(_log_uniform(rng, delay / 2 + 60, 5000)), lengths[rng.integers(2)])
    replies = []
    for hop in range(1, 1 + rng.choice([1, 2, 3], p=[0.7, 0.2, 0.1])):
        slip = rng.choice([0, _log_uniform(rng, 0.5, 1 + delay / 4)])
        delays = Uniform(hop * delay - slip, hop * delay + slip) if slip else hop * delay
        chance = rng.choice([1, rng.uniform(0.3, 1)])
        replies.append(Reply(delays, lengths[rng.integers(3)], chance))
    return [asker, *replies, *(others if rng.random() < 0.3 else [])]


def _hoppers(rng: Generator, channels: int, slots: int) -> list[Emitter]:
    """Periodic senders that draw a channel for each burst. Those of one make share a period."""
    shortest = _log_uniform(rng, 100, slots / 15)
    count = round(_log_uniform(rng, 1, min(shortest / 40, 200)))
    longest = _log_uniform(rng, 1.5, 2 + 0.2 * shortest / count)
    favourite, favoured_share = shortest * rng.uniform(1, 2), rng.choice([0, 0.5, 0.9])
    most_slip, most_skipped = _log_uniform(rng, 0.1, 3), rng.choice([0, 0.1, 0.4])
    used = rng.permutation(channels)[: rng.choice([2, 3, 8], p=[0.15, 0.25, 0.6])]
    hoppers: list[Emitter] = []
    for _ in range(count):
        period = favourite if rng.random() < favoured_share else shortest * rng.uniform(1, 4)
        length = rng.uniform(max(longest / 2, 1), longest)
        jitter, skip = rng.uniform(0, most_slip), rng.uniform(0, most_skipped)
        device = Periodic(period, length, jitter, skip=skip, hops=tuple(used.tolist()))
        # One that restarts keeps its period, and loses its phase.
        restarts = min(rng.poisson(rng.choice([0, 0.02, 0.12]) * slots / period), 12)
        edges_s = [0, *np.sort(rng.uniform(0, slots / 1000, restarts)), slots / 1000]
        hoppers += [
            msgspec.structs.replace(device, start_s=start_s, stop_s=stop_s)
            for start_s, stop_s in pairwise(edges_s)
        ]
    return hoppers


def _quiet_channel(rng: Generator, duration_s: float) -> list[Emitter]:
    stray = Renewal(Exponential(_log_uniform(rng, 1000, 100_000)), _log_uniform(rng, 1, 40))
    return [stray, *(_channel(rng, duration_s) if rng.random() < 0.1 else [])]


def _slow_channel(rng: Generator, duration_s: float) -> list[Emitter]:
    """Sensors that report once in thousands of slots, at times under faster traffic."""
    most_skipped = 0.15 if rng.random() < 0.7 else 0.7
    most_slip, longest = _log_uniform(rng, 1, 20), _log_uniform(rng, 30, 500)
    sensors: list[Emitter] = [
        Periodic(
            rng.uniform(3000, 65_000),
            _log_uniform(rng, 1, longest),
            jitter_ms=rng.uniform(0, most_slip),
            wander_ms=rng.uniform(0, most_slip / 2),
            skip=rng.uniform(0, most_skipped),
        )
        for _ in range(round(_log_uniform(rng, 1, 40)))
    ]
    stray = Renewal(Exponential(_log_uniform(rng, 10_000, 500_000)), _log_uniform(rng, 2, 400))
    return [*sensors, stray, *(_channel(rng, duration_s) if rng.random() < 0.25 else [])]


def _crowd(rng: Generator, duration_s: float) -> list[Emitter]:
    """Many sensors whose packets fill a slot or two, among strays that may come in clusters."""
    shortest = _log_uniform(rng, 60, 3000)
    most_skipped, most_slip = rng.choice([0.1, 0.3, 0.7]), _log_uniform(rng, 0.2, 3)
    favourite = _log_uniform(rng, shortest, 6 * shortest)  # Devices of one make share a period.
    sensors = [
        Periodic(
            favourite if rng.random() < 0.2 else _log_uniform(rng, shortest, 10 * shortest),
            _log_uniform(rng, 1, 3),
            jitter_ms=rng.uniform(0, most_slip),
            wander_ms=rng.uniform(0, most_slip) * (rng.random() < 0.3),
            skip=rng.uniform(0, most_skipped),
        )
        for _ in range(round(_log_uniform(rng, 2, min(50, shortest / 8))))
    ]
    clustered = Pareto(rng.uniform(0.15, 0.5), _log_uniform(rng, 1, 5), 3 * shortest)
    gap = Exponential(_log_uniform(rng, shortest / 10, 10 * shortest))
    stray = Renewal(clustered if rng.random() < 0.6 else gap, Uniform(1, 2))
    return [*(spell for one in sensors for spell in _spells(rng, one, duration_s)), stray]
