"""Ways to pick a channel that need no net. Each gives one channel per frame."""

import numpy as np

from lullwatch_models.horizon import Outcomes
from lullwatch_models.occupancy import Ints
from lullwatch_sim.scoring.run import Run


def channel_baselines(
    duty: Run, persistence: Run, seen: Outcomes, hold_frames: float
) -> dict[str, Ints]:
    idle_share = np.nan_to_num(duty.forecast.starts_idle, nan=-1)
    last_idle = np.nan_to_num(persistence.forecast.starts_idle)
    frames, channels = idle_share.shape
    least_duty = idle_share.argmax(axis=1)
    choices = {
        "random": np.random.default_rng(0).integers(channels, size=frames),
        "least duty": least_duty,
        "least duty, with hold": _held(least_duty, hold_frames),
        "least duty, last idle": (idle_share + 2 * last_idle).argmax(axis=1),
        "perfect foresight": _foresight(seen),
    }
    if not hold_frames:
        del choices["least duty, with hold"]
    return choices


def _held(wanted: Ints, hold_frames: float) -> Ints:
    held, moved_at = wanted.tolist(), 0
    for frame in range(1, len(held)):
        if frame - moved_at < hold_frames:
            held[frame] = held[frame - 1]
        elif held[frame] != held[frame - 1]:
            moved_at = frame
    return np.array(held, dtype=np.int64)


def _foresight(seen: Outcomes) -> Ints:
    """Stays while its channel is clear, and otherwise moves to a clear one if there is any."""
    channel, choices = 0, []
    for clear in seen.clear.tolist():
        if not clear[channel] and any(clear):
            channel = clear.index(True)
        choices.append(channel)
    return np.array(choices, dtype=np.int64)
