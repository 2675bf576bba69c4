"""`lullwatch agent`."""

import logging
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial

from lullwatch_device.agent.assembly import AgentSettings, AssembledAgent
from lullwatch_device.config.settings import SourceSettings
from lullwatch_host.agent.fleet import SensorOptions
from lullwatch_host.agent.kiss import KissOptions
from lullwatch_host.agent.options import AgentOptions
from lullwatch_host.cli.listening import SCHEMES
from lullwatch_host.cli.options import Flag, Json, ListenOptions, SourceName
from lullwatch_host.cli.stopping import Stopped
from lullwatch_host.display.advice_streams import JsonLines, PlainLines
from lullwatch_host.display.streams import Print, logging_aside, print_now, printing_aside
from lullwatch_models.errors import InputError

log = logging.getLogger(__name__)


def run(
    source: SourceName,
    /,
    *,
    json: Json = False,
    per_channel: Flag = False,
    setup: AgentOptions = AgentOptions(),
    options: ListenOptions = ListenOptions(),
    fleet: SensorOptions = SensorOptions(),
    kiss: KissOptions = KissOptions(),
) -> None:
    """Listen to a source, and advise a radio frame by frame.

    On a terminal it shows a live view. Into a pipe, with no port and no `--json`, it writes the
    lines that a radio would get.

    Parameters
    ----------
    per_channel
        With `--json`, add every channel's risk.
    """
    source_settings, settings = checked_settings(json, per_channel, setup, options, fleet, kiss)
    web_names = setup.web_names()
    with suppress(Stopped), logging_aside(), ExitStack() as stack:
        make_runtime = partial(AssembledAgent, source, source_settings, settings, stack, SCHEMES)
        if setup.web:
            from lullwatch_host.web.feed import feed_page
            from lullwatch_host.web.server_process import ServerProcess
            from lullwatch_host.web.unopened import SourceWait

            server = stack.enter_context(closing(ServerProcess(setup.web, web_names)))
            runtime = make_runtime(SourceWait(server, source, source_settings))
            feed_page(server, runtime)
        else:
            runtime = make_runtime()
        has_port = runtime.has_wire or bool(kiss.kiss)
        agent, listening = runtime.agent, runtime.listening
        if json:
            model_id = runtime.model.bundle.id
            agent.outputs.append(
                JsonLines(
                    listening.band,
                    listening.horizon,
                    model_id,
                    per_channel,
                    _printer(runtime, has_port, stack),
                )
            )
        elif sys.stdout.isatty():
            _show(runtime, stack)
        elif not has_port:
            agent.outputs.append(PlainLines(runtime.lines, _printer(runtime, has_port, stack)))
        agent.run(listening.blocks(options.duration_s))
        if not agent.has_advised:
            frame = f"{listening.horizon.frame_slots} slots of {listening.band.slot_ms:g} ms"
            log.warning(
                "The source ended within its first frame (%s), so there is no advice.", frame
            )


def checked_settings(
    json: bool,
    per_channel: bool,
    setup: AgentOptions,
    options: ListenOptions,
    fleet: SensorOptions,
    kiss: KissOptions,
) -> tuple[SourceSettings, AgentSettings]:
    """Refuses options that don't go together, and opens nothing."""
    if per_channel and not json:
        raise InputError("`--per-channel` adds to the JSON output.", "Add `--json`.")
    options = kiss.fit(replace(options, realtime=True) if setup.web else options)
    kiss.check_apart_from(setup.serial, setup.radio)
    return options.settings(setup.state_dir), replace(
        setup.settings(),
        fleet=fleet.settings(),
        kiss=kiss.settings(setup.baud),
        every_channel=per_channel,
    )


def _printer(runtime: AssembledAgent, has_port: bool, stack: ExitStack) -> Print:
    """A replay has no deadline, so it waits for its reader and loses no line."""
    if not runtime.listening.is_timed:
        return print_now
    return stack.enter_context(printing_aside(is_only_output=not has_port))


def _show(runtime: AssembledAgent, stack: ExitStack) -> None:
    from lullwatch_host.display.band_view import BandView
    from lullwatch_host.display.terminal import console, showing

    listening = runtime.listening
    view = BandView(listening.name, listening.band, listening.horizon)
    runtime.agent.outputs.append(view)
    runtime.agent.listeners.append(view.hear)
    stack.enter_context(showing(view, console()))
