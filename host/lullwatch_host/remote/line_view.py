"""The live view of `monitor`, made from `$PLWA` lines alone."""

import time
from collections import Counter, deque
from itertools import pairwise
from statistics import fmean

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from lullwatch_device.wire.sentences import SEQ_MODULUS, AdviceLine
from lullwatch_host.display.modes import mode_shares, mode_strip
from lullwatch_host.display.terminal import NOTHING, facts, mhz, printable

SHOWN_LINES = 60
AVERAGED_LINES = 200
SILENT_S = 2.0


class LineView:
    def __init__(self, port: str) -> None:
        self._port = printable(port)
        self._lines: deque[AdviceLine] = deque(maxlen=AVERAGED_LINES)
        self._last_s = time.monotonic()

    def add(self, line: AdviceLine) -> None:
        self._lines.append(line)
        self._last_s = time.monotonic()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(f"Advice on {self._port}", "bold")
        lines, quiet_s = list(self._lines), time.monotonic() - self._last_s
        if not lines or quiet_s > SILENT_S + (lines[-1].frame_ms or 0) / 1000:
            yield Text(f"Nothing for {quiet_s:.0f} s.", "red")
            return
        last, missed = lines[-1], sum((b.seq - a.seq - 1) % SEQ_MODULUS for a, b in pairwise(lines))
        risks = [line.risk_permille / 1000 for line in lines if line.risk_permille is not None]
        idle_ms = [line.idle_ms for line in lines if line.idle_ms is not None]
        channel = NOTHING if last.hz is None else f"{last.channel} at {mhz(last.hz)} MHz"
        move = f"; would move to {last.best}" if last.best != last.channel else ""
        yield facts(
            [
                ("status", last.status),
                ("channel", channel + move),
                ("mean risk", f"{fmean(risks):.1%}" if risks else NOTHING),
                ("mean idle", f"{fmean(idle_ms):.0f} ms" if idle_ms else NOTHING),
                ("missed", f"{missed} of the last {len(lines) + missed} lines"),
            ]
        )
        yield mode_strip(line.mode for line in lines[-SHOWN_LINES:])
        yield mode_shares(Counter(line.mode for line in lines))
