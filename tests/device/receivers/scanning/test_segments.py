import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.config.channels import Channels
from lullwatch_device.config.plan import load_plan
from lullwatch_device.receivers.scanning.segments import split_plan
from lullwatch_device.sensing.tuning import tune
from lullwatch_models.errors import InputError


def test_us915_falls_into_its_eight_sub_bands_with_dc_between_channels():
    channels = load_plan("us915").channels.resolve()
    assert (channels.centers_hz[0], channels.centers_hz[-1]) == (902_300_000, 914_900_000)
    segments = split_plan(channels)
    assert [one.columns for one in segments] == [tuple(range(n, n + 8)) for n in range(0, 64, 8)]
    assert [one.capture.center_hz for one in segments] == [
        903_000_000 + 1_600_000 * n for n in range(8)
    ]


@pytest.mark.parametrize("name", ["pmr446", "ism433", "eu868"])
def test_a_plan_that_fits_is_one_segment_with_its_usual_tuning(name):
    channels = load_plan(name).channels.resolve()
    [segment] = split_plan(channels)
    assert (segment.capture, segment.channels) == (tune(channels), channels)


@given(st.lists(st.integers(1, 400), max_size=40, unique=True), st.integers(1000, 50_000))
def test_each_channel_lies_in_the_usable_part_of_exactly_one_segment(steps, width_hz):
    channels = Channels(tuple(430_000_000 + 50_000 * n for n in [500, *steps, 0]), width_hz)
    segments = split_plan(channels)
    assert sorted(n for one in segments for n in one.columns) == list(range(len(channels)))
    for one in segments:
        assert one.channels.centers_hz == tuple(channels.centers_hz[n] for n in one.columns)
        reach_hz = max(abs(hz - one.capture.center_hz) for hz in one.channels.centers_hz)
        assert reach_hz <= 960_000 + 1


def test_a_channel_wider_than_a_capture_is_refused():
    with pytest.raises(InputError, match="5 MHz wide"):
        split_plan(Channels((800_000_000, 805_000_000), 5e6))
