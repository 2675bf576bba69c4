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

from lullwatch_device.agent.loop import Agent
from lullwatch_device.agent.recorder import Recorder
from lullwatch_device.agent.sender_memory import SenderMemory
from lullwatch_device.agent.sources.listening import Listening, open_listening
from lullwatch_device.agent.sources.table import RECEIVERS, Schemes
from lullwatch_device.agent.watchdog import Watchdog
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.services.management.bundle_slots import BundleSlots, StoredBundles
from lullwatch_device.services.management.service import Management
from lullwatch_device.services.management.vetting import vet
from lullwatch_device.services.ports import local_ports
from lullwatch_device.services.ports.inbox import Inbox
from lullwatch_device.services.ports.port import Port
from lullwatch_device.system import state_dir
from lullwatch_device.system.device import Device, SerialDevice
from lullwatch_device.system.output_file import check_place
from lullwatch_device.system.store import Store
from lullwatch_device.wire.advice_lines import (
    DEFAULT_BAUD,
    TYPICAL_LINE_BYTES,
    AdviceLines,
    wire_s,
)
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

SWITCH_INTERVAL_S = 0.0005
"""By default a busy thread may keep a line of advice waiting for 5 ms at a time."""


@dataclass(frozen=True)
class AgentSettings:
    """`lullwatch agent --help` describes each."""

    bundle: Path | None = None
    serial: str | None = None
    radio: str | None = None
    baud: int = DEFAULT_BAUD
    state_dir: Path | None = None
    record: Path | None = None
    record_cap_bytes: int = 256_000_000
    metrics: str | None = None
    modem_s: float = 0.0
    """How long a packet takes to reach a KISS modem. The lead covers it, as it does a line."""


class Runtime:
    """An agent with all that serves it. What it opens is closed with `stack`."""

    def __init__(
        self,
        source: str,
        source_settings: SourceSettings,
        settings: AgentSettings,
        stack: ExitStack,
        schemes: Schemes = RECEIVERS,
    ) -> None:
        gc.freeze()  # A full collection would otherwise walk every module, and delay a line.
        self._stack = stack
        base, line_s = (
            read_bundle(settings.bundle or DEFAULT_BUNDLE),
            max(wire_s(TYPICAL_LINE_BYTES, settings.baud), settings.modem_s),
        )
        valid_for = base.manifest.valid_for
        self.listening = listening = stack.enter_context(
            open_listening(
                source, source_settings, valid_for=valid_for, line_ms=1000 * line_s, schemes=schemes
            )
        )
        band, horizon = listening.band, listening.horizon
        self.lines = AdviceLines(band, horizon, settings.baud)
        self.has_wire = bool(settings.serial or settings.radio)
        if self.has_wire:
            self.lines.check_capacity()
        if settings.bundle:
            vet(base, band, horizon)

        self.state_dir = folder = self._claim(settings.state_dir)
        self.store = Store(folder) if folder else None
        slots = self.store and BundleSlots(self.store, base, bool(settings.bundle))
        stored = slots.load(lambda one: vet(one, band, horizon)) if slots else StoredBundles(base)
        if stored.active is not base:
            log.info("Running the bundle %s, which was flashed earlier.", stored.active.id[:12])
        self.model = LoadedBundle(stored.active)
        advisor = Advisor(
            band, horizon, self.model.forecaster(band, horizon), _rules(listening), listening.on_air
        )
        self.agent = Agent(advisor, schedule=listening.opened.schedule)
        self.agent.line_s = None if self.has_wire else line_s

        self.management: Management | None = None
        if folder or settings.serial or settings.metrics or self.listening.is_timed:
            self.management = Management(
                self.agent, self.model, stored, slots, listening.short_name
            )
            stack.callback(self.management.close)
            self._watch_over(self.management, settings.metrics)
        # A demo or a replay must not overwrite what the site's own receiver has learnt.
        if self.store and (listening.is_live or settings.state_dir):
            memory = SenderMemory(self.store, advisor, listening.opened.start_time)
            self.agent.listeners.append(stack.enter_context(closing(memory)).hear)
        self._open_ports(settings, folder)
        if settings.record:
            self._record(settings.record, settings.record_cap_bytes)
        if address := os.environ.get("NOTIFY_SOCKET"):
            self.agent.listeners.append(Watchdog(address).hear)
        sys.setswitchinterval(SWITCH_INTERVAL_S)

    def _claim(self, chosen: Path | None) -> Path | None:
        """A plain replay gets no state, so that it gives the same advice on every machine."""
        if not chosen and not self.listening.is_timed:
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
            from lullwatch_device.services.management.metrics import serving

            self._stack.enter_context(serving(metrics, management))

    def _record(self, path: Path, cap_bytes: int) -> None:
        check_place(path, self.listening.inputs)
        recorder = Recorder(path, self.listening.band, cap_bytes, self.listening.metadata)
        self.agent.listeners.append(self._stack.enter_context(closing(recorder)).hear)

    def _open_ports(self, settings: AgentSettings, folder: Path | None) -> None:
        agent, manage = self.agent, self.management.request if self.management else None
        for name, managed in ((settings.serial, manage), (settings.radio, None)):
            if name:
                connect, inbox = (
                    partial(SerialDevice, name, settings.baud),
                    Inbox(agent.obey, managed),
                )
                self._attach(Port(name, connect, self.lines, inbox, agent.note_sent))
        if folder:

            def serve(name: str, device: Device) -> Port:
                lines = AdviceLines(agent.advisor.band, agent.advisor.horizon, local_ports.BAUD)
                return Port(name, lambda: device, lines, Inbox(agent.obey, manage))

            local = self._stack.enter_context(closing(local_ports.LocalPorts(folder, serve)))
            agent.outputs.append(local)

    def _attach(self, port: Port) -> None:
        # Ports go first, so that nothing else delays a line.
        self.agent.outputs.insert(sum(isinstance(one, Port) for one in self.agent.outputs), port)
        self._stack.enter_context(closing(port))


def _rules(listening: Listening) -> Rules:
    # A replay gives the same advice everywhere. On the air, each device breaks ties its own way.
    seed = listening.settings.seed
    tie_seed = seed if seed is not None else uuid.getnode() if listening.is_live else 0
    plan = listening.plan
    return Rules(
        plan.collision_budget,
        plan.hold_ms,
        tie_seed,
        scanning=listening.is_scanning,
        full_duplex=plan.full_duplex,
    )
