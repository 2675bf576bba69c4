"""Test signals made in the time domain, with nothing in common with the product's simulator."""

from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import scipy.fft

from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.sensing.tuning import split_capture
from lullwatch_device.values.stream import Capture, SampleFormat, Samples

CENTER_HZ = 433_920_000


@dataclass
class Runs:
    """An `IqSource` that plays what it is given."""

    capture: Capture
    runs: list
    delay_s: float | None = None
    duration_s: float | None = None
    closed: bool = field(default=False, init=False)

    def samples(self):
        yield from self.runs

    def close(self):
        self.closed = True


class Air:
    """White noise, to which a test adds signals. By default, eight channels of 25 kHz."""

    def __init__(self, seconds, rate_hz=250_000, *, count=8, noise_lsb=4.0, seed=0):
        self.rate_hz = rate_hz
        self.channels = split_capture(Capture(CENTER_HZ, rate_hz), count)
        self._rng = np.random.default_rng(seed)
        self._noise_lsb = noise_lsb
        self.volts = self._noise(round(seconds * rate_hz))

    def during(self, start_s=0.0, end_s=None):
        end = None if end_s is None else round(end_s * self.rate_hz)
        return slice(round(start_s * self.rate_hz), end)

    def offset_hz(self, channel):
        return self.channels.centers_hz[channel] - CENTER_HZ

    def tone(self, offset_hz, snr_db, start_s=0.0, end_s=None):
        """The SNR is over the noise in one channel."""
        part = self.volts[self.during(start_s, end_s)]
        power = 10 ** (snr_db / 10) * 2 * self._noise_lsb**2 * self.channels.width_hz / self.rate_hz
        turns = np.arange(len(part)) * (offset_hz / self.rate_hz) + self._rng.random()
        part += np.sqrt(power) * np.exp(2j * np.pi * turns)
        return self

    def band(self, low_hz, high_hz, snr_db, start_s=0.0, end_s=None):
        """A signal like noise, `snr_db` over the floor between these offsets."""
        part = self.volts[self.during(start_s, end_s)]
        spectrum = scipy.fft.fft(self._noise(len(part)))
        hz = scipy.fft.fftfreq(len(part), 1 / self.rate_hz)
        part += 10 ** (snr_db / 20) * scipy.fft.ifft(spectrum * ((low_hz <= hz) & (hz < high_hz)))
        return self

    def filter(self, gain_db):
        """`gain_db` is a function of frequency, from -1 to 1 across the capture."""
        position = 2 * scipy.fft.fftfreq(len(self.volts))
        gain = (10 ** (gain_db(position) / 20)).astype(np.float32)
        self.volts = scipy.fft.ifft(scipy.fft.fft(self.volts) * gain)
        return self

    def louder(self, change_db, start_s=0.0, end_s=None):
        """Scales the whole capture. `change_db` may be a ramp, from its first value to its last."""
        part = self.volts[self.during(start_s, end_s)]
        ends_db = np.atleast_1d(change_db)
        part *= 10 ** (np.linspace(ends_db[0], ends_db[-1], len(part), dtype=np.float32) / 20)
        return self

    def iq(self, sample_format=SampleFormat.CU8):
        values = self.volts.view(np.float32).reshape(-1, 2) / 127.5 * sample_format.full_scale
        if sample_format is SampleFormat.CF32:
            return values
        limits = np.iinfo(sample_format.dtype)
        codes = np.clip(np.round(values + sample_format.zero), limits.min, limits.max)
        return codes.astype(sample_format.dtype)

    def source(self, runs=None, *, sample_format=SampleFormat.CU8, slot_ms=1, **options):
        runs = [Samples(0, self.iq(sample_format))] if runs is None else runs
        iq = Runs(Capture(CENTER_HZ, self.rate_hz, sample_format), runs)
        return DetectedSource(iq, self.channels, slot_ms=slot_ms, **options)

    def heard(self, runs=None, **options):
        return read(self.source(runs, **options))

    def cells(self, runs=None, **options):
        return read(self.source(runs, **options))[0]

    def _noise(self, samples):
        values = self._rng.standard_normal(2 * samples, np.float32)
        return (self._noise_lsb * values).view(np.complex64)


def read(source):
    """All of a source's cells and statuses, from blocks that must follow on without a break."""
    with closing(source):
        blocks = list(source.blocks())
    assert [block.first_slot for block in blocks] == [0] + [block.end_slot for block in blocks[:-1]]
    return (
        np.concatenate([block.cells for block in blocks]),
        np.concatenate([statuses(block) for block in blocks]),
    )


def statuses(block):
    return np.zeros(len(block.cells), np.uint8) if block.status is None else block.status
