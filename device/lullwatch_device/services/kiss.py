"""Runs the KISS bridge in the I/O loop, between a pty, a modem's port and the agent."""

import logging
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from lullwatch_device.follower.duty_ledger import DutyLedger
from lullwatch_device.follower.kiss.bridge import Bridge, BridgeOutputs
from lullwatch_device.follower.kiss.counts import Drop, FrameCounts
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.services.kiss_pty import ApplicationPty
from lullwatch_device.services.loop import IoLoop, Timer
from lullwatch_device.services.serial_line import SerialLine
from lullwatch_device.system.state_dir import KISS_NAME
from lullwatch_device.system.store import Store, card
from lullwatch_device.values.advice import Order, Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_device.wire.advice_lines import AdviceLines
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN

log = logging.getLogger(__name__)

KEPT_FRAMES = 80
"""Of advice, while the bridge sleeps. The follower remembers no more than this."""
HUNG_S = 10.0
"""A modem that takes no byte for this long is reopened, which restarts most boards."""
DRAIN_S = 3.0
"""When the agent stops, the packets that are waiting get this long to go."""


def _now_ms() -> float:
    return 1000 * time.monotonic()


class BridgeService:
    """An `Output`. Advice doesn't wake the loop, unless a packet is waiting for it."""

    def __init__(
        self,
        loop: IoLoop,
        obey: Callable[[Order], None],
        lines: AdviceLines,
        store: Store,
        port: str,
        settings: BridgeSettings,
    ) -> None:
        self.counts = FrameCounts()
        self._loop, self._lines, self._channel = loop, lines, settings.channel
        self._advice: deque[tuple[Outgoing, float]] = deque(maxlen=KEPT_FRAMES)
        self._timer, self._wake_ms = Timer(None), math.inf
        self._is_stopping = self._is_closed = False
        self._is_drained = threading.Event()
        self._ledger: DutyLedger | None = None
        with ExitStack() as stack:
            self._modem = SerialLine(
                loop, port, settings.baud, self._from_modem, self._modem_changed, waits=True
            )
            stack.enter_context(closing(self._modem))
            self._waiting_file = stack.enter_context(
                closing(_WaitingFile(store.folder, self.counts))
            )
            self._application = ApplicationPty(loop, store.folder / KISS_NAME, self, self.counts)
            outputs = BridgeOutputs(
                obey,
                self._modem.write,
                lambda: bool(self._modem.stream and not self._modem.stream.backlog),
                self._application.write,
                lambda length_ms: not self._ledger or self._ledger.allows(length_ms),
                lambda length_ms: self._ledger.spend(length_ms) if self._ledger else None,
            )
            self._bridge = Bridge(settings, outputs, self.counts, _now_ms())
            if permille := settings.duty_permille:
                self._ledger = DutyLedger(store, "kiss-duty.json", permille, self._bridge.follower)
                stack.enter_context(closing(self._ledger))
            self._ends = stack.pop_all()
        self._modem.start()
        loop.run(self._application.start)
        loop.run(self._run)

    # From the core's thread

    def send(self, batch: Sequence[Outgoing]) -> None:
        now_s = time.monotonic()
        for outgoing in batch:
            self._advice.append((outgoing, now_s))
        if self._bridge.waiting:
            self._loop.call_soon(self._run)

    def hear(self, block: Block, slot_ms: float) -> None:
        """Takes a block from a receiver, with our own packets still in it."""
        if self._bridge.wants_slots and block.origin_s is not None and not block.is_long_gap:
            cells = block.cells[:, self._channel].copy()
            if block.own_signal is not None:  # The slots that we had blanked were heard too.
                cells[cells == UNKNOWN] = IDLE
                cells[block.own_signal[:, self._channel]] = BUSY
            if block.status is not None:
                cells[(block.status != Status.OK) & (cells == IDLE)] = UNKNOWN
                cells[block.status == Status.OVERLOAD] = BUSY
            first_ms = 1000 * block.origin_s + block.first_slot * slot_ms
            self._loop.call_soon(lambda: self._bridge.hear(cells, first_ms, slot_ms, _now_ms()))

    def close(self) -> None:
        with self._ends:
            try:
                self._is_stopping = True
                self._loop.call_soon(self._run)
                self._is_drained.wait(DRAIN_S)
            finally:  # Even if a second Ctrl-C cuts the wait short.
                self._loop.run(self._finish)

    # In the loop

    def took(self, data: bytes, has_seam: bool) -> None:
        self._bridge.from_application(data, _now_ms(), has_seam)
        self._run()

    def writer_left(self) -> None:
        self._bridge.application_left(_now_ms())
        self._run()

    def _from_modem(self, data: bytes) -> None:
        if not self._is_closed:
            self._bridge.from_modem(data, _now_ms())
            self._run()

    def _modem_changed(self, is_open: bool) -> None:
        def tell() -> None:
            if not self._is_closed:
                self._bridge.modem_changed(is_open, _now_ms())
                self._run()

        self._loop.call_soon(tell)  # A write that fails reports this from within the bridge.

    def _run(self) -> None:
        if self._is_closed:
            return
        self._catch_up()
        wake_ms = self._bridge.run(_now_ms())
        self._waiting_file.note(self._bridge.waiting)
        if self._is_stopping and not self._bridge.waiting:
            self._is_drained.set()
        if wake_ms < self._wake_ms:
            self._timer.cancel()
            self._timer, self._wake_ms = self._loop.call_at(wake_ms / 1000, self._wake), wake_ms

    def _wake(self) -> None:
        self._wake_ms = math.inf
        stream = self._modem.stream
        if stream and stream.unwritten and time.monotonic() > stream.written_s + HUNG_S:
            stream.close()
        self._application.flush()
        self._run()

    def _catch_up(self) -> None:
        lines = []
        while self._advice:
            outgoing, came_s = self._advice.popleft()
            if line := self._lines.line(outgoing, came_s):
                lines.append((line, 1000 * came_s))
        self._bridge.advise(lines)

    def _finish(self) -> None:
        self._is_closed = True
        self._timer.cancel()
        self._application.close()
        self._bridge.close(_now_ms())
        self.counts.report(math.inf)


class _WaitingFile:
    """Tells the next agent how many KISS frames a kill has lost. A clean stop removes it.

    It changes with each packet, so it is written in place, and the kernel saves it when it likes.
    """

    def __init__(self, folder: Path, counts: FrameCounts) -> None:
        self._path, self._count = folder / "kiss-waiting", 0
        self._fd: int | None = None
        with suppress(OSError):  # The agent has warned of a folder that it can't write.
            self._fd = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o644)
            if left := os.read(self._fd, 8).strip():
                counts.drop(Drop.KILLED, int(left) if left.isdigit() else 0)
                log.warning("The last agent was killed. Any KISS frames on their way were lost.")
        self._write()

    def note(self, count: int) -> None:
        if count != self._count:
            self._count = count
            card.submit(self._write)

    def close(self) -> None:
        card.submit(self._remove)

    def _write(self) -> None:
        if self._fd is not None:
            with suppress(OSError):
                os.pwrite(self._fd, b"%7d\n" % self._count, 0)

    def _remove(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._path.unlink(missing_ok=True)
