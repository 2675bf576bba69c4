import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.tuning import check_inside, split_capture, tune
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError


def evenly(first_hz, spacing_hz, count, width_hz=None):
    return Channels(tuple(first_hz + n * spacing_hz for n in range(count)), width_hz or spacing_hz)


@pytest.mark.parametrize(
    ("channels", "clearance_hz"),
    [
        (evenly(446_006_250, 12_500, 16), 50_000),
        (evenly(433_075_000, 25_000, 69), 0),
        (evenly(867_100_000, 200_000, 8, 125_000), 37_500),
        (evenly(805_550_000, 180_000, 6), 0),
        (evenly(868_300_000, 600_000, 1), 50_000),
    ],
    ids=["pmr446", "ism433", "eu868", "lte-1.4", "one channel"],
)
def test_dc_and_the_edges_stay_off_the_channels(channels, clearance_hz):
    capture = tune(channels)
    offsets_hz = [abs(hz - capture.center_hz) for hz in channels.centers_hz]
    assert capture.sample_rate_hz == 2_400_000
    assert min(offsets_hz) - channels.width_hz / 2 == clearance_hz
    assert max(offsets_hz) + channels.width_hz / 2 <= 960_000


@given(
    st.lists(st.integers(0, 2_000_000), min_size=1, max_size=20, unique=True),
    st.integers(1, 400_000),
)
def test_any_plan_that_fits_is_tuned_inside_the_capture(offsets_hz, width_hz):
    channels = Channels(tuple(400_000_000 + hz for hz in offsets_hz), width_hz)
    check_inside(channels, tune(channels))


def test_a_plan_wider_than_the_capture_is_refused():
    with pytest.raises(InputError, match=r"span 1\.725 MHz.*only 1\.024 MHz"):
        tune(evenly(433_075_000, 25_000, 69), 1_024_000)


def test_a_capture_is_split_over_its_middle():
    assert split_capture(Capture(1_000_000, 250_000), 8) == evenly(912_500, 25_000, 8)


@pytest.mark.parametrize("count", [0, 1025])
def test_an_impossible_split_is_refused(count):
    with pytest.raises(InputError, match="1 to 1024"):
        split_capture(Capture(0, 250_000), count)


def test_a_channel_outside_the_capture_is_named():
    with pytest.raises(InputError, match=r"Channel 2 \(434\.04 MHz.*433\.795 to 434\.045 MHz"):
        check_inside(evenly(433_990_000, 25_000, 3), Capture(433_920_000, 250_000))
