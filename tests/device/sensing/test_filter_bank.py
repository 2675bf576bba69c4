"""A receiver whose crystal is off."""

import numpy as np
import pytest

from lullwatch_device.config.channels import Channels
from lullwatch_device.values.stream import Crystal, Samples
from lullwatch_models.occupancy import BUSY, IDLE
from tests.device.sensing.air import CENTER_HZ, Air

pytestmark = pytest.mark.kernel


def busy_shares(channel, true_ppm, crystals, slot_ms=1):
    """Of sixteen channels of 12.5 kHz, for each crystal in turn, with one channel on the air."""
    air = Air(0.3 * (len(crystals) + 1), 480_000)
    air.channels = Channels(tuple(CENTER_HZ - 90_000 + 12_500 * n for n in range(16)), 12_500)
    air.tone(air.offset_hz(channel) - true_ppm * CENTER_HZ / 1e6, 12)
    pieces = np.split(air.iq(), len(crystals) + 1)
    runs = [
        Samples(144_000 * n, iq, crystal=crystal)
        for n, (iq, crystal) in enumerate(zip(pieces, [crystals[0], *crystals], strict=True))
    ]
    cells = air.cells(runs, slot_ms=slot_ms, false_alarm_rate=1e-7)[300 // slot_ms :]
    assert np.isin(cells, [BUSY, IDLE]).all()
    return (cells == BUSY).reshape(len(crystals), -1, 16).mean(axis=1)


@pytest.mark.parametrize("slot_ms", [1, 5])
@pytest.mark.parametrize(("channel", "ppm"), [(0, 98), (15, -98), (3, 30), (9, -50), (12, 0)])
def test_the_busy_channel_never_reads_idle_and_at_last_reads_busy_alone(channel, ppm, slot_ms):
    crystals = [Crystal(0, 100), Crystal(ppm - 19, 20), Crystal(ppm + 2, 5)]
    unknown, rough, known = busy_shares(channel, ppm, crystals, slot_ms)
    assert unknown[channel] == rough[channel] == known[channel] == 1
    distance = np.abs(np.arange(16) - channel)
    assert unknown[distance > 8].max(initial=0) < 0.01
    assert rough[distance > 2].max() < 0.01
    assert known[distance > 0].max() < 0.01


def test_doubt_adds_no_false_alarms_on_a_quiet_band():
    air = Air(3, count=16)
    cells = air.cells([Samples(0, air.iq(), crystal=Crystal(0, 100))], false_alarm_rate=0.01)
    assert (cells[500:] == BUSY).mean() < 0.016
