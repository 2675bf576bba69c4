"""Tells a receiver's own DC offset from a carrier on the centre frequency, by its size alone."""

from lullwatch_device.sensing.grid import Grid
from lullwatch_device.values.stream import Capture, SampleFormat

OVER_CHANNEL = 20.0  # 13 dB over a channel's noise,
OVER_CAPTURE = 4.0  # but no more than 6 dB over the whole capture's.
# However low the noise, an offset may be this much of full scale.
RTL_SDR_OFFSET = 2 / 127.5  # Its own is under 1 LSB.
OTHER_OFFSET = 5 / 127.5  # Receivers that mix straight down to zero have more.


def own_offset_power(capture: Capture, grid: Grid, noise_power: float) -> float:
    """The power of the largest offset that is taken for the receiver's, in the samples' units."""
    sample_format = capture.format
    over_noise = min(OVER_CHANNEL * grid.channel_bins / grid.fft_size, OVER_CAPTURE)
    # Sixteen bits often hold twelve, so they say nothing of the true full scale.
    usual_scale = 0.0 if sample_format is SampleFormat.CS16 else sample_format.full_scale
    share = RTL_SDR_OFFSET if sample_format is SampleFormat.CU8 else OTHER_OFFSET
    return max(over_noise * noise_power, (share * (capture.full_scale or usual_scale)) ** 2)
