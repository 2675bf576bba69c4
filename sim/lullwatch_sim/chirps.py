"""LoRa's waveform: a preamble, then symbols of random data."""

import numpy as np

from lullwatch_models.fft import Complexes
from lullwatch_models.occupancy import Floats

PREAMBLE = (0,) * 8 + (24, 32)  # Plain chirps, then the sync word of a public network.
DELIMITER_SYMBOLS = 2.25  # Inverted chirps, which mark where the data begins.
DATA_SYMBOLS = 1024  # Over the longest packet's. An endless burst repeats them.


def packet_turns(chips: Floats, spreading_factor: int, seed: int) -> Floats:
    """The phase, in turns, at these times in chips from a packet's start. It never jumps."""
    size = 1 << spreading_factor
    data = np.random.default_rng(seed).integers(size, size=DATA_SYMBOLS)
    data_from = (len(PREAMBLE) + DELIMITER_SYMBOLS) * size
    is_data = chips >= data_from
    symbol, into = np.divmod(chips - is_data * data_from, size)
    values = np.array([*PREAMBLE, 0, 0, 0, *data])
    value = values[np.where(is_data, len(PREAMBLE) + 3 + symbol % DATA_SYMBOLS, symbol).astype(int)]

    def swept(chip: Floats) -> Floats:
        return chip * (chip / size - 1) / 2

    turns = swept((into + value) % size) - swept(value)
    return np.where(~is_data & (symbol >= len(PREAMBLE)), -turns, turns)


def phasors(turns: Floats) -> Complexes:
    radians = (2 * np.pi * (turns % 1)).astype(np.float32)
    return np.stack([np.cos(radians), np.sin(radians)], axis=1).view(np.complex64)[:, 0]
