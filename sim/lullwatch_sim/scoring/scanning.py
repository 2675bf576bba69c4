"""Puts predictive scanning beside round-robin: the same traffic, tuner, nets and policy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.values.advice import Advice, Mode
from lullwatch_models.horizon import outcomes
from lullwatch_models.occupancy import UNKNOWN
from lullwatch_sim.scoring.evaluation import MakeForecaster, Setting, scored_starts
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.run import BLOCK_SLOTS, Run
from lullwatch_sim.scoring.scorecard import Scorecard, Scores
from lullwatch_sim.tuner import scan

PREDICTIVE, ROUND_ROBIN = "predictive", "round-robin"


@dataclass(frozen=True)
class Scanned:
    heard: Recording
    run: Run


def compare_scans(
    whole: Recording, like: Schedule, make: MakeForecaster, setting: Setting
) -> dict[str, Scores]:
    """`whole` holds every channel all the time. `like` gives the segments and the pace."""
    scores = {}
    for name in (PREDICTIVE, ROUND_ROBIN):
        schedule = Schedule(like.segments, like.pace)
        scanned = replay_scan(whole, schedule, make, setting, steer=name == PREDICTIVE)
        scores[name] = score_scan(scanned, setting)
    usual = scores[ROUND_ROBIN]["idle_frames_per_s"]
    for one in scores.values():
        one["idle_frames_ratio"] = (one["idle_frames_per_s"] or 0) / usual if usual else None
    return scores


def replay_scan(
    whole: Recording, schedule: Schedule, make: MakeForecaster, setting: Setting, *, steer: bool
) -> Scanned:
    band, cells = whole.band, np.empty_like(whole.cells)
    advisor = Advisor(band, setting.horizon, make(band, setting.horizon), setting.rules)

    def batches() -> Iterator[list[Advice]]:
        for block in scan(whole.blocks(BLOCK_SLOTS), schedule):
            cells[block.first_slot : block.end_slot] = block.cells
            advice = advisor.advise(block)
            if steer:
                schedule.follow(advice)
            yield advice

    run = Run.of(batches(), len(band.channels_hz))
    return Scanned(replace(whole, cells=cells), run)


def score_scan(scanned: Scanned, setting: Setting) -> Scores:
    """An idle frame is found if it was clear, and was heard whole and read so (CSIT, eq. 13).

    They are counted per second of listening, so that fewer retunes alone gain nothing.
    """
    heard, frame_slots = scanned.heard, setting.horizon.frame_slots
    starts, slot_ms = scored_starts(heard, setting), heard.band.slot_ms
    card = Scorecard(heard, starts, frame_slots, closed_loop=False)
    found = int((outcomes(heard.cells, starts, frame_slots).clear & card.seen.clear).sum())
    known = heard.cells[starts[0] : starts[-1] + frame_slots] != UNKNOWN
    listening = known.any(axis=1)
    listening_s = int(listening.sum()) * slot_ms / 1000
    away = max(np.diff(np.flatnonzero(np.r_[True, column, True])).max() - 1 for column in known.T)
    run = scanned.run.take(starts)
    as_if_tr = replace(run, mode=np.where(run.mode == Mode.WAIT, Mode.WAIT, Mode.TR))
    return card.modes(run).scores() | {
        "hit_rate": card.modes(as_if_tr).collision.value,
        "listening_share": float(listening.mean()),
        "idle_frames_per_s": found / listening_s if listening_s else None,
        "longest_away_ms": float(away * slot_ms),
    }
