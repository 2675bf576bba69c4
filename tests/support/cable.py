"""A serial cable between two ptys, with a speed, noise if asked for, and a tap on the advice."""

import os
import random
import re
import select
import threading
import time
from contextlib import ExitStack, suppress

from tests.support.command import Radio

BYTES_PER_S = 11_520


class Cable:
    def __init__(self, error_rate=0.0):
        self._stack = ExitStack()
        agent_end, host_end = (self._stack.enter_context(Radio()) for _ in range(2))
        self.agent_port, self.host_port = agent_end.port, host_end.port
        self.from_agent, self.to_agent = bytearray(), bytearray()
        self.error_rate = error_rate
        self._done = threading.Event()
        os.set_blocking(host_end.fd, False)  # A wire never waits for its listener.
        os.set_blocking(agent_end.fd, False)
        self._threads = [
            threading.Thread(target=self._carry, args=ends)
            for ends in (
                (agent_end.fd, host_end.fd, self.from_agent),
                (host_end.fd, agent_end.fd, self.to_agent),
            )
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()
        self._stack.close()

    def seqs(self):
        return [int(seq) for seq in re.findall(rb"\$PLWA,(\d+),", bytes(self.from_agent))]

    def await_advice(self, lines=1):
        wanted, give_up_s = len(self.seqs()) + lines, time.monotonic() + 30 + lines / 50
        while len(self.seqs()) < wanted:
            assert time.monotonic() < give_up_s, "no advice is coming"
            time.sleep(0.02)

    def _carry(self, source, sink, tap):
        rng, free_s = random.Random(source > sink), 0.0
        while not self._done.is_set():
            if not select.select([source], [], [], 0)[0]:
                select.select([source], [], [], 0.05)
                free_s = time.monotonic()
                continue
            with suppress(BlockingIOError):
                data = os.read(source, 64)
                tap += data
                free_s += len(data) / BYTES_PER_S
                time.sleep(max(free_s - time.monotonic(), 0))
                os.write(sink, b"".join(self._mangle(byte, rng) for byte in data))

    def _mangle(self, byte, rng):
        if rng.random() >= self.error_rate:
            return bytes([byte])
        return rng.choice([b"", bytes([byte ^ 1 << rng.randrange(8)])])
