"""`lullwatch agent`."""

import logging
import sys
from contextlib import ExitStack, suppress

from lullwatch_host.fleet import SensorOptions, join_fleet
from lullwatch_host.options import Flag, Json, ListenOptions, SourceName
from lullwatch_host.station import Station, StationOptions
from lullwatch_host.stopping import Stopped
from lullwatch_host.views.advice_streams import JsonLines, PlainLines
from lullwatch_models.errors import InputError

log = logging.getLogger(__name__)


def run(
    source: SourceName,
    /,
    *,
    json: Json = False,
    per_channel: Flag = False,
    setup: StationOptions = StationOptions(),
    options: ListenOptions = ListenOptions(),
    fleet: SensorOptions = SensorOptions(),
) -> None:
    """Listen to a source, and advise a radio frame by frame.

    On a terminal it shows a live view. Into a pipe, with no port and no `--json`, it writes the
    lines that a radio would get.

    Parameters
    ----------
    per_channel
        With `--json`, add every channel's risk.
    """
    if per_channel and not json:
        raise InputError("`--per-channel` adds to the JSON output.", "Add `--json`.")
    with suppress(Stopped), ExitStack() as stack:
        station = Station(source, options, setup, stack)
        join_fleet(station, fleet, stack)
        agent, listening = station.agent, station.listening
        if json:
            model_id = station.model.bundle.id
            agent.outputs.append(
                JsonLines(listening.band, listening.horizon, model_id, per_channel)
            )
        elif sys.stdout.isatty():
            _show(station, stack)
        elif not station.has_wire:
            agent.outputs.append(PlainLines(station.lines))
        agent.run(listening.blocks(options.duration_s))
        if not agent.has_advised:
            frame = f"{listening.horizon.frame_slots} slots of {listening.band.slot_ms:g} ms"
            log.warning(
                "The source ended within its first frame (%s), so there is no advice.", frame
            )


def _show(station: Station, stack: ExitStack) -> None:
    from lullwatch_host.views.band_view import BandView
    from lullwatch_host.views.terminal import console, showing

    listening = station.listening
    view = BandView(listening.name, listening.band, listening.horizon)
    station.agent.outputs.append(view)
    station.agent.listeners.append(view.hear)
    stack.enter_context(showing(view, console()))
