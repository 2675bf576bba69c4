"""Runs a bridge against the clock, between a pty, a serial port and the agent."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from lullwatch_device.follower.kiss.application import ApplicationPty
from lullwatch_device.follower.kiss.bridge import Bridge, Outputs
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.services import local_ports
from lullwatch_device.system.device import WRITE_TIMEOUT_S, SerialDevice
from lullwatch_device.system.reopening import Reopening
from lullwatch_device.values.advice import Order, Outgoing
from lullwatch_device.wire.advice_lines import AdviceLines, wire_s
from lullwatch_models.errors import RunError
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band

KEPT_FRAMES = 80
"""Of advice, while the bridge sleeps. The follower remembers no more than this."""
DRAIN_MS = 3000.0
"""When the agent stops, the packets that are waiting get this long to go."""


def _now_ms() -> float:
    return 1000 * time.monotonic()


class BridgeService:
    """An `Output`. Advice wakes no thread: the bridge catches up when it has a decision to make."""

    def __init__(
        self,
        obey: Callable[[Order], None],
        band: Band,
        horizon: Horizon,
        port: str,
        link: Path,
        settings: BridgeSettings,
    ) -> None:
        self._lines = AdviceLines(band, horizon, local_ports.BAUD)
        self._advice: deque[tuple[Outgoing, float]] = deque(maxlen=KEPT_FRAMES)
        self._changed = threading.Condition()
        self._stop_ms: float | None = None
        self._write_bytes = math.ceil(WRITE_TIMEOUT_S / 2 / wire_s(1, settings.baud))
        self._bridge = bridge = Bridge(
            settings, Outputs(obey, self._to_modem, self._to_application), _now_ms()
        )
        self.counts = bridge.tally.counts
        with ExitStack() as stack:
            self._application = ApplicationPty(
                link,
                lambda data: self._report(partial(bridge.from_application, data)),
                lambda: self._report(lambda _: bridge.application_left()),
            )
            stack.enter_context(closing(self._application))
            self._modem = Reopening(
                port,
                partial(SerialDevice, port, settings.baud),
                lambda data: self._report(partial(bridge.from_modem, data)),
                lambda is_open: self._report(partial(bridge.modem_changed, is_open)),
            )
            stack.enter_context(closing(self._modem))
            self._ends = stack.pop_all()
        self._modem.start()
        self._application.start()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def send(self, batch: Sequence[Outgoing]) -> None:
        if not self._thread.is_alive():  # A service that ends is restarted.
            raise RunError("The KISS bridge has failed.", "Start the agent again.")
        now_s = time.monotonic()
        for outgoing in batch:
            self._advice.append((outgoing, now_s))

    def close(self) -> None:
        with self._ends:
            try:
                self._application.stop_reading()
                with self._changed:
                    self._stop_ms = _now_ms() + DRAIN_MS
                    self._changed.notify()
                self._thread.join()
            finally:  # Even if a second Ctrl-C cuts the wait short.
                with self._changed:
                    self._stop_ms = 0.0
                    self._bridge.close(_now_ms())

    def _to_modem(self, data: bytes) -> bool:
        # A write waits for a slow cable, and a long wait would pass for a modem that has hung.
        size = self._write_bytes
        return all(self._modem.write(data[at : at + size]) for at in range(0, len(data), size))

    def _to_application(self, data: bytes) -> bool:
        return self._application.write(data)

    def _report(self, event: Callable[[float], None]) -> None:
        with self._changed:
            event(_now_ms())
            self._changed.notify()

    def _serve(self) -> None:
        with self._changed:
            while self._stop_ms is None or _now_ms() < self._stop_ms:
                self._catch_up()
                wake_ms = self._bridge.run(_now_ms())
                if self._stop_ms is not None and self._bridge.is_empty:
                    return
                self._changed.wait(max(wake_ms - _now_ms(), 0) / 1000)

    def _catch_up(self) -> None:
        lines = []
        while self._advice:
            outgoing, came_s = self._advice.popleft()
            if line := self._lines.line(outgoing, came_s):
                lines.append((line, 1000 * came_s))
        self._bridge.advise(lines)
