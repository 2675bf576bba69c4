import numpy as np
import pytest

from lullwatch_device.values.stream import Block, Capture, Crystal, Samples
from lullwatch_host.survey.measure.crystal import CrystalGate
from lullwatch_host.survey.measure.tally import Tally
from tests.host.survey.support import link_of
from tests.support.bands import band


@pytest.mark.parametrize(
    ("width_hz", "seconds", "heard_s", "busy_s", "doubt_ppm"),
    [(25e3, 30, 20, 0, None), (25e3, 12, 12, 10, 100), (2e6, 12, 12, 10, None)],
    ids=["left out", "kept and named", "no matter"],
)
def test_ten_seconds_with_an_unmeasured_crystal(width_hz, seconds, heard_s, busy_s, doubt_ppm):
    gate = CrystalGate(lambda: Tally(band(1), link_of(10)), width_hz)
    for second in range(seconds):
        crystal = Crystal(0, 100 if second < 10 else 2)
        gate.hear(Capture(433_920_000, 250_000), Samples(0, np.zeros((1, 2)), crystal=crystal))
        gate.add(Block(1000 * second, np.full((1000, 1), second < 10, np.int8)))
    gate.tally.finish()
    assert (gate.tally.heard_slots[0], gate.tally.busy_slots[0]) == (1000 * heard_s, 1000 * busy_s)
    assert gate.doubt_ppm == doubt_ppm
