"""When a receiver's blocks arrive on machines of several kinds."""

import numpy as np

RATE_HZ = 2_400_000
JITTER_S = {"quiet": 50e-6, "busy": 300e-6, "network": 2e-3}


def arrivals_s(duration_s, ppm, machine="busy", block_s=0.01, seed=0):
    """Each has a random delay, and one in fifty is held up by a stall, with those behind it."""
    random, count = np.random.default_rng(seed), round(duration_s / block_s)
    stalls_s = random.exponential(0.02, count) * (random.random(count) < 0.02)
    delays_s = random.exponential(JITTER_S[machine], count) + stalls_s
    return np.maximum.accumulate(1000 + np.arange(count) * block_s / (1 + 1e-6 * ppm) + delays_s)


def periods(record, times_s, block_s=0.01):
    """Adds the blocks to the record, and yields the time whenever a period has ended."""
    samples = round(block_s * RATE_HZ)
    for at_s in times_s.tolist():
        record.add(at_s, samples)
        if record.period_ended:
            yield at_s
