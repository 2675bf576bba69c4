"""LoRa packets in noise, from the modulation's definition and not the product's simulator."""

import numpy as np

from lullwatch_device.config.channels import Channels, ChirpSearch
from lullwatch_device.sensing.chirps.hindsight import with_hindsight
from tests.device.sensing.air import CENTER_HZ, Air

LIMIT_DB = {7: -7.5, 8: -10, 9: -12.5, 10: -15, 11: -17.5, 12: -20}
"""Where an SX1276 stops decoding."""


class LoraAir(Air):
    def __init__(self, seconds, offsets_hz=(70_000,), width_hz=125_000, rate_hz=500_000, **options):
        super().__init__(seconds, rate_hz, **options)
        centers_hz = tuple(CENTER_HZ + hz for hz in offsets_hz)
        self.channels = Channels(centers_hz, width_hz, chirps=ChirpSearch.ON_CHANNELS)

    def packet(self, channel, factor, snr_db, start_s, symbols=40, *, sign=1, error_hz=0):
        """Payload symbols only. Returns when it ends."""
        size, width_hz = 2**factor, self.channels.width_hz
        end_s = start_s + symbols * size / width_hz
        part = self.volts[self.during(start_s, end_s)]
        chips = (np.arange(len(part)) / self.rate_hz * width_hz + self._rng.random()) / size
        values = self._rng.integers(size, size=symbols + 1) / size
        hz = sign * width_hz * ((chips + values[chips.astype(int)]) % 1 - 0.5)
        turns = np.cumsum(hz + self.offset_hz(channel) + error_hz) / self.rate_hz
        power = 10 ** (snr_db / 10) * 2 * self._noise_lsb**2 * width_hz / self.rate_hz
        part += np.sqrt(power) * np.exp(2j * np.pi * (turns % 1).astype(np.float32))
        return end_s

    def recorded(self, runs=None, *, slot_ms=10, **options):
        """The cells with hindsight, and the chirps."""
        source = self.source(runs, slot_ms=slot_ms, read_ahead=True, **options)
        blocks = list(with_hindsight(source.blocks(), slot_ms))
        chirps = [one for block in blocks for one in block.chirps or ()]
        return np.concatenate([block.cells for block in blocks]), chirps
