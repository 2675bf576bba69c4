"""Turns ground truth into the 8-bit samples that a dongle would deliver.

Noise and signals are drawn as spectra, one symbol of about a millisecond at a time, and joined
with overlapping ramps. So the cost hardly depends on the number of channels, and a transmitter
keys up softly, as a real one must. LoRa's chirps are then added in the time domain.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.grid import slot_samples, taper
from lullwatch_device.sensing.tuning import check_inside
from lullwatch_device.values.stream import Capture, SampleFormat, Samples
from lullwatch_models.errors import InputError
from lullwatch_models.fft import Complexes, fast_size
from lullwatch_models.occupancy import Flags, Floats
from lullwatch_sim.chirps import packet_turns, phasors
from lullwatch_sim.emitters import Signal

BLOCK_S = 0.01  # As from a live dongle.
SYMBOL_S = 1e-3
SYMBOL_CYCLES = 12.5  # Width × symbol. Narrow channels get longer symbols, if the slot allows.
MIN_SYMBOL_SAMPLES = 12  # Leaves room for the ramps.
FFT_SYMBOLS = 1.35  # Ramps of 35% keep a signal about 40 dB down in the next channel.
OCCUPIED_FRACTION = 0.65  # Of a channel's width: about what narrow-band FM and FSK fill.
ROLL_OFF_ORDER = 6  # Flat in the middle, with a quarter of the droop at 80% of the span.

_QPSK = np.array([1, 1j, -1, -1j], np.complex64)


class Impairments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A dongle's impairments: the `[receiver]` table of a scenario."""

    noise_lsb: Annotated[float, msgspec.Meta(ge=0.1, le=100)] = 2.5
    """The rms noise on each of I and Q. More of it leaves less room before signals clip."""
    roll_off_db: Annotated[float, msgspec.Meta(ge=0, le=40)] = 5.0
    """How far the response has fallen at the band's edges."""
    dc_lsb: Annotated[float, msgspec.Meta(ge=0, le=100)] = 1.5
    image_rejection_db: Annotated[float, msgspec.Meta(ge=15, le=200)] = 35.0
    drift_db: Annotated[float, msgspec.Meta(ge=0, le=20)] = 0.5
    """The gain swings this far to either side, as a sine."""
    drift_period_s: Annotated[float, msgspec.Meta(ge=0.1, le=1e6)] = 30.0


