"""Finds the port on which an agent gives advice, and keeps it open."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from lullwatch_device.follower.booking import ANSWER_S
from lullwatch_device.system import state_dir
from lullwatch_device.system.device import SerialDevice
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_device.system.linked_pty import is_pty_link
from lullwatch_device.system.worker import Worker
from lullwatch_device.values.advice import Pin
from lullwatch_device.values.booking import BookingAnswer, BookingRequest, Cancellation
from lullwatch_device.wire.sentences import AdviceLine, SentenceReader, encode
from lullwatch_models.errors import InputError, LullwatchError, RunError

log = logging.getLogger(__name__)

REOPEN_S = 0.5
MOST_WAITING_LINES = 8
REMINDERS = 3
"""An agent that still advises another channel after so many, a second apart, can't obey."""


class AgentPort:
    """Keeps the agent on the link's channel, also between packets, when the follower can't."""

    def __init__(
        self,
        port: str | os.PathLike[str] | None,
        baud: int,
        on_bytes: Callable[[bytes], None],
        channel: Callable[[], int | None],
    ) -> None:
        """`channel` gives the link's, or None if any will do."""
        self.name = _find(port)
        self._on_bytes, self._channel = on_bytes, channel
        self._sentences = SentenceReader()
        self._advised_until_s = self._reminded_s = 0.0
        self._reminders = 0
        self._answers: dict[int, SimpleQueue[BookingAnswer]] = {}
        self._faults = FaultLog(log)
        self._open = partial(_open, self.name, baud)
        self._device: SerialDevice | None = self._open()
        self._using = threading.Lock()
        """Keeps the descriptor open during a write. It is never held through a wait."""
        self._writer = Worker(MOST_WAITING_LINES)
        self._closing = threading.Event()
        self._greet()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    @property
    def has_advice(self) -> bool:
        return time.monotonic() < self._advised_until_s

    def write(self, line: bytes) -> None:
        """Never waits, since a packet may be about to go on a channel check that is getting old.

        A line that the agent has no room for is dropped, and its checksum gives a part away.
        """
        with self._using, suppress(OSError):
            if self._device and self._device.has_descriptor:
                os.write(self._device.fileno(), line)
            elif self._device:
                self._writer.submit(partial(_write_slowly, self._device, line))

    def ask(self, asked: BookingRequest | Cancellation) -> BookingAnswer | None:
        """Waits for the agent's answer. Several threads may, about different bookings."""
        answers = self._answers[asked.id] = SimpleQueue()
        try:
            self.write(encode(asked))
            return answers.get(timeout=ANSWER_S)
        except Empty:
            return None
        finally:
            self._answers.pop(asked.id, None)

    def close(self) -> None:
        self.write(encode(Pin(None)))
        self._writer.finish(REOPEN_S)
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        while device := self._device:
            with suppress(OSError):
                while not self._closing.is_set():
                    if data := device.read():
                        self._hear(data)
            with self._using:
                self._device, self._advised_until_s = None, 0.0
            with suppress(OSError):
                device.close()
            self._reopen()

    def _reopen(self) -> None:
        if not self._closing.is_set():
            problem = f"The port {self.name} is gone."
            self._faults.warn(problem, "It will be reopened when it returns.", time.monotonic())
        while not (self._device or self._closing.wait(REOPEN_S)):
            with suppress(OSError, LullwatchError):
                self._device = self._open()
        self._greet()

    def _greet(self) -> None:
        self.write(encode(Pin(self._channel())))

    def _hear(self, data: bytes) -> None:
        now_s = time.monotonic()
        self._on_bytes(data)
        for line in self._sentences.feed(data):
            if isinstance(line, BookingAnswer) and (answers := self._answers.get(line.id)):
                answers.put(line)
            if not isinstance(line, AdviceLine):
                continue
            self._advised_until_s = 0.0
            if line.start_ms is None or line.frame_ms is None:
                continue
            if self._channel() in (None, line.channel):
                self._advised_until_s = now_s + (line.start_ms + line.frame_ms) / 1000
                self._reminders = 0
            elif now_s > self._reminded_s + 1:
                self._remind(now_s)

    def _remind(self, now_s: float) -> None:
        self._greet()
        self._reminded_s, self._reminders = now_s, self._reminders + 1
        if self._reminders > REMINDERS:
            problem = f"The agent gives no advice for channel {self._channel()}."
            fix = "Check that its plan has that index, counted from 0, and no other radio."
            self._faults.warn(problem, fix, now_s)


def _write_slowly(device: SerialDevice, line: bytes) -> None:
    with suppress(OSError):  # Reading will find that the port has gone.
        device.write(line)


def _find(port: str | os.PathLike[str] | None) -> str:
    if port is not None:
        name = os.path.expanduser(port)  # noqa: PTH111 (Path would spoil a URL.)
        return str(Path(name, state_dir.PORT_NAME)) if Path(name).is_dir() else name
    match state_dir.claimed_folders():
        case [folder]:
            return str(folder / state_dir.PORT_NAME)
        case []:
            raise RunError(
                "No agent is running on this machine.",
                "Start `lullwatch agent`, or give its state directory or serial port as `port`.",
            )
        case folders:
            problem = f"Several agents run here: in {' and '.join(map(str, folders))}."
            raise InputError(problem, "Give one of these as `port`.")


def _open(name: str, baud: int) -> SerialDevice:
    path = Path(name)
    if path.name == state_dir.PORT_NAME:
        if path.parent.is_dir() and not os.access(path.parent, os.X_OK):
            raise RunError(
                f"You may not use the agent in {path.parent}.",
                "Join its group: `sudo usermod -aG lullwatch $USER` for the service.",
            )
        # The link that a killed agent left may now lead to somebody's terminal.
        if (is_pty_link(path) or not path.exists()) and not state_dir.is_claimed(path.parent):
            raise RunError(
                f"No agent is running with the state directory {path.parent}.",
                "Start it, or check the `--state-dir` that it was given.",
            )
    return SerialDevice(name, baud)
