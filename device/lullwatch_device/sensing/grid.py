"""How samples are cut into slots and steps, and FFT bins into sub-bands.

A step is one FFT. A slot is a whole number of steps, but neither need be a whole number of
samples: boundaries are rounded from exact fractions, so slot time never drifts.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.tuning import check_inside
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError
from lullwatch_models.fft import fast_size
from lullwatch_models.occupancy import Floats

MIN_SLOT_MS = 0.1  # Shorter, and a frame is over before a line of advice could be sent.
MAX_SLOT_MS = 10_000  # Advice on anything slower would come too late to be of use.
MIN_SLOT_SAMPLES = 12  # Gives the smallest FFT that still has sub-bands to compare.
STEP_S = 1e-3  # Resolves 12.5 kHz channels, and a live block of such FFTs stays in the cache.
LONG_STEP_S = 8e-3  # Longer steps would leave the floor too few to follow a gain change.
STEP_SAMPLES = 128  # At low rates, steps grow to this if the slot allows.
CHANNEL_CYCLES = 12.5  # Width × step at which leakage into the next channel is about -35 dBc.
WINDOW_STEPS = 1.28  # Ramps of 28% cost little SNR, and make 2400 samples an FFT of 3072.
SUBBAND_BINS = 16  # Enough to tell a weak signal from noise within one step.
MIN_SUBBAND_BINS = 4
SUBBANDS = (32, 256)  # Enough points to fit the floor's shape; few enough to keep that cheap.


@dataclass(frozen=True)
class Grid:
    sample_rate_hz: int
    steps_per_slot: int
    step_samples: Fraction
    fft_size: int
    subbands: int
    channel_bins: int
    """The same for every channel, so that all have the same noise statistics."""

    @cached_property
    def samples_per_steps(self) -> tuple[int, int]:
        """`step_samples` as plain integers, which are much quicker to work with."""
        return self.step_samples.as_integer_ratio()

    @cached_property
    def step_s(self) -> float:
        return float(self.step_samples / self.sample_rate_hz)

    @property
    def subband_bins(self) -> int:
        return self.fft_size // self.subbands

    @property
    def ramp_samples(self) -> int:
        return self.fft_size - round(self.step_samples)

    def steps_in(self, duration_s: float) -> int:
        return max(1, round(duration_s / self.step_s))

    def window(self) -> Floats:
        return taper(self.fft_size, self.ramp_samples)

    def window_start(self, step: int) -> int:
        """A window ends where its step does, so that no slot waits for a later sample.

        The first would begin before sample 0, and is moved up to it.
        """
        samples, steps = self.samples_per_steps
        return max(0, (step + 1) * samples // steps - self.fft_size)

    def steps_before(self, sample: int) -> int:
        """How many windows end at or before this sample."""
        if sample < self.fft_size:
            return 0
        samples, steps = self.samples_per_steps
        return ((sample + 1) * steps - 1) // samples

    def first_step_from(self, sample: int) -> int:
        """The first step whose window holds no earlier sample."""
        return self.steps_before(sample + self.fft_size - 1)


def lay_out(capture: Capture, channels: Channels, slot_ms: float) -> Grid:
    """Raises an `InputError` if these channels can't be measured in such slots."""
    check_inside(channels, capture)
    rate_hz = capture.sample_rate_hz
    _check_slot(slot_ms, rate_hz, channels.width_hz)

    sharp_s = min(max(CHANNEL_CYCLES / channels.width_hz, STEP_SAMPLES / rate_hz), LONG_STEP_S)
    step_s = max(STEP_S, sharp_s, 1 / channels.width_hz, MIN_SLOT_SAMPLES / rate_hz)
    steps_per_slot = max(1, math.floor(round(slot_ms / 1e3 / step_s, 6)))
    step_samples = slot_samples(slot_ms, rate_hz) / steps_per_slot
    size = fast_size(WINDOW_STEPS * float(step_samples))

    bin_hz = rate_hz / size
    # Rounding mostly up leaves no hole between adjacent channels for a tone to hide in.
    bins = min(size, math.ceil(channels.width_hz / bin_hz - 0.25))
    return Grid(rate_hz, steps_per_slot, step_samples, size, _count_subbands(size), bins)


def slot_samples(slot_ms: float, sample_rate_hz: int) -> Fraction:
    """A slot's exact length, taking 0.9 to mean 9/10 rather than the nearest float."""
    return Fraction(slot_ms).limit_denominator(10**6) * sample_rate_hz / 1000


def taper(size: int, ramp: int) -> Floats:
    """A flat window with sine ramps. Overlapped by one ramp, the squares sum to 1."""
    rise = np.sin(np.pi / 2 * (np.arange(ramp) + 0.5) / ramp)
    return np.concatenate([rise, np.ones(size - 2 * ramp), rise[::-1]]).astype(np.float32)


def _check_slot(slot_ms: float, rate_hz: int, width_hz: float) -> None:
    if not MIN_SLOT_MS <= slot_ms <= MAX_SLOT_MS:
        raise InputError(
            f"The detector can't work with slots of {slot_ms:g} ms.",
            f"Set --slot-ms between {MIN_SLOT_MS:g} and {MAX_SLOT_MS:g}.",
        )
    least_ms = 1e3 * max(1 / width_hz, MIN_SLOT_SAMPLES / rate_hz)
    if slot_ms < least_ms:
        raise InputError(
            f"A slot of {slot_ms:g} ms is too short to resolve a channel {width_hz:g} Hz wide"
            f" at {rate_hz} samples a second.",
            f"Set --slot-ms to {math.ceil(least_ms)} or more, or use fewer, wider channels.",
        )


def _count_subbands(fft_size: int) -> int:
    wanted = min(max(fft_size / SUBBAND_BINS, SUBBANDS[0]), SUBBANDS[1])
    most = min(fft_size // MIN_SUBBAND_BINS, 2 * SUBBANDS[1])
    even_divisors = (count for count in range(2, most + 1, 2) if fft_size % count == 0)
    return min(even_divisors, key=lambda count: abs(math.log(count / wanted)))
