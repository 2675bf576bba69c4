"""The live view: each channel's last hundred frames, and the advice beside them."""

from collections import Counter, deque
from collections.abc import Sequence

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from lullwatch_device.values.advice import Advice, Mode, Outgoing
from lullwatch_device.values.stream import Block
from lullwatch_host.display.modes import mode_shares, mode_strip
from lullwatch_host.display.terminal import NOTHING, mhz, printable
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import BUSY, UNKNOWN, Band, unknown_cells

COLUMNS = 50
COLUMN_FRAMES = 2
SHOWN_FRAMES = COLUMNS * COLUMN_FRAMES
SHADES = np.array(list("·░▒▓█?"))
OTHER_ROWS = 8


class BandView:
    """An `Output`, a block listener and a Rich renderable."""

    def __init__(self, title: str, band: Band, horizon: Horizon) -> None:
        self._title = printable(title)
        self._band = band
        self._column_slots = COLUMN_FRAMES * horizon.frame_slots
        self._heard = 0, unknown_cells(COLUMNS * self._column_slots, len(band.channels_hz))
        self._advice: deque[Advice] = deque(maxlen=4 * SHOWN_FRAMES)

    def hear(self, block: Block) -> None:
        cells = self._heard[1]
        fresh = block.cells[-len(cells) :]  # A gap may hold weeks.
        self._heard = block.end_slot, np.concatenate([cells, fresh])[-len(cells) :]

    def send(self, batch: Sequence[Outgoing]) -> None:
        self._advice.extend(outgoing.advice for outgoing in batch)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        (end_slot, cells), advice = self._heard, list(self._advice)
        recent = advice[-SHOWN_FRAMES:]
        latest = next((one for one in reversed(recent) if one.channel is not None), None)
        yield Text(f"{self._title}   {end_slot * self._band.slot_ms / 1000:.1f} s", "bold")
        span = f"last {len(cells) * self._band.slot_ms / 1000:g} s (· idle, █ busy, ? unknown)"
        yield Text(f"   ch        MHz  {span:{COLUMNS}} mean risk", "dim")

        columns = cells.reshape(COLUMNS, self._column_slots, -1)
        shades = np.ceil(4 * (columns == BUSY).mean(axis=1)).astype(int)
        shades[(shades == 0) & (columns == UNKNOWN).any(axis=1)] = len(SHADES) - 1
        risks = np.array([one.forecast[0] for one in recent if one.forecast is not None])
        chosen = latest.channel if latest else None
        for channel in self._shown(chosen or 0, console.height - OTHER_ROWS):
            risk = risks[:, channel].mean() if len(risks) else np.nan
            yield Text(
                f"{'▶' if channel == chosen else ' '}{channel:4} "
                f"{mhz(self._band.channels_hz[channel]):>10}  {''.join(SHADES[shades[:, channel]])}"
                f" {NOTHING if np.isnan(risk) else f'{risk:.1%}':>9}",
                "bold cyan" if channel == chosen else "",
                no_wrap=True,
            )
        yield self._mode_strip(advice, end_slot - len(cells))
        yield self._summary(recent)

    def _shown(self, chosen: int, rows: int) -> range:
        """All channels if they fit, or else the page that holds the chosen one."""
        first = chosen - chosen % max(rows, 1)
        return range(first, min(first + max(rows, 1), len(self._band.channels_hz)))

    def _mode_strip(self, advice: Sequence[Advice], first_slot: int) -> Text:
        modes: dict[int, Mode] = {}
        for one in advice:
            column = (one.slot - first_slot) // self._column_slots
            modes[column] = max(one.mode, modes.get(column, Mode.TR), key=list(Mode).index)
        return Text(f"{'advice':>16}  ", no_wrap=True) + mode_strip(map(modes.get, range(COLUMNS)))

    def _summary(self, recent: Sequence[Advice]) -> Text:
        summary = Text(" " * 18) + mode_shares(Counter(one.mode for one in recent))
        if recent:
            last = recent[-1]
            summary.append(last.status.name, "red" if last.status else "")
            if last.best != last.channel:
                summary.append(f"; would move to {last.best}")
            if last.fallback:
                summary.append("; on the duty average", "yellow")
        return summary
