import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.grid import lay_out
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError


def grid_for(rate_hz, slot_ms, width_hz=12_500):
    return lay_out(Capture(0, rate_hz), Channels((0,), width_hz), slot_ms)


@given(st.integers(48_000, 20_000_000), st.floats(0.25, 1000))
def test_overlapped_windows_leave_no_instant_blind(rate_hz, slot_ms):
    grid = grid_for(rate_hz, slot_ms)
    weight, hop = grid.window() ** 2, round(grid.step_samples)
    weight[: grid.fft_size - hop] += weight[hop:]
    np.testing.assert_allclose(weight[:hop], 1, atol=1e-6)


@given(st.integers(48_000, 20_000_000), st.sampled_from([250, 900, 1000, 1250, 15_000]))
def test_slot_time_is_exact_after_a_year(rate_hz, slot_us):
    grid = grid_for(rate_hz, slot_us / 1000)
    year_s = 365 * 86_400
    steps = grid.steps_before(year_s * rate_hz)
    assert steps == year_s * 10**6 // slot_us * grid.steps_per_slot
    assert grid.window_start(steps - 1) + grid.fft_size == year_s * rate_hz


@pytest.mark.parametrize(
    ("slot_ms", "width_hz", "message"),
    [
        (0, 12_500, "between 0.1 and 10000"),
        (float("nan"), 12_500, "between 0.1 and 10000"),
        (1, 195, "--slot-ms to 6 or more"),
        (1, 300_000, "outside the capture"),
    ],
)
def test_what_cannot_be_measured_is_refused(slot_ms, width_hz, message):
    with pytest.raises(InputError, match=message):
        grid_for(250_000, slot_ms, width_hz)
