"""Puts an agent together: its source, bundle, ports and management."""

import gc
import logging
import os
import sys
import uuid
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from lullwatch_device.agent import Agent
from lullwatch_device.link import local_port
from lullwatch_device.link.advice_lines import DEFAULT_BAUD, TYPICAL_LINE_BYTES, AdviceLines, wire_s
from lullwatch_device.link.device import SerialDevice
from lullwatch_device.link.inbox import Inbox
from lullwatch_device.link.port import Port
from lullwatch_device.management import state_dir
from lullwatch_device.management.service import Management
from lullwatch_device.management.store import Store, Stored
from lullwatch_device.management.vetting import vet
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.recorder import Recorder
from lullwatch_device.watchdog import Watchdog
from lullwatch_host.files import check_output
from lullwatch_host.listening import Listening, listen
from lullwatch_host.options import Baud, ListenOptions
from lullwatch_models.bundle import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.errors import RunError
from lullwatch_models.model import Model

log = logging.getLogger(__name__)

SWITCH_INTERVAL_S = 0.0005
"""By default a busy thread may keep a line of advice waiting for 5 ms at a time."""


@Parameter(name="*", group=Group("Agent", sort_key=1))
@dataclass(frozen=True)
class StationOptions:
    model: Path | None = None
    """A bundle to use instead of the default."""
    serial: str | None = None
    """A device or pyserial URL for advice and management."""
    radio: str | None = None
    """A device or pyserial URL for advice only."""
    baud: Baud = DEFAULT_BAUD
    folder: Annotated[Path | None, Parameter(name="--state-dir")] = None
    """Where to keep flashed bundles and the local port. Live: ~/.local/state/lullwatch."""
    record: Path | None = None
    """Also save what is heard as a trace, in rotating files."""
    record_mb: Annotated[float, Parameter(validator=validators.Number(gte=1, lte=1e6))] = 256
    """The cap on those files together. The oldest is deleted."""
    metrics: str | None = None
    """Serve Prometheus metrics on this PORT of loopback, or on HOST:PORT."""
    config: Path | None = None
    """A TOML file of these options, and `source`."""


class Station:
    """All that it opens is closed with `stack`."""

    def __init__(
        self, source: str, listen_options: ListenOptions, options: StationOptions, stack: ExitStack
    ) -> None:
        gc.freeze()  # A full collection would otherwise walk every module, and delay a line.
        self._stack = stack
        base, line_s = (
            read_bundle(options.model or DEFAULT_BUNDLE),
            wire_s(TYPICAL_LINE_BYTES, options.baud),
        )
        valid_for = base.manifest.valid_for
        self.listening = listening = stack.enter_context(
            listen(source, listen_options, valid_for=valid_for, line_ms=1000 * line_s)
        )
        band, horizon = listening.band, listening.horizon
        self.lines = AdviceLines(band, horizon, options.baud)
        self.has_wire = bool(options.serial or options.radio)
        if self.has_wire:
            self.lines.check_capacity()
        if options.model:
            vet(base, band, horizon)

        folder = self._claim(options.folder)
        store = Store(folder, base, base_is_chosen=bool(options.model)) if folder else None
        stored = store.load(lambda bundle: vet(bundle, band, horizon)) if store else Stored(base)
        if stored.active is not base:
            log.info("Running the bundle %s, which was flashed earlier.", stored.active.id[:12])
        self.model = Model(stored.active)
        advisor = Advisor(band, horizon, self.model.forecaster(band, horizon), _rules(listening))
        self.agent = Agent(listening.opened.source, advisor)
        self.agent.line_s = None if self.has_wire else line_s
        if schedule := listening.opened.schedule:
            self.agent.outputs.append(schedule)

        self.management: Management | None = None
        if folder or options.serial or options.metrics or self._is_timed:
            self.management = Management(
                self.agent, self.model, stored, store, listening.short_name
            )
            stack.callback(self.management.close)
            self._watch_over(self.management, options.metrics)
        self._open_ports(options, folder)
        if options.record:
            self._record(options.record, round(options.record_mb * 1e6))
        if address := os.environ.get("NOTIFY_SOCKET"):
            self.agent.listeners.append(Watchdog(address).hear)
        sys.setswitchinterval(SWITCH_INTERVAL_S)

    @property
    def _is_timed(self) -> bool:
        return self.listening.is_live or self.listening.options.realtime

    def _claim(self, chosen: Path | None) -> Path | None:
        """A plain replay gets no state, so that it gives the same advice on every machine."""
        if not chosen and not self._is_timed:
            return None
        folder = chosen or state_dir.default_state_dir()
        try:
            self._stack.enter_context(state_dir.claimed(folder))
        except RunError as error:
            if chosen:
                raise
            log.warning("%s This one will keep no flashed bundle. %s", error.problem, error.fix)
            return None
        return folder

    def _watch_over(self, management: Management, metrics: str | None) -> None:
        if self.listening.is_live and self.listening.plan.lead_slots is None:
            management.follow_latency()
        if metrics:
            from lullwatch_device.management.metrics import serving

            self._stack.enter_context(serving(metrics, management))

    def _record(self, path: Path, cap_bytes: int) -> None:
        check_output(path, force=True, inputs=self.listening.inputs)
        recorder = Recorder(path, self.listening.band, cap_bytes, self.listening.metadata)
        self.agent.listeners.append(self._stack.enter_context(closing(recorder)).hear)

    def _open_ports(self, options: StationOptions, folder: Path | None) -> None:
        agent, manage = self.agent, self.management.request if self.management else None
        for name, managed in ((options.serial, manage), (options.radio, None)):
            if name:
                connect, inbox = (
                    partial(SerialDevice, name, options.baud),
                    Inbox(agent.obey, managed),
                )
                self._attach(Port(name, connect, self.lines, inbox, agent.note_sent))
        if folder:
            link = folder / state_dir.PORT_NAME
            lines = AdviceLines(agent.advisor.band, agent.advisor.horizon, local_port.BAUD)
            try:
                connect_local = partial(local_port.LocalDevice, link)
                self._attach(Port(str(link), connect_local, lines, Inbox(agent.obey, manage)))
            except OSError as error:
                log.warning("There is no local port at %s: %s.", link, error.strerror)

    def _attach(self, port: Port) -> None:
        # Ports go first, so that nothing else delays a line.
        self.agent.outputs.insert(sum(isinstance(one, Port) for one in self.agent.outputs), port)
        self._stack.enter_context(closing(port))


def _rules(listening: Listening) -> Rules:
    # A replay gives the same advice everywhere. On the air, each device breaks ties its own way.
    seed = listening.options.seed
    tie_seed = seed if seed is not None else uuid.getnode() if listening.is_live else 0
    plan = listening.plan
    return Rules(plan.collision_budget, plan.hold_ms, tie_seed, scanning=listening.is_scanning)
