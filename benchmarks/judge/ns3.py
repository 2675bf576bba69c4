"""One 802.15.4 channel in ns-3, through glue.cc.

A task is a generator. It yields an operation, and gets its result when ns-3 has played it.
"""

import ctypes
from collections.abc import Callable, Generator
from enum import IntEnum
from itertools import count
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lullwatch_models.occupancy import Floats

LIBRARY = Path(__file__).parents[2] / "build" / "judge.so"
EXCHANGE_MS = 4.8
"""The longest frame at 250 kb/s (4.256 ms), a turnaround, and an acknowledgement (0.352 ms)."""
TURNAROUND_MS = 0.192
_TICK_MS = 1e-6
"""ns-3 rounds times to this. A sleep takes one more, so that it never ends early."""


class Result(IntEnum):
    DONE = 0
    CLEAR = 1
    BUSY = 2
    ANSWERED = 3
    UNANSWERED = 4


class _Event(ctypes.Structure):
    _fields_ = ("time_ms", ctypes.c_double), ("task", ctypes.c_int), ("result", ctypes.c_int)


Operation: TypeAlias = Callable[[int], object]
"""Begins something for the task with this number."""
Task: TypeAlias = Generator[Operation, Result, None]


class Ns3:
    """A process has only one simulator, so a new one of these ends the one before."""

    def __init__(self, seed: int, slot_ms: float, peer_dbm: float) -> None:
        """The peer runs ns-3's MAC, which acknowledges the frames that reach it."""
        self._glue = ctypes.CDLL(str(LIBRARY))
        self._glue.next_event.restype, self._glue.read_slots.restype = _Event, ctypes.c_bool
        self._glue.start(seed, ctypes.c_double(slot_ms))
        self._tasks: dict[int, Task] = {}
        self._numbers = count()
        self.now_ms = 0.0
        self._add_radio(peer_dbm)

    def _add_radio(self, level_dbm: float) -> int:
        return self._glue.add_radio(ctypes.c_double(level_dbm))

    def add_mac(self, level_dbm: float, backoff_exponents: tuple[int, int]) -> int:
        """A radio for `send_by_mac`. All hear it at this level."""
        self._glue.set_backoff(radio := self._add_radio(level_dbm), *backoff_exponents)
        return radio

    def add_phy(self, level_dbm: float) -> int:
        """A radio for the other operations."""
        self._glue.drive_phy(radio := self._add_radio(level_dbm))
        return radio

    def spawn(self, task: Task) -> None:
        self._tasks[number := next(self._numbers)] = task
        self._resume(number, None)

    def run(self, end_ms: float) -> None:
        self.sleep_until(end_ms)(end := next(self._numbers))
        while (event := self._glue.next_event()).task != end:
            self.now_ms = event.time_ms
            self._resume(event.task, Result(event.result))

    def _resume(self, number: int, result: Result | None) -> None:
        try:
            self._tasks[number].send(result)(number)
        except StopIteration:
            del self._tasks[number]

    def sleep_until(self, time_ms: float) -> Operation:
        ms = ctypes.c_double(max(time_ms - self.now_ms, 0) + _TICK_MS)
        return lambda task: self._glue.sleep_for(task, ms)

    def check(self, radio: int) -> Operation:
        """The PHY's clear channel assessment."""
        return lambda task: self._glue.check(task, radio)

    def send_by_phy(self, radio: int) -> Operation:
        """Turns around, sends a frame to the peer, and waits for the acknowledgement."""
        return lambda task: self._glue.send_by_phy(task, radio)

    def send_by_mac(self, radio: int) -> Operation:
        """The same after the MAC's unslotted CSMA-CA, which may give up as `BUSY`."""
        return lambda task: self._glue.send_by_mac(task, radio)

    def burst(self, radio: int, length_ms: float) -> Operation:
        return lambda task: self._glue.burst(task, radio, ctypes.c_double(length_ms))

    def heard_dbm(self, slots: slice) -> Floats:
        """The mean level in each of some slots that have passed, from ns-3's spectrum analyzer."""
        power_w = np.empty(slots.stop - slots.start)
        first, size = ctypes.c_size_t(slots.start), ctypes.c_size_t(len(power_w))
        if not self._glue.read_slots(first, size, power_w.ctypes):
            raise LookupError(f"Slot {slots.stop - 1} has not ended at {self.now_ms} ms.")
        return 10 * np.log10(power_w) + 30
