"""The moment in each frame, against where the gaps really are."""

import numpy as np
import pytest

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.advice import OnAir
from lullwatch_models.horizon import Horizon
from tests.sim.link.bands import markov, periodic, recording_of
from tests.support.bands import default_model

pytestmark = pytest.mark.kernel
HORIZON = Horizon(10, 32)


def advised(busy, exchange_ms, block_slots=1000):
    """The advice for the second half."""
    recording = recording_of(busy)
    forecaster = default_model().forecaster(recording.band, HORIZON)
    advisor = Advisor(recording.band, HORIZON, forecaster, Rules())
    advisor.obey(OnAir(exchange_ms), 0)
    advice = [one for block in recording.blocks(block_slots) for one in advisor.advise(block)]
    return [one for one in advice if one.moment and len(busy) / 2 < one.slot < len(busy) - 100]


def starts(advice):
    return range(
        advice.slot + advice.moment.at_ms, advice.slot + advice.moment.at_ms + advice.moment.for_ms
    )


@pytest.mark.parametrize(
    ("period", "burst", "phase", "exchange_ms"),
    [(20, 5, 6, 10), (20, 5, 1, 10), (20, 8, 0, 10), (10, 4, 3, 2), (90, 20, 7, 60)],
)
def test_every_gap_that_fits_is_offered_wherever_the_frames_fall(period, burst, phase, exchange_ms):
    busy = np.roll(periodic(14_400, period, burst), phase)
    safe = [
        one
        for one in advised(busy, exchange_ms)
        if one.moment.risk < 0.1 < one.moment.starts_idle / 9
    ]
    offered = [slot for one in safe for slot in starts(one)]
    assert not any(busy[slot : slot + exchange_ms + 1].any() for slot in offered)
    assert len({(slot - phase) // period for slot in offered}) >= 7000 // period - 1


def test_on_random_traffic_the_risk_is_that_of_an_exchange_of_the_radios_length():
    busy = markov(60_000, 0.01, 0.2)
    for exchange_ms in (2, 30):
        risk = np.mean([one.moment.risk for one in advised(busy, exchange_ms)])
        assert risk == pytest.approx(1 - 0.99 ** (exchange_ms + 1), rel=0.25)


def test_it_does_not_depend_on_the_size_of_the_blocks():
    busy = periodic(5000, 47, 6) | markov(5000, 0.005, 0.3)
    one, other = ([each.moment for each in advised(busy, 10, size)] for size in (7, 5000))
    assert one == other
    assert len({moment.at_ms for moment in one}) > 5
