"""Random traffic that ties bursts to each other: replies, and senders that change channel."""

import numpy as np
from numpy.random import Generator

from lullwatch_models.occupancy import Flags, Floats, Ints


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def add_answered_sender(truth: Flags, channel: int, rng: Generator) -> None:
    """Its packets come at random. An acknowledgement or a repeat follows most after a set delay."""
    delay = log_uniform(rng, 3, 1500)
    gap, usual = log_uniform(rng, delay / 2 + 60, 5000), log_uniform(rng, 1, 80)
    count = round(len(truth) / gap)
    lengths = usual * (1 + rng.choice([0, 0.5]) * rng.uniform(-1, 1, count))
    starts = np.cumsum(rng.exponential(gap, count) + lengths)
    _paint(truth, starts, lengths, np.full(count, channel))
    jitter = rng.choice([0, log_uniform(rng, 0.3, 1 + delay / 8)])
    for _ in range(rng.choice([1, 2, 3], p=[0.7, 0.2, 0.1])):
        sent = rng.random(len(starts)) < rng.choice([1, rng.uniform(0.3, 1)])
        starts = (starts + lengths + delay + rng.normal(0, jitter, len(starts)))[sent]
        is_repeat = rng.random() < 0.5
        lengths = lengths[sent] if is_repeat else np.full(len(starts), log_uniform(rng, 1, 20))
        _paint(truth, starts, lengths, np.full(len(starts), channel))


def add_hoppers(truth: Flags, rng: Generator) -> None:
    """Periodic senders that draw a channel for each burst, and may come and go."""
    slots, channels = truth.shape
    shortest = log_uniform(rng, 100, slots / 15)
    count = round(log_uniform(rng, 1, min(shortest / 40, 200)))
    longest = log_uniform(rng, 1.5, 2 + 0.2 * shortest / count)
    favourite, favoured_share = shortest * rng.uniform(1, 2), rng.choice([0, 0.5, 0.9])
    most_slip, most_skipped = log_uniform(rng, 0.1, 3), rng.choice([0, 0.1, 0.4])
    used = rng.permutation(channels)[: rng.choice([2, 3, 8], p=[0.15, 0.25, 0.6])]
    for _ in range(count):
        period = favourite if rng.random() < favoured_share else shortest * rng.uniform(1, 4)
        turns = np.arange(rng.uniform(0, period), slots, period)
        # A device that restarts keeps its period, and loses its phase.
        restarts = rng.random(len(turns)) < rng.choice([0, 0.02, 0.12])
        turns += np.cumsum(restarts * rng.uniform(0, period, len(turns)))
        turns = turns[rng.random(len(turns)) >= rng.uniform(0, most_skipped)]
        starts = turns + rng.normal(0, rng.uniform(0, most_slip), len(turns))
        lengths = np.full(len(turns), rng.uniform(max(longest / 2, 1), longest))
        _paint(truth, starts, lengths, rng.choice(used, len(turns)))


def _paint(truth: Flags, starts: Floats, lengths: Floats, channels: Ints) -> None:
    firsts, ends = np.maximum([starts, starts + lengths], 0).round().astype(np.int64).tolist()
    for first, end, channel in zip(firsts, ends, channels.tolist(), strict=True):
        truth[first : max(end, first + 1), channel] = True