class SimulatedIq:
    """An `IqSource` in which a channel carries a signal wherever `truth` is true.

    `truth` yields `(slots, channels)`. `snr_db` is each channel's signal over the noise in its
    width. For each of `signals`, `truth` has as many columns again, in which that is sent. The
    samples are always cu8, whatever format `capture` names.
    """

    delay_s: float | None = None
    duration_s: float | None = None

    def __init__(
        self,
        truth: Iterator[Flags],
        *,
        slot_ms: float,
        channels: Channels,
        snr_db: Sequence[float],
        capture: Capture,
        receiver: Impairments,
        seed: int,
        signals: Sequence[Signal] = (),
    ) -> None:
        check_inside(channels, capture)
        rate_hz = capture.sample_rate_hz
        if slot_samples(slot_ms, rate_hz) < MIN_SYMBOL_SAMPLES:
            raise InputError(
                f"A slot of {slot_ms:g} ms is too short to simulate at {rate_hz} samples a second.",
                "Lengthen the slot, or raise the sample rate.",
            )
        self.capture = Capture(capture.center_hz, rate_hz, SampleFormat.CU8)
        self._truth = truth
        self._closed = False
        self._receiver = receiver
        self._rng = np.random.default_rng(seed)
        self._seed, self._channels, self._signals = seed, channels, signals
        self._packets: dict[int, tuple[int, int]] = {}
        """For each column of chirps, the samples at which its latest burst began and has got to."""

        symbol_s = max(SYMBOL_S, SYMBOL_CYCLES / channels.width_hz)
        self._symbols_per_slot = max(1, math.floor(round(slot_ms / 1e3 / symbol_s, 6)))
        self._symbol_samples = slot_samples(slot_ms, rate_hz) / self._symbols_per_slot
        self._block_symbols = max(1, round(BLOCK_S * rate_hz / self._symbol_samples))
        size = fast_size(FFT_SYMBOLS * float(self._symbol_samples))
        self._ramp = size - round(self._symbol_samples)
        self._window = taper(size, self._ramp)

        droop_db = receiver.roll_off_db * (2 * np.fft.fftfreq(size)) ** ROLL_OFF_ORDER
        self._response = (receiver.noise_lsb * 10 ** (-droop_db / 20)).astype(np.float32)

        width_bins = channels.width_hz * size / rate_hz
        count = max(1, round(OCCUPIED_FRACTION * width_bins))
        middles = (np.array(channels.centers_hz) - capture.center_hz) * size / rate_hz
        self._bins = np.round(middles - (count - 1) / 2).astype(int)[:, None] + np.arange(count)
        # The noise has a power of 2 in each bin.
        self._noise_amplitude = math.sqrt(2 * width_bins / count)
        self._snr_db = [db for db, _ in zip(snr_db, channels.centers_hz, strict=True)]
        dc_turn, image_turn = np.exp(2j * np.pi * self._rng.random(2))
        self._dc = np.complex64(receiver.dc_lsb * dc_turn)
        self._image = np.complex64(10 ** (-receiver.image_rejection_db / 20) * image_turn)

    def samples(self) -> Iterator[Samples]:
        size = len(self._window)
        # Ramps straddle the symbols' boundaries, so the first begins before sample 0.
        first_sample = -(self._ramp // 2)
        symbol = 0
        overlap = np.zeros(0, np.complex64)
        for busy in self._busy_blocks():
            if self._closed:
                return
            starts = [int((symbol + n) * self._symbol_samples) for n in range(len(busy) + 1)]
            length = starts[-1] - starts[0]
            air = np.zeros(length + size, np.complex64)
            air[: len(overlap)] = overlap
            for start, waveform in zip(starts, self._waveforms(symbol, busy), strict=False):
                air[start - starts[0] :][:size] += waveform
            for column, channel, signal in self._senders(busy):
                if signal.spreading_factor:
                    changes = np.diff(busy[:, column], prepend=False, append=False)
                    for first, end in np.flatnonzero(changes).reshape(-1, 2):
                        chirps = self._chirps(column, channel, signal, starts[first], starts[end])
                        air[starts[first] - first_sample :][: len(chirps)] += chirps
            yield self._digitise(first_sample, air[:length])
            overlap = air[length:]
            first_sample += length
            symbol += len(busy)
        if symbol:
            yield self._digitise(first_sample, overlap[: self._ramp // 2])

    def close(self) -> None:
        self._closed = True

    def _busy_blocks(self) -> Iterator[Flags]:
        """Regroups the truth as `(symbols, channels)`, in equal blocks but for the last."""
        per_slot, size = self._symbols_per_slot, self._block_symbols
        slots = np.zeros((0, len(self._bins) * (1 + len(self._signals))), np.bool_)
        used = 0  # Symbols of `slots` that have gone out.
        for chunk in self._truth:
            slots = np.concatenate([slots[used // per_slot :], chunk])
            used %= per_slot
            while used + size <= len(slots) * per_slot:
                yield slots[np.arange(used, used + size) // per_slot]
                used += size
        if used < len(slots) * per_slot:
            yield slots[np.arange(used, len(slots) * per_slot) // per_slot]

    def _waveforms(self, first_symbol: int, busy: Flags) -> Complexes:
        """`(symbols, samples)`, each with its ramps."""
        # A short last block draws as much as a full one, so it is the start of a longer run's.
        drawn, count = self._block_symbols, len(busy)
        noise = self._rng.standard_normal((drawn, 2 * len(self._window)), np.float32)
        phases = self._rng.integers(len(_QPSK), size=(drawn, *self._bins.shape), dtype=np.uint8)
        spectra = noise[:count].view(np.complex64)
        for column, channel, signal in self._senders(busy):
            if not signal.spreading_factor:
                own = phases[:count, channel]
                if column != channel:  # Two senders on one channel must not add up in phase.
                    rng = np.random.default_rng([self._seed, column, first_symbol])
                    own = rng.integers(len(_QPSK), size=own.shape, dtype=np.uint8)
                amplitude = self._noise_amplitude * 10 ** (signal.snr_db / 20)
                spectra[:, self._bins[channel]] += amplitude * _QPSK[own] * busy[:, column, None]

        gain = self._gain((first_symbol + np.arange(count)) * float(self._symbol_samples))
        spectra *= self._response * gain[:, None].astype(np.float32)
        return np.asarray(np.fft.ifft(spectra, norm="ortho") * self._window, np.complex64)

    def _senders(self, busy: Flags) -> Iterator[tuple[int, int, Signal]]:
        """The columns that are ever busy, each with its channel and signal."""
        for column in np.flatnonzero(busy.any(axis=0)).tolist():
            layer, channel = divmod(column, len(self._bins))
            signal = self._signals[layer - 1] if layer else Signal(self._snr_db[channel])
            yield column, channel, signal

    def _chirps(self, column: int, channel: int, signal: Signal, first: int, end: int) -> Complexes:
        """These samples of a packet, which goes on from the column's last if they adjoin."""
        began, reached = self._packets.get(column, (first, first))
        began = began if reached == first else first
        self._packets[column] = began, end
        rate_hz, width_hz = self.capture.sample_rate_hz, self._channels.width_hz
        fast = 1 + signal.ppm / 1e6
        offset_hz = self._channels.centers_hz[channel] * fast - self.capture.center_hz
        times_s = np.arange(first - began, end - began) / rate_hz
        turns = packet_turns(
            times_s * width_hz * fast, signal.spreading_factor or 0, began + column
        )
        response = self._response[round(offset_hz / rate_hz * len(self._response))]
        amplitude = math.sqrt(2 * 10 ** (signal.snr_db / 10) * width_hz / rate_hz)
        waveform = phasors((-turns if signal.inverted else turns) + offset_hz * times_s)
        return waveform * np.float32(amplitude * response * self._gain(np.array(first)))

    def _gain(self, samples: Floats) -> Floats:
        turns = samples / self.capture.sample_rate_hz / self._receiver.drift_period_s
        return 10 ** (self._receiver.drift_db * np.sin(2 * np.pi * turns) / 20)

    def _digitise(self, first_sample: int, air: Complexes) -> Samples:
        air = air[max(0, -first_sample) :]
        volts = (air + self._image * air.conj() + self._dc).view(np.float32)
        codes: NDArray[np.uint8] = np.clip(volts + 128, 0, 255).astype(np.uint8)
        return Samples(max(0, first_sample), codes.reshape(-1, 2))
