import pytest

from lullwatch_device.follower.kiss.air_time import BitRate, LoRa


@pytest.mark.parametrize(("factor", "ms"), [(7, 56.6), (9, 185.3), (10, 370.7), (12, 1318.9)])
def test_lora_agrees_with_radiolib_on_20_bytes(factor, ms):
    assert LoRa(factor, 125e3).ms(20) == pytest.approx(ms, abs=0.05)


def test_fsk_agrees_with_radiolib_on_20_bytes():
    assert BitRate(50_000, overhead_bytes=12).ms(20) == pytest.approx(5.12)


@pytest.mark.parametrize(("factor", "rate", "bits_per_s"), [(7, 5, 5469), (8, 8, 1953)])
def test_long_lora_packets_approach_the_nominal_bit_rate(factor, rate, bits_per_s):
    """That is SF × bandwidth ÷ 2^SF × the coding rate."""
    ms = LoRa(factor, 125e3, rate).ms(100_000)
    assert 8e8 / ms == pytest.approx(bits_per_s, rel=0.001)
