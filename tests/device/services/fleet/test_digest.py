import numpy as np
import pytest

from lullwatch_device.services.fleet.digest import Digest
from lullwatch_device.values.advice import Advice
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_models.occupancy import SensingErrors
from tests.support.fleet import layout


def note(digest, *frames, times=100):
    """Each frame is a risk, a chance to start idle and an idle time, for each channel."""
    for frame in frames * times:
        digest.note(Advice(0, Status.OK, forecast=np.array(frame, dtype=np.float32).T))


def test_frames_count_by_their_chance_of_starting_idle():
    digest = Digest(layout(1), SensingErrors())
    note(digest, [(0.0, 0.9, 100)], [(0.5, 0.1, 0)])
    summary = digest.take()
    assert (summary.risk, summary.starts_idle, summary.idle_ms) == ([0.05], [0.5], [90])


def test_what_cannot_be_seen_now_is_unknown_however_quiet_it_was():
    digest, quiet = Digest(layout(2), SensingErrors()), (0.001, 1, 900)
    note(digest, [quiet, quiet], times=10)
    assert digest.take().status == "WARMUP"
    note(digest, [quiet, quiet])
    note(digest, [quiet, (np.nan,) * 3], times=1)
    assert digest.take().risk == [0.001, None]
    assert digest.take(Status.NO_SDR).risk == [None, None]
    digest.note(Advice(0, Status.OVERLOAD))
    summary = digest.take()
    assert (summary.status, summary.risk) == ("OVERLOAD", [None, None])


@pytest.mark.parametrize("slots", [300, 9000])
def test_heard_shares_are_those_of_a_frame_that_starts_anywhere(slots):
    # Busy for 20 slots in 100: a frame of 10 is hit if it starts in the 9 before a burst.
    beat = np.arange(200 + slots) % 100 < 20
    cells = np.stack([beat, np.zeros_like(beat), -np.ones(len(beat))], axis=1).astype(np.int8)
    digest = Digest(layout(3), SensingErrors())
    digest.hear(Block(0, cells[:200]))
    digest.take()
    digest.hear(Block(200, cells[200:]))
    summary = digest.take()
    assert (summary.span_ms, summary.busy, summary.hit) == (slots, [0.2, 0, None], [0.09, 0, None])


def test_a_passing_overload_is_reported_once_and_counts_as_busy():
    digest, status = Digest(layout(2), SensingErrors()), np.zeros(252, np.uint8)
    cells = np.zeros((252, 2), np.int8)
    cells[100:150], status[100:150] = -1, Status.OVERLOAD
    digest.hear(Block(0, cells, status))
    digest.note(Advice(130, Status.OVERLOAD))
    digest.note(Advice(260, Status.OK))
    summary = digest.take()
    assert (summary.status, summary.busy) == ("OVERLOAD", pytest.approx([0.2, 0.2], abs=0.01))
    assert digest.take().status != "OVERLOAD"
