"""Ways to pick a channel that need no net. Each gives one channel per frame."""

import numpy as np

from lullwatch_models.baselines import Duty
from lullwatch_models.horizon import Horizon, Outcomes
from lullwatch_models.occupancy import IDLE, Ints
from lullwatch_sim.scoring.recording import Recording

NAMES = (
    "random",
    "least duty",
    "least duty, with hold",
    "least duty, last idle",
    "perfect foresight",
)
LOAD_MEMORY_SLOTS = 16_384
"""A short average would be a straw man: it favours the channel whose next burst is most due."""


def channel_baselines(
    recording: Recording, horizon: Horizon, starts: Ints, seen: Outcomes, hold_ms: float
) -> dict[str, Ints]:
    nows = starts - horizon.lead_slots
    duty = Duty(recording.band, horizon, LOAD_MEMORY_SLOTS).advance(recording.cells[: nows[-1]])
    clear_share = (duty.starts_idle * (1 - duty.risk))[-len(nows) :]
    last_idle = recording.cells[nows - 1] == IDLE
    hold_frames = hold_ms / (recording.band.slot_ms * horizon.frame_slots)
    frames, channels = clear_share.shape
    least_duty = clear_share.argmax(axis=1)
    choices = (
        np.random.default_rng(0).integers(channels, size=(frames,), dtype=np.int64),
        least_duty,
        _held(least_duty, hold_frames) if hold_frames else None,
        (clear_share + 2 * last_idle).argmax(axis=1),
        _foresight(seen),
    )
    return {name: one for name, one in zip(NAMES, choices, strict=True) if one is not None}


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
