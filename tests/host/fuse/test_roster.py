import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.services.fleet.messages import (
    MAX_MESSAGE_BYTES,
    BandSummary,
    ForecastMessage,
    Layout,
    encode,
)
from lullwatch_device.services.fleet.topics import Leaf, Topics, is_name
from lullwatch_host.fuse.roster import Refusal, Roster
from tests.support.fleet import RUN, SERVER, forecast_message, layout

GOOD = forecast_message([0.001, 0.002], 1, {SERVER: 10_000})
OTHER_RUN = "b" * 12


@pytest.fixture
def roster():
    roster = Roster(SERVER, rehearsal=False)
    roster.layout = layout(2)
    return roster


def tell(roster, payload, now_s=10.1, name="a", retained=False, leaf=Leaf.FORECAST):
    return roster.receive(name, leaf, payload, retained, now_s)


def states(roster, now_s=10.2):
    return [entry.state for entry in roster.entries(now_s)]


def test_age_counts_from_the_echoed_beacon_and_not_from_arrival(roster):
    tell(roster, GOOD, now_s=11.9)
    assert (states(roster, 11.95), states(roster, 12.05)) == (["FUSED"], ["STALE"])


@pytest.mark.parametrize(
    ("payload", "state"),
    [
        (forecast_message([0, 0], 1, {}), "STALE"),
        (forecast_message([0, 0], 1, {OTHER_RUN: 10_000}), "STALE"),
        (forecast_message([0, 0], 1, {SERVER: 10_000}, status="OVERLOAD"), "BLIND"),
        (forecast_message([0, 0], 1, {SERVER: 10_000}, live=False), "NOT_LIVE"),
        (forecast_message([0, 0], 1, {SERVER: 10_000}, frame_slots=20), "OTHER_PLAN"),
        (forecast_message([0, 0, 0], 1, {SERVER: 10_000}), "OTHER_PLAN"),
        (GOOD.replace(b"433125000", b"433150000"), "OTHER_PLAN"),
    ],
    ids=range(7),
)
def test_a_sensor_that_cannot_be_relied_on_is_listed_but_not_fused(roster, payload, state):
    tell(roster, payload)
    assert (states(roster), roster.fused(10.2)) == ([state], [])


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        b"\xff\xfe",
        GOOD[:-5],
        b'{"x":' + b"[" * 60_000,
        GOOD + b" " * MAX_MESSAGE_BYTES,
        GOOD.replace(b"0.001", b"NaN"),
        GOOD.replace(b"0.001", b"-0.1"),
        GOOD.replace(b"0.001", b"1e999"),
        GOOD.replace(b"0.001, ", b""),
        GOOD.replace(b'"OK"', b'"\\u001b[2J"'),
        GOOD.replace(b'"OK"', b'"\xff"'),
        GOOD.replace(b'"version": 1', b'"version": 2'),
        forecast_message([0, 0], 1, {SERVER: 99_000}),
    ],
    ids=range(13),
)
def test_a_malformed_message_leaves_no_trace(roster, payload):
    assert (tell(roster, payload), states(roster)) == (Refusal.MALFORMED, [])


def test_retained_and_repeated_messages_are_refused(roster):
    assert tell(roster, GOOD, retained=True) == Refusal.RETAINED
    assert states(roster) == []
    newer = tell(roster, forecast_message([0.5, 0.5], 2, {SERVER: 10_000}))
    assert tell(roster, GOOD) == Refusal.REPLAYED
    assert newer.values[0].tolist() == [0.5, 0.5]


def test_a_will_drops_its_own_run_until_the_next_message(roster):
    def announce(run, online):
        tell(roster, json.dumps({"run": run, "online": online}).encode(), leaf=Leaf.AVAILABILITY)
        return states(roster)

    tell(roster, GOOD)
    assert announce(OTHER_RUN, False) == ["FUSED"]
    assert announce(RUN, False) == announce(RUN, True) == ["OFFLINE"]
    tell(roster, forecast_message([0, 0], 2, {SERVER: 10_000}))
    assert states(roster) == ["FUSED"]


def test_a_restart_is_told_from_two_sensors_with_one_name(roster):
    tell(roster, GOOD, 10.1)
    tell(roster, forecast_message([0, 0], 1, {SERVER: 10_000}, run=OTHER_RUN), 10.2)
    assert [entry.shares_name for entry in roster.entries(10.3)] == [False, False]
    tell(roster, forecast_message([0, 0], 2, {SERVER: 10_000}), 10.3)
    assert [entry.shares_name for entry in roster.entries(10.4)] == [True, True]
    assert len(roster.fused(10.4)) == 2


def test_a_full_roster_gives_up_only_sensors_that_are_not_fused(roster):
    for number in range(256):
        tell(roster, GOOD, name=str(number))
    assert tell(roster, GOOD) == Refusal.FLEET_FULL
    tell(roster, forecast_message([0, 0], 1, {SERVER: 20_000}), 20.1)
    assert sorted(states(roster, 20.2)) == ["FUSED"] + ["STALE"] * 255


def test_a_flood_is_refused_unread_and_does_not_crowd_out_a_known_sensor(roster):
    tell(roster, GOOD, 10.0)
    tell(roster, GOOD, 10.0, name="chatty")
    for number in range(2000):
        tell(roster, b"junk", 11.0, name=f"stranger {number}")
        tell(roster, b"junk", 11.0, name="chatty")
    assert roster.refused[Refusal.MALFORMED] == 1024 + 40
    assert tell(roster, forecast_message([0, 0], 2, {SERVER: 11_000}), 11.5).message.seq == 2


def test_the_commonest_plan_wins_and_not_the_first():
    roster = Roster(SERVER, rehearsal=False)
    tell(roster, forecast_message([0], 1, {SERVER: 10_000}), name="odd")
    tell(roster, GOOD, name="b")
    tell(roster, GOOD, name="c")
    assert roster.commonest_layout(10.2) == layout(2)


def test_the_widest_plan_fits_in_a_message():
    plan = Layout(tuple(range(10**10, 10**10 + 1024)), 1000.0, 10)
    values = ([value] * 1024 for value in (0.12345, 0.123, 123456.7, 0.123, 0.1234))
    risk, starts_idle, idle_ms, busy, hit = values
    summary = BandSummary("OK", risk, starts_idle, idle_ms, 250, busy, hit)
    assert len(encode(ForecastMessage(1, RUN, 2**40, True, {}, plan, summary))) < MAX_MESSAGE_BYTES


@given(st.text("a/+#%2F $.ü🗼", min_size=1, max_size=64).filter(is_name))
def test_any_name_is_one_topic_level_and_comes_back(name):
    topic = Topics().of_sensor(name, Leaf.FORECAST)
    assert topic.count("/") == 3
    assert not set(topic) & set("+#$ ")
    assert Topics().sender(topic) == (name, Leaf.FORECAST)


@pytest.mark.parametrize("name", ["", " ", "\x1b[2J", "a\nb", "\u202egpj", "x" * 65])
def test_a_name_that_is_not_plain_text_is_refused(roster, name):
    assert tell(roster, GOOD, name=name) == Refusal.MALFORMED
