"""The last ten minutes of occupancy, at two bits a cell, and the form in which it is pulled."""

import lzma
import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import cbor2
import msgspec
import numpy as np
from numpy.typing import NDArray

from lullwatch_device.values.stream import Block
from lullwatch_models.errors import RunError
from lullwatch_models.occupancy import BUSY, MAX_CHANNELS, UNKNOWN, Band, Cells, unknown_cells
from lullwatch_models.ring import Ring

SPAN_S = 600
MAX_BYTES = 24 * 2**20
"""Ten minutes of 167 channels at 1 ms. Wider plans keep less time."""
PACK_SLOTS = 2048
THOROUGH_BELOW_BYTES = 1_500_000
"""Thorough compression saves a sixth of the time on the wire, and takes ten times the CPU."""


@dataclass(frozen=True)
class Past:
    """The slots from `first_slot` to `end_slot`."""

    band: Band
    first_slot: int
    end_slot: int
    bits: NDArray[np.uint8]
    """`(2, channels, bytes)`: busy and unknown. The first bit is at a multiple of 8 slots."""

    def cells(self, first_slot: int, end_slot: int) -> Cells:
        """Slots from before `self.first_slot` are unknown."""
        lost = min(max(self.first_slot - first_slot, 0), end_slot - first_slot)
        cells = unknown_cells(end_slot - first_slot, self.bits.shape[1])
        if lost < len(cells):
            cells[lost:] = self._unpack(first_slot + lost, end_slot)
        return cells

    def _unpack(self, first_slot: int, end_slot: int) -> Cells:
        start, stop = (slot - self.first_slot // 8 * 8 for slot in (first_slot, end_slot))
        bits = np.unpackbits(self.bits[:, :, start // 8 : -(-stop // 8)], axis=2).view(np.int8)
        busy, unknown = bits[:, :, start % 8 : start % 8 + stop - start]
        return np.where(unknown, np.int8(UNKNOWN), busy).T

    def pieces(self, first_slot: int, slots: int = 4096) -> Iterator[Cells]:
        for first in range(first_slot, self.end_slot, slots):
            yield self.cells(first, min(first + slots, self.end_slot))

    def encode(self) -> bytes:
        fields = _Encoded(
            self.band.channels_hz,
            self.band.slot_ms,
            self.first_slot,
            self.end_slot,
            self.bits.tobytes(),
        )
        preset = 6 if self.bits.nbytes < THOROUGH_BELOW_BYTES else 1
        options = {"id": lzma.FILTER_LZMA2, "preset": preset, "dict_size": 2**18, "pb": 0}
        return lzma.compress(cbor2.dumps(msgspec.structs.asdict(fields)), filters=[options])

    @classmethod
    def decode(cls, data: bytes) -> Self:
        try:
            unpacker = lzma.LZMADecompressor(memlimit=MAX_BYTES)
            plain = unpacker.decompress(data, max_length=MAX_BYTES + 2**16)
            if not unpacker.eof:
                raise ValueError("it is cut short or too large")
            fields = msgspec.convert(cbor2.loads(plain), _Encoded)
            shape = 2, len(fields.channels_hz), -(-fields.end_slot // 8) - fields.first_slot // 8
            bits = np.frombuffer(fields.bits, np.uint8).reshape(shape)
        except (lzma.LZMAError, cbor2.CBORError, msgspec.MsgspecError, ValueError) as error:
            raise RunError(
                f"The agent's history arrived damaged ({error}).", "Pull again."
            ) from error
        return cls(
            Band(fields.channels_hz, fields.slot_ms), fields.first_slot, fields.end_slot, bits
        )


class _Encoded(msgspec.Struct):
    channels_hz: Annotated[tuple[int, ...], msgspec.Meta(min_length=1, max_length=MAX_CHANNELS)]
    slot_ms: Annotated[float, msgspec.Meta(gt=0)]
    first_slot: int
    end_slot: int
    bits: bytes


class RecentSlots:
    """One thread adds blocks, and any may take the past."""

    def __init__(self, band: Band) -> None:
        channels = len(band.channels_hz)
        self._band = band
        self._size = min(int(SPAN_S * 1000 / band.slot_ms) // 8, MAX_BYTES // 2 // channels - 1) + 1
        self._packed = Ring((2, channels), self._size, np.uint8)
        self._packed_bytes = 0
        self._loose = [unknown_cells(0, channels)]
        self.end_slot = 0
        self._lock = threading.Lock()

    def hear(self, block: Block) -> None:
        if not len(block.cells):
            return
        with self._lock:
            self.end_slot = block.end_slot
            if block.is_long_gap:
                self._skip(block)
                return
            self._loose.append(block.cells)
            if self.end_slot - 8 * self._packed_bytes >= min(PACK_SLOTS, 4 * self._size):
                self._pack_loose()

    def _pack_loose(self) -> None:
        cells = np.concatenate(self._loose)
        whole = len(cells) // 8
        fresh = _pack(cells[: 8 * whole])[:, :, -self._size :]
        self._packed_bytes += whole
        self._packed.write(self._packed_bytes - fresh.shape[2], fresh)
        self._loose = [cells[8 * whole :].copy()]

    def _skip(self, gap: Block) -> None:
        self._loose.append(gap.cells[: -gap.first_slot % 8])
        self._pack_loose()
        kept = min(gap.end_slot // 8 - self._packed_bytes, self._size)
        self._packed_bytes = gap.end_slot // 8
        unknown = _pack(gap.cells[:8])
        self._packed.write(
            self._packed_bytes - kept, np.broadcast_to(unknown, (*unknown.shape[:2], kept))
        )
        self._loose = [gap.cells[: gap.end_slot % 8]]

    def duty(self, channel: int, span_s: float) -> float | None:
        """The busy share of the slots heard in the last `span_s`, if any was."""
        past = self.past(self.end_slot - math.ceil(1000 * span_s / self._band.slot_ms))
        cells = replace(past, bits=past.bits[:, [channel]]).cells(past.first_slot, past.end_slot)
        heard = cells[cells != UNKNOWN]
        return float(heard.mean()) if len(heard) else None

    def past(self, since_slot: int = 0) -> Past:
        with self._lock:
            span_slots = int(SPAN_S * 1000 / self._band.slot_ms)
            oldest = max(8 * (self._packed_bytes - self._size), self.end_slot - span_slots)
            first = min(max(since_slot, oldest, 0), 8 * self._packed_bytes)
            packed = self._packed.span(first // 8, self._packed_bytes)
            bits = np.concatenate([packed, _pack(np.concatenate(self._loose))], axis=2)
            return Past(self._band, first, self.end_slot, bits)


def _pack(cells: Cells) -> NDArray[np.uint8]:
    return np.packbits([cells.T == BUSY, cells.T == UNKNOWN], axis=2)
