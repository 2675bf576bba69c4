"""How long a packet of so many bytes is on the air."""

import math
from dataclasses import dataclass
from typing import TypeAlias

LONG_SYMBOL_MS = 16
"""From here on, LoRa's low data rate optimisation is on."""


@dataclass(frozen=True)
class Fixed:
    packet_ms: float

    def ms(self, size: int) -> float:
        return self.packet_ms


@dataclass(frozen=True)
class BitRate:
    bits_per_s: float
    overhead_bytes: int
    """What the modem adds: preamble, sync word, length and checksum."""

    def ms(self, size: int) -> float:
        return 8000 * (size + self.overhead_bytes) / self.bits_per_s


@dataclass(frozen=True)
class LoRa:
    """With an explicit header and a CRC."""

    spreading_factor: int
    bandwidth_hz: float
    coding_rate: int = 5
    """From 5 to 8, for 4/5 to 4/8."""
    preamble_symbols: int = 8

    @property
    def is_valid(self) -> bool:
        return (
            5 <= self.spreading_factor <= 12
            and 7e3 <= self.bandwidth_hz <= 2e6
            and 5 <= self.coding_rate <= 8
            and self.preamble_symbols < 2**16
        )

    def ms(self, size: int) -> float:
        """By section 6.1.4 of Semtech's SX1261/2 data sheet."""
        factor = self.spreading_factor
        symbol_ms = 1000 * (1 << factor) / self.bandwidth_hz
        sync_symbols, padding_bits = (6.25, 0) if factor < 7 else (4.25, 8)
        crc_bits, header_bits = 16, 20
        bits = max(8 * size + crc_bits + header_bits + padding_bits - 4 * factor, 0)
        block_bits = 4 * (factor - 2 if symbol_ms >= LONG_SYMBOL_MS else factor)
        payload_symbols = 8 + math.ceil(bits / block_bits) * self.coding_rate
        return (self.preamble_symbols + sync_symbols + payload_symbols) * symbol_ms


def meshcore_preamble(spreading_factor: int) -> int:
    return 32 if spreading_factor <= 8 else 16


AirTime: TypeAlias = Fixed | BitRate | LoRa
