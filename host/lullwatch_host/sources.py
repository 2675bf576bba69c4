"""Opens the source that a SOURCE argument names."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from lullwatch_device.channels import Channels
from lullwatch_device.plan import preset_names
from lullwatch_device.sensing.tuning import (
    DEFAULT_SAMPLE_RATE_HZ,
    check_inside,
    split_capture,
    tune,
)
from lullwatch_device.sources.base import Capture, IqSource, Source
from lullwatch_device.sources.detected import DetectedSource
from lullwatch_device.sources.dongle import Dongle
from lullwatch_device.sources.iq_file import IqFile
from lullwatch_device.sources.rtl_tcp import RtlTcp
from lullwatch_device.sources.selection import Selection
from lullwatch_device.sources.trace import TraceSource
from lullwatch_device.timing import Timing
from lullwatch_host.options import SOURCE_HELP, ListenOptions
from lullwatch_models.errors import InputError
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.source import SimSource, Simulation, WithTruth

DEFAULT_CHANNELS = 8
TRACE_SUFFIXES = (".csv", ".gz", ".tsv", ".txt")


@dataclass(frozen=True)
class Opened:
    source: Source
    iq: IqSource | None = None
    simulation: Simulation | None = None

    @property
    def delay_s(self) -> float | None:
        """None unless the source is live."""
        return self.iq.delay_s if self.iq else None


@dataclass(frozen=True)
class Opener:
    options: ListenOptions
    timing: Timing
    read_ahead: bool = False
    """Whether the detector may learn a file's floor from its opening. Advice must not."""

    def open(self, name: str) -> Opened:
        scheme, colon, rest = name.partition(":")
        match scheme.lower() + colon:
            case "sim:":
                return self._simulated(rest)
            case "rtlsdr:" | "rtl_tcp:":
                return self._radio(scheme.lower(), rest)
        path = Path(name)
        if not path.exists() and (colon or not path.suffix):
            raise InputError(f"{name!r} is no file, and no kind of source.", f"Give {SOURCE_HELP}")
        return self._trace(path) if path.suffix.lower() in TRACE_SUFFIXES else self._iq_file(path)

    def _planned_channels(self, center_hz: int | None) -> Channels | None:
        table = self.timing.plan.channels
        return table.resolve(center_hz) if table else None

    def _split(self, capture: Capture) -> Channels:
        return split_capture(capture, self.options.channels or DEFAULT_CHANNELS)

    def _detect(self, iq: IqSource, channels: Channels, slot_ms: float, read_ahead: bool) -> Source:
        plan = self.timing.plan
        return DetectedSource(
            iq,
            channels,
            slot_ms=slot_ms,
            hang_ms=plan.hang_ms,
            false_alarm_rate=plan.false_alarm_rate,
            read_ahead=read_ahead,
        )

    def _radio(self, scheme: str, address: str) -> Opened:
        plan, center_hz = self.timing.plan, self.options.center_hz
        channels = self._planned_channels(center_hz)
        if center_hz and not (plan.channels and plan.channels.around_center):
            capture = Capture(center_hz, plan.sample_rate_hz or DEFAULT_SAMPLE_RATE_HZ)
            channels = channels or self._split(capture)
        elif channels:
            capture = tune(channels, plan.sample_rate_hz)
        else:
            raise InputError(
                "A dongle needs to be told what to listen to.",
                f"Add `--plan` with your own TOML file, or one of: {', '.join(preset_names())}.",
            )
        check_inside(channels, capture)
        iq: IqSource
        if scheme == "rtlsdr":
            iq = Dongle(address, capture, gain_db=plan.gain_db, ppm=plan.ppm)
        else:
            iq = RtlTcp(f"{scheme}:{address}", capture, gain_db=plan.gain_db, ppm=plan.ppm)
        with ExitStack() as on_failure:
            on_failure.callback(iq.close)
            source = self._detect(iq, channels, self.timing.slot_ms(iq.delay_s), read_ahead=False)
            on_failure.pop_all()
        return Opened(source, iq)

    def _iq_file(self, path: Path) -> Opened:
        # A plan's rate says how to set a dongle. It is no evidence of how a file was recorded.
        options = self.options
        iq = IqFile(path, sample_rate_hz=options.sample_rate_hz, center_hz=options.center_hz)
        with ExitStack() as on_failure:
            on_failure.callback(iq.close)
            channels = self._planned_channels(iq.capture.center_hz) or self._split(iq.capture)
            source = self._detect(iq, channels, self.timing.slot_ms(None), self.read_ahead)
            on_failure.pop_all()
        return Opened(source, iq)

    def _trace(self, path: Path) -> Opened:
        channels = self._planned_channels(self.options.center_hz)
        source = TraceSource(path, slot_ms=self.timing.plan.slot_ms)
        return Opened(Selection(source, channels, str(path)) if channels else source)

    def _simulated(self, name: str) -> Opened:
        scenario, options, plan = load_scenario(name), self.options, self.timing.plan
        table = plan.channels or scenario.channels
        if options.channels:
            if table.hz:
                raise InputError("The scenario lists its own channels.", "Drop `--channels`.")
            table = msgspec.structs.replace(table, count=options.channels)
        if plan.slot_ms is None:
            plan = msgspec.structs.replace(plan, slot_ms=scenario.slot_ms)
        slot_ms = replace(self.timing, plan=plan).slot_ms(None)
        channels = table.resolve(options.center_hz)
        simulation = Simulation(scenario, options.seed or 0, channels, slot_ms)
        if not options.iq:
            return Opened(SimSource(simulation), simulation=simulation)

        rate_hz = plan.sample_rate_hz
        iq = simulation.iq(tune(channels, rate_hz) if rate_hz else simulation.narrowest_capture())
        source = WithTruth(self._detect(iq, channels, slot_ms, read_ahead=False), simulation)
        return Opened(source, iq, simulation)
