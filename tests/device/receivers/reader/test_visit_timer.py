import pytest

from lullwatch_device.receivers.reader.sinks import VisitTimer


def ends_ms(arrivals_ms):
    timer = VisitTimer(0.01, buffers=8)
    ends_s = [timer.end_s(at_ms / 1000, 0.01) for at_ms in arrivals_ms]
    return [end_s and round(1000 * end_s) for end_s in ends_s]


@pytest.mark.parametrize(
    ("arrivals_ms", "expected_ms"),
    [
        pytest.param([50, 60, 73, 80], [None, 60, 70, 80], id="prompt"),
        pytest.param([54, 60, 70], [None, 60, 70], id="the first a little late"),
        pytest.param([78, 78, 78, 80, 90], [None, None, None, None, 90], id="a rush at first"),
        pytest.param([50, 60, 95, 95, 95, 100], [None, 60, 70, 80, 90, 100], id="a stall"),
        pytest.param([50, 60, 300, 300, 310], [None, 60, None, None, 310], id="an overrun"),
    ],
)
def test_a_block_is_dated_by_the_promptest_or_not_at_all(arrivals_ms, expected_ms):
    assert ends_ms(arrivals_ms) == expected_ms
