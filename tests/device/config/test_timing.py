import pytest

from lullwatch_device.config.plan import Plan
from lullwatch_device.config.timing import TRANSIT_MS, Timing
from lullwatch_models.bundle.manifest import Validity
from lullwatch_models.errors import InputError
from lullwatch_models.horizon import Horizon

WIDE = Validity(None, (2, 50), (0, 100))
PAPER = Validity(1.0, (20, 20), (0, 0))


def chosen(delay_s=None, valid_for=WIDE, packet_ms=None, **plan):
    timing = Timing(Plan(**plan), valid_for, packet_ms, line_ms=5)
    slot_ms = timing.slot_ms(delay_s)
    return slot_ms, timing.horizon(slot_ms, delay_s)


@pytest.mark.parametrize(("slot_ms", "lead"), [(1, 20), (0.9009, 22), (15, 1), (0.1, 100)])
def test_a_replay_leads_by_20_ms_as_far_as_the_bundle_allows(slot_ms, lead):
    assert chosen(slot_ms=slot_ms) == (slot_ms, Horizon(10, lead))


def test_a_bundle_for_one_timing_brings_it():
    assert chosen(valid_for=PAPER) == (1, Horizon(20, 0))


@pytest.mark.parametrize(("delay_s", "slot_ms"), [(0.012, 1), (0.1, 2), (0.55, 10)])
def test_a_live_lead_covers_the_block_and_the_line_and_stretches_the_slot(delay_s, slot_ms):
    slot, horizon = chosen(delay_s)
    assert slot == slot_ms
    assert horizon.lead_slots <= 100
    assert 1000 * delay_s + 5 < horizon.lead_slots * slot <= 1000 * delay_s + 30


@pytest.mark.parametrize(
    ("plan", "tick_ms", "lead_slots"),
    [
        ({}, 40, 62),
        ({"lead_slots": 42}, 20, 42),
        ({"lead_slots": 20}, 10, 20),
        ({"lead_slots": 100}, 40, 100),
        ({"slot_ms": 50}, 28, 1),
        ({"slot_ms": 200}, 40, 1),
        ({"slot_ms": 0.5, "frame_slots": 50}, 28, 100),  # All that the bundle allows.
        ({"frame_slots": 4}, 18, 40),  # All that a radio holds.
    ],
)
def test_the_tick_is_what_the_lead_has_room_for(plan, tick_ms, lead_slots):
    assert Timing(Plan(**plan), WIDE, line_ms=5).tick_ms() == tick_ms
    slot_ms, horizon = chosen((tick_ms + TRANSIT_MS) / 1000, **plan)
    assert (slot_ms, horizon.lead_slots) == (plan.get("slot_ms", 1), lead_slots)


@pytest.mark.parametrize("case", [{"lead_slots": 10}, {"valid_for": PAPER}])
def test_a_live_lead_that_could_never_be_met_is_refused(case):
    with pytest.raises(InputError, match="too short"):
        chosen(0.012, **case)


@pytest.mark.parametrize(
    ("packet_ms", "slot_ms", "frame"), [(400, 10, 40), (45, 1, 45), (3, 1, 10)]
)
def test_a_packet_gets_a_frame_that_covers_it(packet_ms, slot_ms, frame):
    slot, horizon = chosen(packet_ms=packet_ms)
    assert (slot, horizon.frame_slots) == (slot_ms, frame)
