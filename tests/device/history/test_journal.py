"""From blocks to entries and events."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lullwatch_device.history.entries import ListeningSetup
from lullwatch_device.history.figures import unpack
from lullwatch_device.history.journal import Journal, Observation
from lullwatch_device.history.senders import SenderSighting
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block, unknown_blocks
from lullwatch_models.occupancy import Band

BAND = Band((868_100_000, 868_300_000), 100.0)
SETUP = ListeningSetup("test", BAND.channels_hz, ("west", "east"))


class Run:
    """An agent that is told what it sees, a second at a time."""

    def __init__(self):
        self.seen = Observation({}, 0, False, None, "a" * 64)
        self.senders = []
        witness = SimpleNamespace(observe=lambda: self.seen, senders=lambda _: self.senders)
        self.journal = Journal(1, SETUP, BAND, witness)
        self.now_s = 0

    def go(self, seconds, status=Status.OK, busy=(0, 0), block=None, senders=(), **seen):
        self.senders, self.seen = senders, self.seen._replace(**seen)
        for _ in range(seconds):
            cells = np.tile(np.int8(busy), (10, 1))
            self.now_s += 1
            heard = Block(10 * self.now_s - 10, cells, **(block or {}))
            self.journal.hear(heard, [status], self.now_s)
        return self

    def send(self, seconds, period_s, first_s):
        for _ in range(seconds):
            self.go(1, senders=[SenderSighting((1,), period_s, 0.02, first_s, self.now_s)])
        return self

    @property
    def events(self):
        return [(event.kind, round(event.at_s)) for event in self.journal.events]


@settings(max_examples=20)
@given(st.lists(st.integers(0, 1500), max_size=8))
def test_minutes_follow_the_clock_however_the_blocks_are_cut(cuts):
    cells = np.zeros((1500, 2), np.int8)
    cells[500:505, 0], cells[600:900, 0], cells[400:1000, 1] = 1, -1, -1
    journal = Run().journal
    journal.phase_s = 20
    for first, end in pairwise(sorted([0, *cuts, 1500])):
        journal.hear(Block(first, cells[first:end]), [Status.OK], end / 10)
    entries = [*journal.entries, *journal.unfinished()]
    edges_s = [(entry.start_s, entry.end_s) for entry in entries]
    np.testing.assert_allclose(edges_s, [(0, 40), (40, 100), (100, 150)], atol=0.11)
    second = unpack(entries[1:2])
    np.testing.assert_allclose(second.duty[0], [5 / 300, np.nan], atol=2e-4)
    np.testing.assert_allclose(second.heard[0], [0.5, 0], atol=3e-3)
    assert second.peak[0, 0] == 0.5


def test_a_minute_has_its_mean_noise_power_its_faults_and_what_the_link_added():
    floors = [{"floor_dbfs": np.array([dbfs, np.nan])} for dbfs in (-60, -50)]
    run = Run().go(30, block=floors[0], link={"in_time": 5}).go(30, Status.JAMMED, block=floors[1])
    run.go(60, link={"in_time": 12})
    first, second = run.journal.entries
    # The mean of 1 and 10 parts is 5.5, or 7.4 dB.
    np.testing.assert_allclose(unpack([first]).noise_dbfs[0], [-52.6, np.nan])
    assert (first.faults_s, second.faults_s) == ({"JAMMED": 30}, {})
    assert (first.link, second.link) == ({"in_time": 5}, {"in_time": 7})


def test_weeks_of_nothing_are_a_gap_and_take_no_entries():
    run = Run().go(10)
    [gap] = unknown_blocks(100, 10**7, 2)
    run.journal.hear(gap, [], 10**6)
    run.now_s = 10**6
    entries = [*run.go(10).journal.entries, *run.journal.unfinished()]
    assert [(one.start_s, one.end_s) for one in entries] == [(0, 10), (10**6, 10**6 + 10)]


def test_the_recent_counts_forget_what_is_over_a_minute_old():
    run = Run().go(20, busy=(1, -1)).go(45, busy=(0, -1))
    np.testing.assert_array_equal(run.journal.tally.recent_counts(), [[150, 0], [600, 0]])


def test_a_fault_is_dated_from_its_start_and_has_the_receivers_own_words():
    run = Run().go(2, Status.WARMUP).go(8).go(20, Status.NO_SDR, trouble="It was unplugged.")
    run.go(10, trouble=None)
    assert run.events == [("fault_began", 10), ("fault_ended", 30)]
    began, ended = (event.text for event in run.journal.events)
    assert (began, ended) == (
        "The fault NO_SDR began. It was unplugged.",
        "The fault NO_SDR ended, after 20 s.",
    )


def test_a_machine_that_is_busy_for_a_moment_makes_no_event():
    assert Run().go(5).go(3, Status.LATE).go(30).events == []


def test_a_fault_that_keeps_coming_back_soon_counts_as_one():
    run = Run()
    for _ in range(30):
        run.go(2, Status.OVERLOAD).go(28)
    assert run.go(700).events[4:] == [("fault_began", 60), ("fault_ended", 872)]


def test_a_sender_that_was_there_is_no_news_and_one_that_comes_and_goes_is():
    assert Run().go(20).send(100, 2.0, first_s=1).events == []
    run = Run().go(40).send(30, 1.0, first_s=33).go(5).send(30, 2.0, first_s=33)
    assert run.go(60).events == [("sender_appeared", 33), ("sender_silent", 104)]
    assert "channel 1 (east, 868.3 MHz): 20 ms every 1 s" in run.journal.events[0].text


def test_a_sender_that_skips_many_turns_is_no_news_for_being_found_late_or_lost_a_while():
    patchy = SenderSighting((1,), 1.0, 0.02, 60, 100, sent_share=0.4)
    run = Run().go(100).go(50, senders=[patchy]).go(40).go(200, senders=[patchy])
    run.go(50, senders=[patchy, SenderSighting((1,), 1.0, 0.02, 380, 400)])
    assert run.go(50, senders=[patchy]).events == []
    late = patchy._replace(first_s=300, last_s=340)
    run = Run().go(340).go(50, senders=[late]).go(110)
    assert run.events == [("sender_appeared", 300), ("sender_silent", 340)]


def test_a_rise_that_becomes_the_floor_is_dated_from_its_start_and_cleared_of_jamming():
    floor = {"floor_dbfs": np.zeros(2)}
    run = Run().go(20, block=floor).go(200, Status.JAMMED, block=floor)
    run.go(10, block=floor | {"floor_moved_db": 6})
    assert run.events == [("fault_began", 20), ("floor_moved", 20), ("fault_ended", 220)]
    assert "was a rise of the noise floor" in run.journal.events[-1].text


def test_a_hopper_is_one_sender_even_while_the_tracker_lists_its_parts():
    parts = [SenderSighting((channel,), 1.0, 0.02, 30, 90) for channel in (0, 1)]
    hopper = parts[0]._replace(channels=(0, 1))
    run = Run().go(40).go(2, senders=parts).go(50, senders=[hopper]).go(30, senders=parts).go(30)
    assert run.events == [("sender_appeared", 30), ("sender_silent", 90)]
    assert all("2 channels" in event.text for event in run.journal.events)


def test_no_sender_goes_silent_because_we_are_deaf_or_have_a_new_tracker():
    run = Run().send(30, 1.0, first_s=0).go(100, Status.NO_SDR).send(30, 1.0, 130)
    run.go(5, tracker="new").send(30, 1.0, first_s=161)
    assert [kind for kind, _ in run.events] == ["fault_began", "fault_ended"]


@pytest.mark.parametrize(
    ("has_radio", "busy", "is_news"), [(True, 0, True), (False, 1, True), (False, 0, False)]
)
def test_a_move_is_news_if_a_radio_made_it_or_the_channel_filled(has_radio, busy, is_news):
    run = Run().go(30, has_radio=has_radio).go(10, busy=(busy, 0), link_channel=1)
    assert run.events == [("link_moved", 31)] * is_news


def test_the_floors_steps_and_the_bundles_are_events():
    run, floor = Run(), np.zeros(2)
    run.go(5, block={"floor_dbfs": floor}).go(5, block={"floor_dbfs": floor, "floor_moved_db": 6})
    run.go(5).go(5, model="b" * 64).go(5, model="a" * 64)
    assert [event.text for event in run.journal.events] == [
        "The noise floor moved up by 6.0 dB.",
        "The bundle bbbbbbbbbbbb was flashed, in place of aaaaaaaaaaaa.",
        "The bundle aaaaaaaaaaaa is back, in place of bbbbbbbbbbbb.",
    ]
