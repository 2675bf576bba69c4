from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.config.channels import Channels
from lullwatch_device.config.plan import Plan
from lullwatch_device.receivers.scanning.pace import set_pace
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.receivers.scanning.segments import split_plan
from lullwatch_device.values.advice import Advice
from lullwatch_device.values.status import Status
from lullwatch_models.errors import InputError

RETUNING = -1


def schedule_for(segments, frame_slots=10, block_ms=0, **plan):
    """One channel in each segment."""
    channels = Channels(tuple(400_000_000 + 5_000_000 * n for n in range(segments)), 25_000)
    pace = set_pace(Plan(retune_ms=15, **plan), segments, 1, frame_slots, block_ms)
    return Schedule(split_plan(channels), pace)


def drive(schedule, slots, advised=lambda now: None, retune_slots=15, block_slots=0):
    """Where the tuner is in each slot. With blocks, it reads one more before it takes an order."""
    track, here = [], 0
    while len(track) < slots:
        wanted, first = schedule.segment, len(track)
        track += [here] * (block_slots or schedule.slots_left)
        schedule.follow([Advice(len(track), Status.OK, channel=advised(len(track)))])
        schedule.heard(here, first, len(track))
        wanted = wanted if block_slots else schedule.segment
        if wanted != here:
            here = wanted
            track += [RETUNING] * retune_slots
    return np.array(track)


def longest_away(track, segment):
    return max(len(list(run)) for here, run in groupby(track == segment) if not here)


def test_without_advice_segments_get_equal_time_and_little_is_lost_to_retuning():
    track = drive(schedule_for(8), 60_000)
    assert np.bincount(track[track >= 0]) == pytest.approx([(track >= 0).sum() / 8] * 8, rel=0.03)
    assert (track == RETUNING).mean() < 0.13


def test_spare_time_goes_to_the_advised_channel_and_moves_with_it():
    track = drive(schedule_for(8), 40_000, lambda now: 2 if now < 20_000 else 6)
    assert (track[1000:20_000] == 2).mean() > 0.6
    assert (track[21_000:] == 6).mean() > 0.6


@given(
    segments=st.integers(2, 20),
    frame_slots=st.sampled_from([10, 50, 200]),
    block_slots=st.sampled_from([0, 10]),
    hold_slots=st.sampled_from([10, 170, 1000, 10**6]),
    seed=st.integers(0, 1000),
)
def test_every_segment_is_revisited_in_time_however_the_advice_moves(
    segments, frame_slots, block_slots, hold_slots, seed
):
    schedule = schedule_for(segments, frame_slots, block_slots)
    revisit_slots = schedule.pace.revisit_slots
    homes = np.random.default_rng(seed).integers(segments, size=997).tolist()
    track = drive(
        schedule,
        8 * revisit_slots,
        lambda now: homes[now // hold_slots % 997] if now > 500 else None,
        block_slots=block_slots,
    )
    assert max(longest_away(track, n) for n in range(segments)) <= revisit_slots


def test_the_advised_channel_stays_in_sight_when_a_round_takes_seconds():
    track = drive(schedule_for(8, frame_slots=200), 60_000, lambda now: 0)
    assert longest_away(track, 0) < 1000 < longest_away(track, 1)


def test_a_tuner_slower_than_stated_is_planned_for():
    track = drive(schedule_for(8), 30_000, lambda now: 0, retune_slots=60)
    assert max(longest_away(track[3000:], n) for n in range(8)) <= 1000


@pytest.mark.parametrize("home", [None, 0])
def test_no_beacon_hides_by_keeping_step_with_the_rounds(home):
    track = drive(schedule_for(8), 300_000, lambda now: home)
    for period in range(800, 1130):
        phases_heard = np.unique(np.flatnonzero(track == 3) % period)
        assert len(phases_heard) > 0.8 * period


def test_a_revisit_time_that_cannot_be_kept_is_refused():
    with pytest.raises(InputError, match="within 300 ms: one round takes 520 ms"):
        schedule_for(8, dwell_ms=50, revisit_ms=300)
