"""Mock KISS modems on a shared channel, which use none of lullwatch's code.

They follow the KISS specification, and MeshCore's docs/kiss_modem_protocol.md. Times are in ms.
"""

import math
import os
import pty
import random
import select
import threading
import time
import tty
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

TX_DELAY, PERSISTENCE, SLOT_TIME = 1, 2, 3
BYTE_MS = 10_000 / 115_200
LOOK_MS = 0.5


def framed(*bodies):
    escapes = {0xC0: b"\xdb\xdc", 0xDB: b"\xdb\xdd"}
    escaped = (b"".join(escapes.get(byte, bytes([byte])) for byte in body) for body in bodies)
    return b"".join(b"\xc0" + one + b"\xc0" for one in escaped)


class Deframer:
    def __init__(self):
        self._body, self._escaped = bytearray(), False

    def feed(self, data):
        bodies = []
        for byte in data:
            if byte == 0xC0:
                bodies += [bytes(self._body)] if self._body else []
                self._body.clear()
            elif self._escaped:
                self._body.append({0xDC: 0xC0, 0xDD: 0xDB}[byte])
            elif byte != 0xDB:
                self._body.append(byte)
            self._escaped = byte == 0xDB
        return bodies


@dataclass
class Sent:
    modem: "Modem"
    packet: bytes
    start_ms: float
    end_ms: float
    is_lost: bool = False


class Channel:
    """Any overlap loses a packet: with a neighbour's burst, or with another modem's packet."""

    def __init__(self, is_clear=lambda start_ms, length_ms: True):
        self.modems, self.log, self._is_clear = [], [], is_clear

    def has_carrier(self, now_ms):
        ours = any(one.start_ms < now_ms < one.end_ms for one in self.log[-4:])
        return ours or not self._is_clear(now_ms, 0)

    def begin(self, sent):
        sent.is_lost = not self._is_clear(sent.start_ms, sent.end_ms - sent.start_ms)
        for other in self.log[-4:]:
            if other.end_ms > sent.start_ms:
                sent.is_lost = other.is_lost = True
        self.log.append(sent)

    def end(self, sent):
        for modem in self.modems:
            if modem is not sent.modem and not sent.is_lost:
                modem.hear(sent.packet)


class Modem:
    """p-persistent CSMA behind a cable at 115200 baud. A plain one is on the air during TXDELAY."""

    def __init__(self, channel, air_ms, is_meshcore=False, tx_delay=None):
        self.channel, self.air_ms, self.is_meshcore = channel, air_ms, is_meshcore
        self.given, self.output, self.is_mute = [], b"", False
        self._tx_delay = (50 if is_meshcore else 0) if tx_delay is None else tx_delay
        self._rng = random.Random(len(channel.modems))
        self._deframer, self._cable, self._cable_free_ms = Deframer(), deque(), -math.inf
        self._packets, self._sending, self._wait_ms, self._has_won = deque(), None, 0, False
        self.restart()
        channel.modems.append(self)

    def restart(self):
        self.parameters = {TX_DELAY: self._tx_delay, PERSISTENCE: 63, SLOT_TIME: 10}

    def feed(self, data, now_ms):
        for body in self._deframer.feed(data):
            self._cable_free_ms = max(self._cable_free_ms, now_ms) + BYTE_MS * len(framed(body))
            self._cable.append((self._cable_free_ms, body))

    def hear(self, packet):
        self.output += framed(b"\0" + packet)
        self._say(b"\xf9\x28\xb0")

    def run(self, now_ms):
        """Gives the time at which to call it again."""
        while self._cable and self._cable[0][0] <= now_ms:
            self._take(self._cable.popleft()[1], now_ms)
        if self._sending and now_ms >= self._wait_ms:
            self.channel.end(self._sending)
            self._sending = None
            self._packets.popleft()
            self._say(b"\xf8\x01")
        while self._packets and now_ms >= self._wait_ms:
            self._contend(now_ms)
        arrives_ms = self._cable[0][0] if self._cable else math.inf
        return min(arrives_ms, self._wait_ms if self._packets else math.inf)

    def _contend(self, now_ms):
        delay_ms = 10 * self.parameters[TX_DELAY]
        if self._has_won:
            length_ms = self.air_ms(len(self._packets[0])) + (0 if self.is_meshcore else delay_ms)
            self._sending = Sent(self, self._packets[0], now_ms, now_ms + length_ms)
            self._has_won, self._wait_ms = False, self._sending.end_ms
            self.channel.begin(self._sending)
        elif self.channel.has_carrier(now_ms):
            self._wait_ms = now_ms + LOOK_MS
        elif self._rng.randrange(256) <= self.parameters[PERSISTENCE]:
            self._has_won, self._wait_ms = True, now_ms + (delay_ms if self.is_meshcore else 0)
        else:
            self._wait_ms = now_ms + 10 * self.parameters[SLOT_TIME]

    def _take(self, body, now_ms):
        self.given.append(body)
        if body[0] == 0 and self.is_meshcore and self._packets:
            self._say(b"\xf1\x07")
        elif body[0] == 0 and (not self.is_meshcore or 1 < len(body) <= 256):
            self._packets.append(body[1:])
        elif body[0] in self.parameters:
            self.parameters[body[0]] = body[1]
        elif body == b"\x06\x0e":
            self._say(bytes([0x8E, self.channel.has_carrier(now_ms)]))

    def _say(self, event):
        if self.is_meshcore and not self.is_mute:
            self.output += framed(b"\x06" + event)


class Bench:
    """Runs modems against the clock, each behind a pty that is linked in `folder`."""

    def __init__(self, folder, modems, zero_s=0.0):
        self.ports = [folder / f"modem{number}" for number in range(len(modems))]
        self._modems, self._zero_s, self._fds = modems, zero_s, {}
        self._lock, self._is_done = threading.Lock(), False
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        for number in range(len(self._modems)):
            self.plug(number)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._is_done = True
        self._thread.join()
        for number in list(self._fds):
            self.unplug(number)

    def plug(self, number):
        near, far = pty.openpty()
        tty.setraw(far)
        os.set_blocking(near, False)
        self._modems[number].restart()
        self.ports[number].symlink_to(os.ttyname(far))
        with self._lock:
            self._fds[number] = near, far

    def unplug(self, number):
        self.ports[number].unlink()
        with self._lock:
            for fd in self._fds.pop(number):
                os.close(fd)

    def _now_ms(self):
        return 1000 * (time.monotonic() - self._zero_s)

    def _run(self):
        while not self._is_done:
            with self._lock:
                ends = {near: self._modems[number] for number, (near, _) in self._fds.items()}
                for fd, modem in ends.items():
                    with suppress(BlockingIOError):
                        modem.feed(os.read(fd, 4096), self._now_ms())
                wake_ms = min(modem.run(self._now_ms()) for modem in self._modems)
                for fd, modem in ends.items():
                    with suppress(BlockingIOError):
                        modem.output = modem.output[os.write(fd, modem.output) :]
            with suppress(OSError):  # One may have been unplugged since.
                select.select(ends, [], [], min(max(wake_ms - self._now_ms(), 0) / 1000, 0.05))
