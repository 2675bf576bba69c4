"""Puts an agent together: its source, its bundle, the core, and the services around it."""

import gc
import logging
import os
import socket
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lullwatch_device.agent.bookings import Bookings
from lullwatch_device.agent.core import Agent
from lullwatch_device.agent.lead import PERIOD_S, LeadKeeper
from lullwatch_device.agent.sender_memory import SenderMemory
from lullwatch_device.agent.sources.listening import Listening, open_listening
from lullwatch_device.agent.sources.table import RECEIVERS, Schemes
from lullwatch_device.agent.swap import Swapper
from lullwatch_device.agent.watchdog import Watchdog
from lullwatch_device.agent.witness import AgentWitness
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.history.database import RECEIVER_FILE, REPLAY_FILE
from lullwatch_device.history.entries import ListeningSetup
from lullwatch_device.history.keeper import HistoryKeeper
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.services import local_ports
from lullwatch_device.services.advice_port import AdvicePort, Inbox
from lullwatch_device.services.health import Health
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.services.management.bundle_slots import BundleSlots, StoredBundles
from lullwatch_device.services.management.bundles import BundleActions, Bundles
from lullwatch_device.services.management.responder import Responder
from lullwatch_device.services.management.service import Management
from lullwatch_device.services.management.vetting import vet
from lullwatch_device.services.recent_slots import RecentSlots
from lullwatch_device.system import state_dir
from lullwatch_device.system.output_file import check_place
from lullwatch_device.system.store import CARD_PATIENCE_S, Store, card
from lullwatch_device.values.snapshot import quantile_ms
from lullwatch_device.wire.advice_lines import (
    DEFAULT_BAUD,
    TYPICAL_LINE_BYTES,
    AdviceLines,
    wire_s,
)
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import SHORTLIST_SEATS, LoadedBundle
from lullwatch_models.errors import InputError, LullwatchError, RunError
from lullwatch_models.occupancy import MAX_CHANNELS

if TYPE_CHECKING:
    from lullwatch_device.follower.kiss.settings import BridgeSettings
    from lullwatch_device.services.fleet.broker import Broker

log = logging.getLogger(__name__)

SWITCH_INTERVAL_S = 0.0005
"""By default a busy thread may keep a line of advice waiting for 5 ms at a time."""


@dataclass(frozen=True)
class FleetSettings:
    broker: "Broker"
    name: str | None = None
    """None for the host's."""
    obeys_keep_off: bool = False
    discovery_prefix: str | None = None
    """Home Assistant's. With None, the sensor is not announced there."""


@dataclass(frozen=True)
class KissSettings:
    port: str
    cable_s: float
    """How long a packet takes to reach the modem. The lead covers it, as it does a line."""
    bridge: Callable[[Listening], "BridgeSettings"]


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
    fleet: FleetSettings | None = None
    kiss: KissSettings | None = None
    every_channel: bool = False
    """Whether all channels get a full forecast, and not just a shortlist."""

    @property
    def line_s(self) -> float:
        """How long a line of advice takes on the wire, or a packet on its way to the modem."""
        return max(wire_s(TYPICAL_LINE_BYTES, self.baud), self.kiss.cable_s if self.kiss else 0)


