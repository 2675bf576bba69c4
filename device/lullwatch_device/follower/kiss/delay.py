"""How long after we write a packet it is on the air: a cautious guess, until it is measured."""

from collections import deque
from statistics import median
from typing import NamedTuple

import numpy as np

from lullwatch_models.occupancy import Flags

KEPT, NEAREST, LEAST = 32, 7, 3
"""The median of a few outvotes a packet that the modem held for a carrier, or that met another."""
LONGEST_START_MS = 50.0
"""After the cable. A packet that ends still later was on the air for longer than we reckoned."""
CLOCK_ERROR_MS = 5.0
ONSET_MS = 20.0
"""A burst that begins later than this after the cable is taken for a neighbour's."""


class Delays(NamedTuple):
    """A packet is on the air from `start_ms` after its writing until `end_ms` plus its air time."""

    start_ms: float
    end_ms: float


class Written(NamedTuple):
    at_ms: float
    wire_ms: float
    """Its time on a UART."""
    air_ms: float


class DelayMeter:
    """Learns from a modem's word that a packet has gone, or from the agent's receiver."""

    def __init__(self, has_uart: bool) -> None:
        self._has_uart = has_uart
        self._measured: deque[tuple[float, Delays]] = deque(maxlen=KEPT)
        self._unheard: deque[Written] = deque(maxlen=KEPT)
        self._burst_ms: float | None = None
        """When the burst that the receiver is hearing began."""
        self.is_audible = False
        """The receiver has heard so many of our packets that they can't all be neighbours'."""

    @property
    def is_listening(self) -> bool:
        return bool(self._unheard)

    def delays(self, wire_ms: float, start_ms: float) -> Delays:
        """For a packet of that time on a UART. `start_ms` is the make's longest after that."""
        if len(self._measured) < LEAST:
            earliest_ms = wire_ms if self._has_uart else 0.0
            return Delays(earliest_ms, max(wire_ms, earliest_ms + start_ms))
        # From one length to another the delay changes by the cable's time, or not at all.
        newest_first = reversed(self._measured)
        starts, ends = [], []
        for theirs_ms, one in sorted(newest_first, key=lambda m: abs(m[0] - wire_ms))[:NEAREST]:
            changes_ms = (wire_ms - theirs_ms, wire_ms - theirs_ms if self._has_uart else 0.0)
            starts.append(one.start_ms + min(changes_ms))
            ends.append(one.end_ms + max(changes_ms))
        return Delays(max(median(starts), 0), max(median(ends), 0))

    def forget(self) -> None:
        self._measured.clear()
        self._unheard.clear()
        self.is_audible = False

    def note_end(self, packet: Written, end_ms: float) -> None:
        delay_ms = end_ms - packet.at_ms - packet.air_ms
        if delay_ms >= -CLOCK_ERROR_MS:  # Or else the air time is only an upper bound.
            self._note(packet, min(delay_ms, packet.wire_ms + LONGEST_START_MS), delay_ms)

    def listen_for(self, packet: Written) -> None:
        self._unheard.append(packet)

    def hear(self, is_loud: Flags, first_ms: float, slot_ms: float) -> None:
        """Takes the channel's next slots, with our own packets still in them."""
        edges = np.flatnonzero(np.diff(is_loud, prepend=self._burst_ms is not None))
        for edge_ms in (first_ms + slot_ms * edges).tolist():
            if self._burst_ms is None:
                self._burst_ms = edge_ms
            else:
                self._match(self._burst_ms, edge_ms, slot_ms)
                self._burst_ms = None
        self._miss_before(self._burst_ms or first_ms + slot_ms * len(is_loud), slot_ms)

    def _match(self, start_ms: float, end_ms: float, slot_ms: float) -> None:
        self._miss_before(start_ms, slot_ms)
        if not self._unheard:
            return
        packet = self._unheard[0]
        is_ours = start_ms >= packet.at_ms - CLOCK_ERROR_MS - slot_ms
        if is_ours and end_ms - start_ms >= packet.air_ms / 2:
            # Packets that follow closely make one burst, which measures none of them.
            within = [one for one in self._unheard if one.at_ms + one.air_ms / 2 < end_ms]
            for _ in within:
                self._unheard.popleft()
            if within == [packet]:
                self._note(packet, start_ms - packet.at_ms, end_ms - packet.at_ms - packet.air_ms)
                self.is_audible |= len(self._measured) >= NEAREST

    def _miss_before(self, heard_ms: float, slot_ms: float) -> None:
        """Each packet that the receiver misses undoes one that may have been a neighbour's."""
        while self._unheard:
            if heard_ms <= self._unheard[0].at_ms + self._unheard[0].wire_ms + ONSET_MS + slot_ms:
                return
            self._unheard.popleft()
            if self._measured:
                self._measured.popleft()

    def _note(self, packet: Written, start_ms: float, end_ms: float) -> None:
        start_ms = max(start_ms, 0)
        self._measured.append((packet.wire_ms, Delays(start_ms, max(end_ms, start_ms))))
