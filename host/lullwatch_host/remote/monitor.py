"""`lullwatch monitor`."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from typing import Annotated

from cyclopts import Parameter
from msgspec.structs import asdict

from lullwatch_device.system.device import Device
from lullwatch_device.wire.sentences import AdviceLine, SentenceReader, encode
from lullwatch_host.cli.options import Json, positive
from lullwatch_host.cli.stopping import Stopped
from lullwatch_host.display.advice_streams import emit, emit_json
from lullwatch_host.display.terminal import console, showing
from lullwatch_host.remote.line_view import LineView
from lullwatch_host.remote.ports import PortOptions, went_away

log = logging.getLogger(__name__)

SILENCE_S = 3.0


def run(
    *,
    duration: Annotated[float | None, Parameter(validator=positive)] = None,
    json: Json = False,
    port: PortOptions = PortOptions(),
) -> None:
    """Watch an agent's advice as the radio gets it. This sends nothing.

    Parameters
    ----------
    duration
        Stop after this many seconds, instead of at Ctrl-C.
    """
    name, device = port.open()
    with suppress(Stopped), closing(device), ExitStack() as stack:
        view = None if json or not sys.stdout.isatty() else LineView(name)
        if view:
            stack.enter_context(showing(view, console()))
        for line in _lines(name, device, duration):
            if view:
                view.add(line)
            elif json:
                risk = None if line.risk_permille is None else line.risk_permille / 1000
                emit_json({"type": "advice", **asdict(line), "risk": risk})
            else:
                emit(encode(line))


def _lines(name: str, device: Device, duration_s: float | None) -> Iterator[AdviceLine]:
    reader, started_s = SentenceReader(), time.monotonic()
    warn_at_s: float | None = started_s + SILENCE_S
    while duration_s is None or time.monotonic() - started_s < duration_s:
        try:
            sentences = reader.feed(device.read())
        except OSError as error:
            raise went_away(name, device) from error
        for sentence in sentences:
            if isinstance(sentence, AdviceLine):
                warn_at_s = time.monotonic() + SILENCE_S + (sentence.frame_ms or 0) / 1000
                yield sentence
        if warn_at_s and time.monotonic() > warn_at_s:
            warn_at_s = None
            log.warning(
                "No advice is coming from %s. Check the agent, the wire and `--baud`.", name
            )
