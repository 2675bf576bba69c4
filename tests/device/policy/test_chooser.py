"""What the choice of channel weighs besides the forecast."""

import numpy as np
import pytest

from lullwatch_device.policy.chooser import Chooser

pytestmark = pytest.mark.kernel
SILENT = (0.001, 1, 1000)


def forecast(*channels):
    return np.array(channels, np.float32).T.copy()


@pytest.mark.parametrize("hold_frames", [0, 100])
@pytest.mark.parametrize("seed", range(4))
def test_between_equal_channels_it_takes_one_with_the_least_noise(hold_frames, seed):
    chooser = Chooser(8, hold_frames, seed)
    chooser.note_floors(np.array([-54, -55, -56, -57, -58, -60, -60, -60], np.float32))
    assert chooser.choose(forecast(*[SILENT] * 8))[0] >= 5


def test_a_link_that_misses_packets_is_sent_to_the_clearest_channel_and_not_the_safest():
    def best(missed):
        chooser = Chooser(2, 100, 0)
        chooser.note_packets(1000, missed, following=True)
        frames = [forecast((0.1, 0.95, 60), SILENT if n % 2 else (1, 0, 0)) for n in range(1000)]
        return [chooser.choose(one)[1] for one in frames][-1]

    assert (best(missed=0), best(missed=50)) == (1, 0)


def test_it_stops_hopping_for_radios_that_find_the_advice_no_good():
    def channels(following):
        chooser = Chooser(2, 0, 0)
        for _ in range(5):
            chooser.note_packets(100, 0, following)
        frames = [forecast((0.2, 0.9, 30), SILENT if n % 3 == 2 else (1, 0, 0)) for n in range(300)]
        return {chooser.choose(one)[0] for one in frames}

    assert (channels(following=True), channels(following=False)) == ({0, 1}, {0})
