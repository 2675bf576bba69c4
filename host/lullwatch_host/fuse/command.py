"""`lullwatch fuse`."""

import math
import sys
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter, validators

from lullwatch_device.agent.core import Output
from lullwatch_device.config.plan import Plan
from lullwatch_device.policy.advisor import Rules
from lullwatch_device.services.advice_port import AdvicePort, Inbox
from lullwatch_device.services.fleet.messages import Layout
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD, AdviceLines
from lullwatch_host.cli.broker import BrokerOptions
from lullwatch_host.cli.options import Baud, Flag, Hertz, Json, ListenOptions, Share, positive
from lullwatch_host.cli.stopping import Stopped
from lullwatch_host.display.advice_streams import PlainLines
from lullwatch_host.display.streams import logging_aside, printing_aside
from lullwatch_host.display.terminal import console, print_json, showing
from lullwatch_host.fuse.json_lines import FleetJson
from lullwatch_host.fuse.roster import MAX_SENSORS
from lullwatch_host.fuse.server import FusionServer
from lullwatch_host.fuse.view import FleetView, fleet_table
from lullwatch_models.errors import InputError, RunError
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band

LIST_PATIENCE_S = 10.0
"""For the broker to let `--list` in."""
LEAST_FRAME_MS = 1.0
"""`$PLWA` counts in whole milliseconds."""


@Parameter(name="*", group=Group("Fusing", sort_key=1))
@dataclass(frozen=True)
class FuseOptions:
    plan: str | None = None
    """Fuse only sensors with this preset or TOML plan. By default, the plan that most have."""
    center_hz: Annotated[Hertz, Parameter(name="--center")] = None
    """For a plan whose channels lie around a centre."""
    min_sensors: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=MAX_SENSORS))] = 1
    """Use a channel only while this many sensors can see it."""
    collision_budget: Share = None
    """The share of TR frames that may collide at any one sensor. By default 0.01."""
    full_duplex: Flag = False
    """The radio senses while it sends, so frames that will probably be hit get TS, not WAIT."""
    hold_ms: float | None = None
    """The least time on a channel before a move. By default 1000."""
    rehearsal: Flag = False
    """Also fuse sensors that play a scenario or a recording."""
    radio: Annotated[str | None, Parameter(name=["--radio", "--serial"])] = None
    """A device or pyserial URL for advice."""
    baud: Baud = DEFAULT_BAUD
    duration_s: Annotated[float | None, Parameter(name="--duration", validator=positive)] = None
    """Stop after this many seconds."""


def run(
    *,
    list_fleet: Annotated[Flag, Parameter(name="--list")] = False,
    json: Json = False,
    per_channel: Flag = False,
    options: FuseOptions = FuseOptions(),
    mqtt: BrokerOptions = BrokerOptions(),
) -> None:
    """Combine the forecasts of several sensors, and advise a radio.

    Fused advice says how a channel behaves over seconds, not where its next gap is. On a terminal
    it shows a live view. Into a pipe, with no port and no `--json`, it writes the lines that a
    radio would get.

    Parameters
    ----------
    list_fleet
        List the sensors, and stop.
    per_channel
        With `--json`, add every channel's risk.
    """
    if per_channel and not json:
        raise InputError("`--per-channel` adds to the JSON output.", "Add `--json`.")
    plan = ListenOptions(
        options.plan,
        collision_budget=options.collision_budget,
        hold_ms=options.hold_ms,
        full_duplex=options.full_duplex,
    ).merged_plan()
    broker, loop = mqtt.broker(), IoLoop()
    server = FusionServer(loop, broker, options.rehearsal, _suits(plan, options), quiet=list_fleet)
    if list_fleet:
        _list(server, json)
        return

    with suppress(Stopped), logging_aside(), ExitStack() as stack:
        write = stack.enter_context(printing_aside(is_only_output=not options.radio))
        lines = _Lines(Band((0,), 1.0), Horizon(1, 0), options.baud)
        if options.radio:
            port = AdvicePort(loop, options.radio, lines, Inbox(server.obey, None)).open_serial()
            server.outputs.append(stack.enter_context(closing(port)))
        printer = FleetJson(per_channel, write) if json else None
        screen = printer or (FleetView(str(broker)) if sys.stdout.isatty() else None)
        if isinstance(screen, FleetView):
            stack.enter_context(showing(screen, console()))
        if screen:
            server.watchers.append(screen.watch)
        shown: Output | None = screen or (None if options.radio else PlainLines(lines, write))
        server.outputs += [shown] if shown else []

        server.connection.open()
        stack.callback(server.connection.close)
        end_s = options.duration_s or math.inf
        if layout := server.await_layout(end_s):
            rules = Rules(
                plan.collision_budget,
                plan.hold_ms,
                tie_seed=uuid.getnode(),
                full_duplex=plan.full_duplex,
            )
            fuser = server.adopt(layout, rules, options.min_sensors)
            lines.begin(layout.band, fuser.horizon)
            if options.radio:
                lines.check_capacity()
            if screen:
                screen.begin(layout.band, fuser.horizon)
            server.advise(fuser, end_s)


class _Lines(AdviceLines):
    """A radio must hear WAIT before any sensor has said what the channels are."""

    def begin(self, band: Band, horizon: Horizon) -> None:
        super().__init__(band, horizon, self.baud)


def _suits(plan: Plan, options: FuseOptions) -> Callable[[Layout], bool]:
    channels_hz = plan.channels.resolve(options.center_hz).centers_hz if plan.channels else None
    return lambda layout: (
        channels_hz in (None, layout.channels_hz)
        and plan.slot_ms in (None, layout.slot_ms)
        and plan.frame_slots in (None, layout.frame_slots)
        and layout.frame_ms >= LEAST_FRAME_MS
    )


def _list(server: FusionServer, json: bool) -> None:
    server.connection.open()
    with closing(server.connection):
        fleet = server.call_roll(LIST_PATIENCE_S)
    if fleet is None:
        raise server.connection.trouble or RunError(
            f"The broker did not answer in {LIST_PATIENCE_S:g} s.", "Check its address and port."
        )
    if json:
        print_json(fleet)
    else:
        console().print(fleet_table(fleet))
