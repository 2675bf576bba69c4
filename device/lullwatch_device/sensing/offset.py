"""Tells a receiver's own DC offset from a carrier on the centre frequency.

The clean-up takes both out of the samples. It was a carrier if it is larger than any receiver's
offset, or if it has just grown.
"""

import math

from lullwatch_device.sensing.grid import Grid
from lullwatch_device.values.stream import Capture, SampleFormat

OVER_CHANNEL = 20.0  # 13 dB over a channel's noise,
OVER_CAPTURE = 4.0  # but no more than 6 dB over the whole capture's.
# However low the noise, an offset may be this much of full scale.
RTL_SDR_OFFSET = 2 / 127.5  # Its own is under 1 LSB.
OTHER_OFFSET = 5 / 127.5  # Receivers that mix straight down to zero have more.
HEADROOM = 140  # 43 dB from the noise to full scale, where that has to be guessed.
TWELVE_BITS = 2048


def offset_limits(capture: Capture, grid: Grid, noise_power: float) -> tuple[float, float]:
    """The powers of the largest offset, and of the largest change in one, in the samples' units."""
    sample_format, guess = capture.format, HEADROOM * math.sqrt(noise_power)
    full_scale = capture.swing
    if not capture.full_scale and sample_format is SampleFormat.CS16:  # It often holds fewer bits.
        full_scale = min(max(guess, TWELVE_BITS), full_scale)
    elif noise_power > full_scale**2:  # Floats that count a converter's codes.
        full_scale = guess
    share = RTL_SDR_OFFSET if sample_format is SampleFormat.CU8 else OTHER_OFFSET
    change = min(OVER_CHANNEL * grid.channel_bins / grid.fft_size, OVER_CAPTURE) * noise_power
    return max(change, (share * full_scale) ** 2), change
