"""Cuts a server's stream into blocks that end where its chunks do, and times them.

A *chunk* is what a server sends in one go. rtl_tcp's are 256 KiB, but other servers send more,
less, or whatever they have. Only a chunk's last sample is fresh when it arrives, so a block that
ended anywhere else would seem late, and its samples would wait for the next chunk.
"""

import math
import time
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from socket import MSG_DONTWAIT, MSG_WAITALL
from threading import Thread

import numpy as np
from numpy.typing import NDArray

from lullwatch_device.receivers.receiver import QUEUE_S
from lullwatch_device.receivers.socket_reader import SocketReader
from lullwatch_device.receivers.timing.arrivals import Arrival
from lullwatch_device.values.stream import HEARTBEAT_S

USUAL_CHUNK_BYTES = 256 * 1024
TRANSIT_S = 0.025  # What such a chunk takes on 100 Mbit/s Ethernet, and a little more.
SETTLE_S = 0.5  # The server acknowledges nothing, and its slowest setting takes tens of ms.
SETTLE_CHUNKS = 3  # Two may hold samples from before that, and three show what is usual.
MAX_SETTLE_S = 10.0  # A server that is far too slow is left for the rate check to name.
PAUSE_S = 0.004  # The packets of one chunk follow each other more closely than this.
MIN_PAUSED_SHARE = 0.1  # A stream that pauses for less of its time has no chunks to speak of.
SAMPLE_BYTES = 2


class Inflow:
    """A thread that times each block as it arrives, however busy the consumer is."""

    def __init__(
        self, server: SocketReader, rate_hz: int, tick_s: float, patience_s: float
    ) -> None:
        """Returns once new settings have taken effect. Raises `OSError`, as after `patience_s`."""
        self._server = server
        self._bytes_per_s = SAMPLE_BYTES * rate_hz
        times_s, sizes = self._settle(patience_s)
        chunk_bytes = usual_chunk_bytes(times_s, sizes, self._bytes_per_s)
        chunks = max(round(tick_s * self._bytes_per_s) // chunk_bytes, 1)
        self._block_bytes = chunks * chunk_bytes
        self.block_s = self._block_bytes / self._bytes_per_s
        server.set_timeout(self.block_s * (chunks - 1) / chunks + 2 * PAUSE_S)
        self._half_sample = bytes(sum(sizes) % SAMPLE_BYTES)
        self._waiting: SimpleQueue[Arrival | Exception] = SimpleQueue()
        self._queued_samples = self._taken_samples = 0
        self._is_wanted = self._is_closed = False
        self._thread = Thread(target=self._run, name="rtl_tcp", daemon=True)
        self._thread.start()

    def read(self) -> Arrival | None:
        self._is_wanted = True
        try:
            arrival = self._waiting.get(timeout=HEARTBEAT_S)
        except Empty:
            return None
        if isinstance(arrival, Exception):
            raise arrival
        self._taken_samples += len(arrival.iq)
        return arrival

    def close(self) -> None:
        self._is_closed = True
        self._thread.join()

    def _settle(self, patience_s: float) -> tuple[list[float], list[int]]:
        """Discards all that may be from before the settings. Gives when each piece of it came."""
        scrap = memoryview(bytearray(USUAL_CHUNK_BYTES))
        times_s, sizes, silent_s, longest_s = [time.monotonic()], [0], 0.0, 0.0
        # Time alone would be fooled by a stalled network, and a count by a faster old rate.
        left_bytes = SETTLE_S * self._bytes_per_s + 2 * USUAL_CHUNK_BYTES
        while left_bytes > 0 or times_s[-1] - times_s[0] < SETTLE_S + SETTLE_CHUNKS * longest_s:
            self._server.check_stop()
            if times_s[-1] - times_s[0] > MAX_SETTLE_S:
                break
            if size := self._server.take(scrap):
                times_s.append(time.monotonic())
                sizes.append(size)
                longest_s = max(longest_s, min(times_s[-1] - times_s[-2], patience_s))
                left_bytes, silent_s = left_bytes - size, 0.0
            elif (silent_s := silent_s + HEARTBEAT_S) > patience_s:
                raise TimeoutError("It did not answer")
        return times_s, sizes

    def _run(self) -> None:
        most_samples = (QUEUE_S + self.block_s) * self._bytes_per_s / SAMPLE_BYTES
        try:
            while not self._is_closed:
                if self._server.is_readable() and len((arrival := self._receive()).iq):
                    is_full = self._queued_samples - self._taken_samples > most_samples
                    if self._is_wanted and not is_full:
                        self._queued_samples += len(arrival.iq)
                        self._waiting.put(arrival)
        except Exception as error:
            self._waiting.put(error)

    def _receive(self) -> Arrival:
        """A usual block. Less if the stream pauses first, and more if more has come already."""
        block = np.empty(2 * self._block_bytes, np.uint8)
        room, filled, at_s = block.data, len(self._half_sample), 0.0
        room[:filled] = self._half_sample
        while filled < self._block_bytes and not self._is_closed:
            if not (size := self._server.take(room[filled : self._block_bytes], MSG_WAITALL)):
                break
            filled, at_s = filled + size, time.monotonic()
        if size := self._server.take(room[filled:], MSG_DONTWAIT):
            filled, at_s = filled + size, time.monotonic()
        whole = filled - filled % SAMPLE_BYTES
        self._half_sample = bytes(room[whole:filled])
        return Arrival(at_s, block[:whole].reshape(-1, 2))


def usual_chunk_bytes(times_s: Sequence[float], sizes: Sequence[int], bytes_per_s: int) -> int:
    """From the pieces in which a stream came. It is one sample if the stream hardly pauses."""
    gaps_s = np.diff(times_s)
    is_pause = gaps_s > PAUSE_S
    if gaps_s[is_pause].sum() <= MIN_PAUSED_SHARE * gaps_s.sum():
        return SAMPLE_BYTES
    chunks = np.add.reduceat(sizes, np.flatnonzero(np.append(True, is_pause)))
    # A poor network splits chunks, but the wait for the next one still shows how long they are.
    awaited_bytes = (_usual(gaps_s[is_pause]) - TRANSIT_S) * bytes_per_s
    return SAMPLE_BYTES * math.ceil(max(_usual(chunks), awaited_bytes) / SAMPLE_BYTES)


def _usual(amounts: NDArray[np.float64]) -> float:
    """Half of the total lies in amounts that are no larger than this."""
    amounts = np.sort(amounts)
    return float(amounts[np.searchsorted(np.cumsum(amounts), amounts.sum() / 2)])
