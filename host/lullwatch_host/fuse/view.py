"""The fleet as a table, and the live view of `fuse`."""

from collections import Counter, deque
from collections.abc import Sequence

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from lullwatch_device.values.advice import Advice, Outgoing
from lullwatch_host.display.modes import mode_shares, mode_strip
from lullwatch_host.display.terminal import NOTHING, facts, mhz, number, printable, table
from lullwatch_host.fuse.roster import Entry, State
from lullwatch_host.fuse.server import Fleet
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band

SHOWN_FRAMES = 60
AVERAGED_FRAMES = 200
OTHER_ROWS = 14
"""Of the live view, besides the sensors."""


def fleet_table(fleet: Fleet, most_rows: int | None = None) -> RenderableType:
    """Sensors in trouble come first, so that they are never the ones cut off."""
    states = Counter(one.state for one in fleet.sensors)
    rows = [("sensors", ", ".join(f"{n} {state}" for state, n in states.items()) or "none")]
    if plan := fleet.plan:
        channels = f"{len(plan.channels_hz)} channel(s) from {mhz(min(plan.channels_hz))} MHz"
        rows.append(("plan", f"{channels}, frames of {plan.frame_ms:g} ms"))
    if fleet.refused:
        rows.append(("refused", ", ".join(f"{n:,} {why}" for why, n in fleet.refused.items())))
    if not fleet.sensors:
        return facts(rows)
    ranked = sorted(fleet.sensors, key=lambda one: one.state == State.FUSED and not one.shares_name)
    headings = ("state", "status", "age ms", "channels seen")
    return Group(facts(rows), table("sensor", headings, map(_row, ranked[:most_rows])))


def _row(entry: Entry) -> tuple[str, ...]:
    return (
        printable(entry.name) + (f" (shared name, run {entry.run})" if entry.shares_name else ""),
        entry.state,
        entry.status or NOTHING,
        number(entry.age_ms, ","),
        f"{entry.channels_seen} of {entry.channel_count}" if entry.channel_count else NOTHING,
    )


class FleetView:
    def __init__(self, broker: str) -> None:
        self._broker = broker
        self._channels_hz: tuple[int, ...] = ()
        self._advice: deque[Advice] = deque(maxlen=AVERAGED_FRAMES)
        self._fleet = Fleet(False, None, [], {})

    def begin(self, band: Band, horizon: Horizon) -> None:
        self._channels_hz = band.channels_hz

    def send(self, batch: Sequence[Outgoing]) -> None:
        self._advice.extend(outgoing.advice for outgoing in batch)

    def watch(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        advice, fleet = list(self._advice), self._fleet
        link = "" if fleet.connected else " (not connected)"
        yield Text.assemble((f"The fleet at {self._broker}", "bold"), (link, "red"))
        if advice:
            last = advice[-1]
            rows = [("status", last.status.name)]
            if last.channel is not None:
                rows += [
                    ("channel", f"{last.channel} at {mhz(self._channels_hz[last.channel])} MHz"),
                    ("risk", number(last.risk, ".1%")),
                ]
            yield facts(rows)
            yield mode_strip(one.mode for one in advice[-SHOWN_FRAMES:])
            yield mode_shares(Counter(one.mode for one in advice))
        yield fleet_table(fleet, max(console.height - OTHER_ROWS, 3))
