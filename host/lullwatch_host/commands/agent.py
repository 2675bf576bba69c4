"""`lullwatch agent`."""

import sys
import uuid
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from lullwatch_device.agent import Agent
from lullwatch_device.link.advice_lines import DEFAULT_BAUD, TYPICAL_LINE_BYTES, AdviceLines, wire_s
from lullwatch_device.link.device import SerialDevice
from lullwatch_device.link.port import Port
from lullwatch_device.link.sentences import AdviceLine, SentenceReader
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_host.listening import Listening, listen
from lullwatch_host.options import Baud, Flag, Json, ListenOptions, SourceName
from lullwatch_host.stopping import Stopped
from lullwatch_host.views.advice_streams import JsonLines, PlainLines
from lullwatch_models.bundle import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.errors import InputError
from lullwatch_models.model import Model


def run(
    source: SourceName,
    /,
    *,
    model: Path | None = None,
    serial: str | None = None,
    radio: str | None = None,
    baud: Baud = DEFAULT_BAUD,
    json: Json = False,
    per_channel: Flag = False,
    options: ListenOptions = ListenOptions(),
) -> None:
    """Listen to a source, and advise a radio frame by frame.

    On a terminal it shows a live view. Into a pipe, with no port and no `--json`, it writes the
    lines that a radio would get.

    Parameters
    ----------
    model
        A bundle to use instead of the default.
    serial
        A device or pyserial URL for advice and management.
    radio
        A device or pyserial URL for advice only.
    per_channel
        With `--json`, add every channel's risk.
    """
    if per_channel and not json:
        raise InputError("`--per-channel` adds to the JSON output.", "Add `--json`.")
    with suppress(Stopped), ExitStack() as stack:
        nets = Model(read_bundle(model or DEFAULT_BUNDLE))
        valid_for, line_ms = nets.bundle.manifest.valid_for, 1000 * wire_s(TYPICAL_LINE_BYTES, baud)
        listening = stack.enter_context(
            listen(source, options, valid_for=valid_for, line_ms=line_ms)
        )
        band, horizon = listening.band, listening.horizon
        advisor = Advisor(band, horizon, nets.forecaster(band, horizon), _rules(listening))
        agent, lines = Agent(listening.opened.source, advisor), AdviceLines(band, horizon, baud)

        ports = [name for name in (serial, radio) if name]
        for name in ports:
            lines.check_capacity()
            on_bytes = partial(_obey, agent, SentenceReader())
            port = Port(name, partial(SerialDevice, name, baud), lines, on_bytes)
            agent.outputs.append(stack.enter_context(closing(port)))

        if json:
            agent.outputs.append(JsonLines(band, horizon, nets.bundle.id, per_channel))
        elif sys.stdout.isatty():
            _show(agent, listening, stack)
        elif not ports:
            agent.outputs.append(PlainLines(lines))
        agent.run(listening.blocks(options.duration_s))


def _rules(listening: Listening) -> Rules:
    # A replay gives the same advice everywhere. On the air, each device breaks ties its own way.
    seed = listening.options.seed
    tie_seed = seed if seed is not None else uuid.getnode() if listening.is_live else 0
    return Rules(listening.plan.collision_budget, listening.plan.hold_ms, tie_seed)


def _obey(agent: Agent, reader: SentenceReader, data: bytes) -> None:
    for sentence in reader.feed(data):
        if not isinstance(sentence, AdviceLine):
            agent.obey(sentence)


def _show(agent: Agent, listening: Listening, stack: ExitStack) -> None:
    from lullwatch_host.views.band_view import BandView, showing
    from lullwatch_host.views.terminal import console

    view = BandView(listening.name, listening.band, listening.horizon)
    agent.outputs.append(view)
    agent.listeners.append(view.hear)
    stack.enter_context(showing(view, console()))
