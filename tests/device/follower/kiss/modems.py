"""Mock KISS modems on a shared channel, which use none of lullwatch's code.

They follow the KISS specification, and the firmware of MeshCore and of RNode. Times are in ms.
"""

import math
import os
import pty
import random
import re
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


def until(condition):
    give_up_s = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up_s
        time.sleep(0.01)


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
    """A plain one: p-persistent CSMA behind a cable. It is on the air during TXDELAY."""

    def __init__(self, channel, air_ms, tx_delay=0, byte_ms=BYTE_MS, start_ms=0):
        self.channel, self.air_ms = channel, air_ms
        self.given, self.raw, self.output, self.deaf_until_ms = [], b"", b"", -math.inf
        self._tx_delay, self._byte_ms, self._start_ms = tx_delay, byte_ms, start_ms
        self._rng = random.Random(len(channel.modems))
        self._deframer, self._cable, self._cable_free_ms = Deframer(), deque(), -math.inf
        self._packets, self._sending, self._wait_ms, self._has_won = deque(), None, 0, False
        self.restart()
        channel.modems.append(self)

    def restart(self):
        self.parameters = {TX_DELAY: self._tx_delay, PERSISTENCE: 63, SLOT_TIME: 10}

    def feed(self, data, now_ms):
        if now_ms < self.deaf_until_ms:
            return
        self.raw += data
        for body in self._deframer.feed(data):
            wire_ms = self._byte_ms * len(framed(body))
            self._cable_free_ms = max(self._cable_free_ms, now_ms) + wire_ms
            self._cable.append((self._cable_free_ms, body))

    def hear(self, packet):
        self.output += framed(b"\0" + packet)

    def run(self, now_ms):
        """Gives the time at which to call it again."""
        while self._cable and self._cable[0][0] <= now_ms:
            self.given.append(body := self._cable.popleft()[1])
            self._take(body, now_ms)
        if self._sending and now_ms >= self._wait_ms:
            self.channel.end(self._sending)
            self._sending = None
            self._finish(self._packets.popleft()[0])
        while self._packets and now_ms >= self._wait_ms:
            self._contend(now_ms)
        arrives_ms = self._cable[0][0] if self._cable else math.inf
        return min(arrives_ms, self._wait_ms if self._packets else math.inf)

    def _contend(self, now_ms):
        (_, packet, came_ms), (silent_ms, keyed_ms) = self._packets[0], self._delays_ms()
        if self._has_won:
            self._sending = Sent(self, packet, now_ms, now_ms + keyed_ms + self.air_ms(len(packet)))
            self._has_won, self._wait_ms = False, self._sending.end_ms
            self.channel.begin(self._sending)
        elif self.channel.has_carrier(now_ms) and now_ms < came_ms + self._patience_ms():
            self._wait_ms = now_ms + LOOK_MS
        elif self._rng.randrange(256) <= self.parameters[PERSISTENCE]:
            self._has_won, self._wait_ms = True, now_ms + silent_ms + self._start_ms
        else:
            self._wait_ms = now_ms + 10 * self.parameters[SLOT_TIME]

    def _delays_ms(self):
        return 0, 10 * self.parameters[TX_DELAY]

    def _patience_ms(self):
        return math.inf

    def _take(self, body, now_ms):
        if body[0] in (0, 0x0C):
            head = body[: 3 if body[0] else 1]
            self._packets.append((head, body[len(head) :], now_ms))
        elif body[0] in self.parameters:
            self.parameters[body[0]] = body[1]

    def _finish(self, head):
        if head[0] == 0x0C:
            self.output += framed(head)


class MeshCore(Modem):
    """It holds one packet, and is silent during TXDELAY."""

    def __init__(self, channel, air_ms, tx_delay=50, **cable):
        super().__init__(channel, air_ms, tx_delay, **cable)
        self.is_mute = False

    def restart(self):
        super().restart()
        self.radio, self.power = bytes(10), None

    def hear(self, packet):
        super().hear(packet)
        self.say(b"\xf9\x28\xb0")

    def say(self, event):
        if not self.is_mute:
            self.output += framed(b"\x06" + event)

    def _delays_ms(self):
        return 10 * self.parameters[TX_DELAY], 0

    def _patience_ms(self):
        return 1.5 * self.air_ms(255)

    def _take(self, body, now_ms):
        if body[0] == 0 and self._packets:
            self.say(b"\xf1\x07")
        elif body[0] == 6:
            self.say(self._answer(body[1], body[2:], now_ms))
        elif body[0] != 0x0C and 1 < len(body) <= 256:
            super()._take(body, now_ms)

    def _answer(self, command, data, now_ms):
        if command in (0x09, 0x0A):
            setattr(self, "radio" if command == 0x09 else "power", data)
            return b"\xf0"
        answers = {
            0x01: bytes(32),
            0x0B: self.radio,
            0x0E: bytes([self.channel.has_carrier(now_ms)]),
            0x0F: int(self.air_ms(data[0]) if data else 0).to_bytes(4, "little"),
            0x11: b"\x01\x00",
            0x16: b"mock",
            0x17: b"",
        }
        return bytes([command | 0x80]) + answers[command] if command in answers else b"\xf1\x05"

    def _finish(self, head):
        self.say(b"\xf8\x01")


class RNode(Modem):
    """KISS's slot time is its power."""

    def restart(self):
        self.parameters, self.powers_dbm = {TX_DELAY: 0, PERSISTENCE: 255}, []

    def _take(self, body, now_ms):
        if body == b"\x08\x73":
            self.output += framed(b"\x08\x46")
        elif body[0] == 3:
            self.powers_dbm.append(body[1])
            self.output += framed(body)
        elif body[0] == 0:
            super()._take(body, now_ms)


class LoRaPrs(Modem):
    """Command 8 restarts it. Each frame needs two FENDs of its own, or else it is skipped."""

    restarts, _stream = 0, b""

    def feed(self, data, now_ms):
        self._stream += data
        while found := re.search(rb"\xc0([^\xc0]+)\xc0", self._stream):
            self._stream = self._stream[found.end() :]
            self.restarts += found[1][0] == 8
            super().feed(found[0], now_ms)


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
        time.sleep(0.05)  # For what is still on a cable.
        self._is_done = True
        self._thread.join()
        for number in list(self._fds):
            self.unplug(number)

    def plug(self, number):
        near, far = pty.openpty()
        tty.setraw(far)
        os.set_blocking(near, False)
        self.call(self._modems[number].restart)
        self.ports[number].symlink_to(os.ttyname(far))
        with self._lock:
            self._fds[number] = near, far

    def unplug(self, number):
        self.ports[number].unlink()
        with self._lock:
            for fd in self._fds.pop(number):
                os.close(fd)

    def call(self, job):
        with self._lock:
            job()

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