class AssembledAgent:
    """An agent with all that serves it. What it opens is closed with `stack`."""

    def __init__(
        self,
        source: str,
        source_settings: SourceSettings,
        settings: AgentSettings,
        stack: ExitStack,
        schemes: Schemes = RECEIVERS,
        wait_for_source: Callable[[LullwatchError], None] | None = None,
    ) -> None:
        """With `wait_for_source`, a source that can't be opened is tried again when it returns."""
        gc.freeze()  # A full collection would otherwise walk every module, and delay a line.
        self._stack = stack
        base, line_s = read_bundle(settings.bundle or DEFAULT_BUNDLE), settings.line_s
        valid_for = base.manifest.valid_for
        self._watchdog = Watchdog(address) if (address := os.environ.get("NOTIFY_SOCKET")) else None
        self.listening = listening = self._open(
            lambda: open_listening(
                source, source_settings, valid_for=valid_for, line_ms=1000 * line_s, schemes=schemes
            ),
            wait_for_source,
        )
        band, horizon = listening.band, listening.horizon
        self.lines = AdviceLines(band, horizon, settings.baud)
        self.has_wire = bool(settings.serial or settings.radio)
        if self.has_wire:
            self.lines.check_capacity()
        if settings.bundle:
            vet(base, band, horizon)

        self.loop = stack.enter_context(closing(IoLoop()))
        self.state_dir = folder = self._claim(settings.state_dir)
        self.store = Store(folder) if folder else None
        stack.callback(card.finish, CARD_PATIENCE_S)
        slots = BundleSlots(self.store, base, bool(settings.bundle)) if self.store else None
        stored = slots.load(lambda one: vet(one, band, horizon)) if slots else StoredBundles(base)
        if stored.active is not base:
            log.info("Running the bundle %s, which was flashed earlier.", stored.active.id[:12])
        self.model = LoadedBundle(stored.active)
        seats = MAX_CHANNELS if settings.every_channel else SHORTLIST_SEATS
        forecaster = self.model.forecaster(band, horizon, seats)
        advisor = Advisor(band, horizon, forecaster, _rules(listening), listening.on_air)
        self.agent = Agent(advisor, schedule=listening.opened.schedule)
        self.agent.line_s = None if self.has_wire else line_s

        self.recent = RecentSlots(band)
        self._swapper = Swapper(self.agent, self.recent, self.model, seats)
        self._bundles = self._manage_bundles(stored, slots)
        self.health = Health(
            lambda: self.agent.snapshot,
            self.agent.fresh_snapshot,
            self._bundles,
            listening.short_name,
            bool(slots),
        )
        self.health.receiver_error = lambda: listening.trouble
        self.history = self._keep_history(folder) if folder or listening.is_timed else None
        self._management = stack.enter_context(
            closing(Management(self.loop, self._bundles, self._responder))
        )
        if folder or settings.serial or listening.is_timed:
            self.agent.listeners.append(self.recent.hear)
        if listening.is_live:
            self._follow_latency()
        if settings.metrics:
            self._serve_metrics(settings.metrics)
        # A demo or a replay must not overwrite what the site's own receiver has learnt.
        if self.store and (listening.is_live or settings.state_dir):
            memory = SenderMemory(self.store, advisor, listening.opened.start_time)
            self.agent.listeners.append(stack.enter_context(closing(memory)).hear)
        self.bookings = stack.enter_context(closing(Bookings(advisor, self.store)))
        self.agent.listeners.append(self.bookings.hear)
        self.agent.keep_clear = self.bookings.keep_clear
        self._open_ports(settings, folder)
        if self.history:
            self.agent.outputs.append(self.history)
            self.agent.listeners.append(self.history.hear)
        if settings.record:
            self._record(settings.record, settings.record_cap_bytes)
        if settings.fleet:
            self._join_fleet(settings.fleet)
        if self._watchdog:
            self.agent.listeners.append(self._watchdog.hear)
        sys.setswitchinterval(SWITCH_INTERVAL_S)

    def _open(
        self,
        opening: Callable[[], AbstractContextManager[Listening]],
        wait: Callable[[LullwatchError], None] | None,
    ) -> Listening:
        while True:
            try:
                return self._stack.enter_context(opening())
            except LullwatchError as error:
                # A receiver or a file may yet turn up, but a wrong option won't mend itself.
                may_mend = isinstance(error, RunError) or isinstance(error.__cause__, OSError)
                if not (wait and may_mend):
                    raise
                if self._watchdog:
                    self._watchdog.ping()
                wait(error)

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

    def _manage_bundles(self, stored: StoredBundles, slots: BundleSlots | None) -> Bundles:
        """Without `slots`, a flashed bundle lasts until the agent stops."""
        agent = self.agent
        hooks = BundleActions(
            vet=lambda bundle: vet(bundle, agent.snapshot.band, agent.snapshot.horizon),
            run=lambda bundle: self._swapper.swap(LoadedBundle(bundle), agent.snapshot.horizon),
            save=slots.save if slots else lambda active, previous: None,
            now_s=time.monotonic,
        )
        return Bundles(stored, hooks)

    def _keep_history(self, folder: Path | None) -> HistoryKeeper:
        listening, channels = self.listening, self.listening.opened.channels
        names = channels.names if channels else ()
        history = HistoryKeeper(
            folder and folder / (RECEIVER_FILE if listening.is_live else REPLAY_FILE),
            ListeningSetup(listening.short_name, listening.band.channels_hz, names),
            listening.band,
            AgentWitness(self.agent, self.health),
            is_timed=listening.is_timed,
            start_time=listening.opened.start_time,
        )
        self.health.history_error = lambda: history.trouble
        return self._stack.enter_context(closing(history))

    def _save_history(self) -> None:
        if history := self.history:
            self.agent.call(history.save)
            card.finish(CARD_PATIENCE_S)
            if history.trouble:
                raise history.trouble

    def _responder(self) -> Responder:
        return Responder(
            self._bundles,
            self.health.status,
            lambda: self.recent.past().encode(),
            self._save_history,
        )

    def _follow_latency(self) -> None:
        """Keeps the lead matched to the measured delay."""
        agent, listening, counted = self.agent, self.listening, 0
        keeper = LeadKeeper(listening.band.slot_ms, is_fixed=listening.plan.lead_slots is not None)

        def review() -> None:
            nonlocal counted
            fresh, horizon = agent.delay_count - counted, agent.snapshot.horizon
            if fresh and (delay_ms := quantile_ms(list(agent.delays_s.copy())[-fresh:], 0.98)):
                lead = keeper.review(delay_ms, horizon.lead_slots, self._bundles.allowed_leads)
                if lead != horizon.lead_slots:
                    log.info("Advice takes %.0f ms, so the lead becomes %d slots.", delay_ms, lead)
                    # Two threads may not share a net, so the new forecaster gets its own.
                    loaded = LoadedBundle(self._bundles.running)
                    self._swapper.swap(loaded, replace(horizon, lead_slots=lead))
            counted = agent.delay_count

        reviews = self.loop.every(PERIOD_S, partial(self._management.worker.submit, review))
        self._stack.callback(reviews.cancel)

    def _serve_metrics(self, address: str) -> None:
        from lullwatch_device.services.http import serving
        from lullwatch_device.services.metrics import metrics_app

        app = metrics_app(self.health)
        self._stack.enter_context(serving(self.loop, "--metrics", address, app))

    def _record(self, path: Path, cap_bytes: int) -> None:
        from lullwatch_device.agent.recorder import Recorder

        check_place(path, self.listening.inputs)
        recorder = Recorder(path, self.listening.band, cap_bytes, self.listening.metadata)
        self.agent.listeners.append(self._stack.enter_context(closing(recorder)).hear)

    def _open_ports(self, settings: AgentSettings, folder: Path | None) -> None:
        """They are the first outputs, so that nothing else delays a line."""
        agent, loop, manage = self.agent, self.loop, self._management.request
        for name, managed in ((settings.serial, manage), (settings.radio, None)):
            if name:
                inbox = Inbox(agent.obey, managed, self.bookings.answer)
                port = AdvicePort(loop, name, self.lines, inbox, agent.note_sent).open_serial()
                agent.outputs.append(self._stack.enter_context(closing(port)))
        if folder:

            def make_port(name: str) -> AdvicePort:
                lines = AdviceLines(agent.snapshot.band, agent.snapshot.horizon, local_ports.BAUD)
                return AdvicePort(
                    loop, name, lines, Inbox(agent.obey, manage, self.bookings.answer)
                )

            local = local_ports.LocalPorts(loop, folder, make_port)
            agent.outputs.append(self._stack.enter_context(closing(local)))
        if settings.kiss:
            self._open_bridge(settings.kiss)

    def _open_bridge(self, kiss: KissSettings) -> None:
        from lullwatch_device.services.kiss import BridgeService

        if not self.store:
            problem = "The bridge has no state directory for its pty."
            raise RunError(problem, "Name one with `--state-dir`.")
        agent, listening = self.agent, self.listening
        lines = AdviceLines(listening.band, listening.horizon, local_ports.BAUD)
        settings = kiss.bridge(listening)
        bridge = BridgeService(self.loop, agent.obey, lines, self.store, kiss.port, settings)
        agent.outputs.append(self._stack.enter_context(closing(bridge)))
        if listening.is_live:  # A replay can't hear us, so what it shows are neighbours.
            agent.raw_listeners.append(partial(bridge.hear, slot_ms=listening.band.slot_ms))
        self.health.kiss_frames = bridge.counts.by_outcome
        link = self.store.folder / state_dir.KISS_NAME
        log.info("Point your KISS application at %s", link.absolute())

    def _join_fleet(self, fleet: FleetSettings) -> None:
        """It never waits for the network."""
        from lullwatch_device.services.fleet.home_assistant import HomeAssistant
        from lullwatch_device.services.fleet.naming import SensorName
        from lullwatch_device.services.fleet.sensor import FleetSensor, SensorRole

        listening, loop, health, home = self.listening, self.loop, self.health, None
        if not listening.is_timed:
            raise InputError(
                "A fleet runs against the clock, and this source would run as fast as it can.",
                "Add `--realtime`.",
            )
        if prefix := fleet.discovery_prefix:
            channels = listening.opened.channels
            in_mhz = [f"{hz / 1e6:.10g} MHz" for hz in listening.band.channels_hz]
            labels = channels.names if channels and channels.names else in_mhz
            home = partial(HomeAssistant, loop, fleet.broker, prefix, labels, health, self.recent)
        keep_off = self.agent.keep_off_for_fleet if fleet.obeys_keep_off else None
        name = SensorName(fleet.name or socket.gethostname(), bool(fleet.name), self.store)
        role = SensorRole(listening.is_live, keep_off, home)
        sensor = FleetSensor(loop, fleet.broker, name, role, health)
        self.agent.outputs.append(self._stack.enter_context(closing(sensor)))
        self.agent.listeners.append(sensor.hear)
        assert self.history  # A timed source always has one.
        self.history.event_listeners.append(sensor.tell_event)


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
