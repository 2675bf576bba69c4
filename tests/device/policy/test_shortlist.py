"""An agent with many channels forecasts a few of them in full, and loses nothing by it."""

import numpy as np
import pytest

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.advice import Mode, Pin
from lullwatch_models.bundle.loaded import SHORTLIST_SEATS
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import BUSY
from lullwatch_sim.durations import Exponential, Uniform
from lullwatch_sim.emitters import Periodic, Renewal
from lullwatch_sim.traffic import Traffic
from tests.support.bands import band, blocks_of, comparable, fixed_model

HORIZON, CHANNELS = Horizon(10, 20), 24


def crowded(slots, odd_one):
    """Random traffic everywhere but on channel 19, which is busier."""
    random = [Renewal(Exponential(80), 8, channel=n) for n in range(CHANNELS) if n != 19]
    return Traffic([*random, odd_one], CHANNELS, 1, seed=0).read(slots).astype(np.int8)


def advised(cells, sizes=(2000,), pin=None):
    forecaster = fixed_model().forecaster(band(CHANNELS), HORIZON, SHORTLIST_SEATS)
    advisor = Advisor(band(CHANNELS), HORIZON, forecaster, Rules())
    advisor.obey(Pin(pin), 0)
    return [one for block in blocks_of(cells, sizes) for one in advisor.advise(block)]


@pytest.mark.parametrize(
    ("odd_one", "slots"),
    [(Periodic(100, 20, channel=19), 30_000), (Renewal(Uniform(60, 90), 20, channel=19), 100_000)],
    ids=["periodic", "loosely timed"],
)
def test_it_finds_the_one_channel_that_can_be_foreseen(odd_one, slots):
    last = advised(crowded(slots, odd_one))[-500:]
    assert {one.channel for one in last} == {19}
    assert np.mean([one.mode is Mode.TR for one in last]) > 0.2


def test_a_pinned_channel_gets_a_full_forecast_and_the_others_their_duty_average():
    last = advised(crowded(12_000, Renewal(Uniform(43, 47), 15, channel=19)), pin=19)[-200:]
    risks = np.array([one.forecast[0] for one in last])
    assert risks[:, 19].min() < 0.02 < 0.5 < risks[:, 19].max()
    assert np.delete(risks, 19, axis=1).mean(axis=0) == pytest.approx(1 - np.exp(-9 / 80), abs=0.05)


def test_a_jammed_channel_gets_no_go_with_or_without_a_seat():
    cells = np.zeros((3000, CHANNELS), np.int8)
    cells[1000:, 20] = BUSY
    assert {one.mode for one in advised(cells, pin=20)[103:]} == {Mode.WAIT}


def test_the_advice_ignores_block_size():
    cells = crowded(14_000, Periodic(100, 20, channel=19))
    one, other = (map(comparable, advised(cells, sizes)) for sizes in ([14_000], [37, 300]))
    assert list(one) == list(other)
