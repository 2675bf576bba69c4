import math
from itertools import pairwise

import numpy as np
import pytest

from lullwatch_device.policy.booking.booker import Booker
from lullwatch_device.policy.booking.neighbours import Neighbours
from lullwatch_device.values.booking import (
    MAX_BOOKINGS,
    BookingRequest,
    BookingStatus,
    Cancellation,
)
from lullwatch_models.occupancy import UNKNOWN, Band
from lullwatch_models.periods.tracker import PeriodTracker

SLOT_MS = 10


def booker_after(cells):
    band = Band(tuple(868_100_000 + 200_000 * n for n in range(cells.shape[1])), SLOT_MS)
    neighbours = Neighbours(band, PeriodTracker(band))
    neighbours.hear(cells, len(cells))
    neighbours.tracker.learn(cells.T)
    return Booker(neighbours, seed=1)


def quiet(channels=1, slots=6000):
    return np.zeros((slots, channels), np.int8)


def test_bookings_and_their_guards_never_overlap_and_stay_in_their_windows():
    booker, rng, held, now_ms = booker_after(quiet(2)), np.random.default_rng(0), [], 60_000
    for number in range(600):
        opens, length, ppm = rng.integers(100, 60_000), rng.integers(1, 400), rng.choice([20, 5000])
        request = BookingRequest(number, int(opens), 3000, int(length), int(ppm))
        answer = booker.book(request, now_ms)
        if answer.status is BookingStatus.OK:
            assert opens <= answer.start_ms <= opens + 3000 - length
            drift = answer.start_ms * ppm / 1e6
            held.append((answer.start_ms - drift, answer.start_ms + length + drift))
    assert 100 < len(held) < 600
    assert all(first[1] < second[0] for first, second in pairwise(sorted(held)))


def test_a_booking_a_minute_ahead_falls_between_a_neighbours_bursts():
    cells = quiet()
    cells[np.arange(len(cells)) % 97 < 60] = 1
    booker = booker_after(cells)
    for number in range(8):
        answer = booker.book(BookingRequest(number, 60_000, 10_000, 200, 20), 60_000)
        into_ms = (60_000 + answer.start_ms) % 970
        assert 600 <= into_ms <= 970 - 200
        assert answer.risk_permille < 150


def test_the_risk_among_memoryless_neighbours_is_what_theory_gives():
    rng, idle_slots, busy_slots = np.random.default_rng(0), 200, 20
    lengths = rng.geometric([1 / idle_slots, 1 / busy_slots], (600, 2)).ravel()
    cells = np.repeat(np.resize([0, 1], len(lengths)), lengths).astype(np.int8)[:, None]
    answer = booker_after(cells).book(BookingRequest(1, 60_000, 10_000, 500, 20), len(cells) * 10)
    clear = idle_slots / (idle_slots + busy_slots) * math.exp(-50 / idle_slots)
    assert answer.risk_permille / 1000 == pytest.approx(1 - clear, abs=0.05)


def test_a_short_silence_is_not_taken_for_no_risk():
    request = BookingRequest(1, 60_000, 10_000, 1000, 20)
    brief, long = (booker_after(quiet(slots=n)).book(request, 10 * n) for n in (500, 60_000))
    assert brief.risk_permille > 20 > long.risk_permille


def test_a_fast_sender_that_cannot_be_placed_an_hour_ahead_still_counts():
    cells = quiet()
    cells[np.arange(len(cells)) % 10 < 3] = 1
    answer = booker_after(cells).book(BookingRequest(1, 3_600_000, 10_000, 200, 0), 60_000)
    assert answer.risk_permille > 800


def test_it_takes_the_clearest_channel_allowed_and_never_prefers_an_unheard_one():
    cells = quiet(4)
    cells[:, 0], cells[:, 1] = 1, UNKNOWN
    cells[:, 2] = np.repeat(np.random.default_rng(0).random(600) < 0.2, 10)
    booker = booker_after(cells)

    def book(first=None, more=None, kept_off=()):
        return booker.book(BookingRequest(1, 5000, 5000, 100, 20, first, more), 60_000, kept_off)

    assert (book().channel, book().hz) == (3, 868_700_000)
    assert book(1, 0b1).channel == book(kept_off={3}).channel == 2
    assert (book(0).risk_permille, book(1).risk_permille) == (1000, None)
    assert book(3, 0b1).status is book(3, kept_off={3}).status is BookingStatus.NO_CHANNEL


def test_a_time_is_free_again_once_cancelled_or_replaced():
    booker = booker_after(quiet())

    def book(number, opens_ms=1000):
        return booker.book(BookingRequest(number, opens_ms, 120, 100, 0), 60_000).status

    assert (book(1), book(2)) == (BookingStatus.OK, BookingStatus.NO_ROOM)
    assert (book(1, 5000), book(2)) == (BookingStatus.OK, BookingStatus.OK)
    assert booker.cancel(Cancellation(2), 60_000).status is BookingStatus.CANCELLED
    assert booker.cancel(Cancellation(2), 60_000).status is BookingStatus.NOT_FOUND
    assert book(3) is BookingStatus.OK


def test_requests_past_the_limits_are_refused():
    booker = booker_after(quiet())
    for wrong in ((3_600_001, 1000, 10, 0), (0, 1000, 0, 0), (0, 10**12, 10, 0), (0, 99, 9, 10**9)):
        assert booker.book(BookingRequest(1, *wrong), 60_000).status is BookingStatus.INVALID
    statuses = [
        booker.book(BookingRequest(n, 100 + 20 * n, 1, 1, 0), 60_000).status
        for n in range(MAX_BOOKINGS + 1)
    ]
    assert statuses == [BookingStatus.OK] * MAX_BOOKINGS + [BookingStatus.TOO_MANY]


def test_the_summary_tells_nodes_heard_on_time_from_those_missed():
    booker = booker_after(quiet())
    requests = (BookingRequest(n, 5000, 2000, 100, 20, heard_ms=50) for n in range(2))
    starts_ms = [60_000 - 50 + booker.book(one, 60_000).start_ms for one in requests]
    booker.book(BookingRequest(9, 1000, 2000, 100, 20), 60_000)
    assert [one.id for one in booker.summary(60_000).soonest][:1] == [9]
    booker.book(BookingRequest(0, 60_000, 2000, 100, 20, heard_ms=50), starts_ms[0] + 51)
    summary = booker.summary(75_000)
    assert (summary.ahead, summary.on_time, summary.missed, summary.untold) == (1, 1, 1, 1)


def test_a_sender_too_seldom_heard_to_track_is_avoided():
    cells = quiet(slots=330_000)
    cells[np.arange(len(cells)) % 90_000 < 20] = 1
    cells[np.random.default_rng(0).integers(len(cells), size=200)] = 1
    booker = booker_after(cells)
    booker.neighbours.tracker = PeriodTracker(booker.neighbours.band)  # One that knows nothing.
    for _ in range(20):
        answer = booker.book(BookingRequest(1, 299_000, 2200, 500, 0), 3_300_000)
        assert not 299_500 < answer.start_ms < 300_200
