"""Opens the source that a SOURCE argument names."""

import logging
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from lullwatch_device.channels import Channels
from lullwatch_device.plan import Plan, preset_names
from lullwatch_device.policy.pace import retune_ms, set_pace
from lullwatch_device.policy.schedule import Schedule
from lullwatch_device.sensing.segments import Segment, split_plan
from lullwatch_device.sensing.sweeps import DEFAULT_THRESHOLD_DB
from lullwatch_device.sensing.tuning import (
    DEFAULT_SAMPLE_RATE_HZ,
    check_inside,
    split_capture,
    tune,
)
from lullwatch_device.sources.base import Capture, IqSource, Source
from lullwatch_device.sources.detected import DetectedSource, SampleTap
from lullwatch_device.sources.dongle import BLOCK_S, Dongle, ScanningDongle
from lullwatch_device.sources.iq_file import IqFile, StandardInput
from lullwatch_device.sources.iq_names import format_in_name
from lullwatch_device.sources.retuned import Retuned, split_visits
from lullwatch_device.sources.rtl_tcp import RtlTcp
from lullwatch_device.sources.scanned import ScannedSource, Tuner
from lullwatch_device.sources.selection import Selection
from lullwatch_device.sources.sweep_log import SweepLog
from lullwatch_device.sources.sweep_rows import is_sweep_log
from lullwatch_device.sources.trace import TraceSource
from lullwatch_device.sources.wav_file import WavFile
from lullwatch_device.timing import Timing
from lullwatch_host.options import SOURCE_HELP, ListenOptions
from lullwatch_models.errors import InputError
from lullwatch_sim.receiver import SimulatedIq
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.source import SimSource, Simulation, WithTruth
from lullwatch_sim.tuner import ScannedSim

log = logging.getLogger(__name__)

DEFAULT_CHANNELS = 8
TRACE_SUFFIXES = (".csv", ".gz", ".tsv", ".txt")
STANDARD_INPUT = "-"

_SIGMF_SUFFIX = re.compile(r"\.sigmf(-meta|-data|\.gz|\.xz|\.zip)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Opened:
    source: Source
    iq: IqSource | None = None
    simulation: Simulation | None = None
    channels: Channels | None = None
    """None for a trace, which does not say how wide its channels are."""
    captures: tuple[Capture, ...] = ()
    """Every tuning at which there are samples."""
    taps: list[SampleTap] = field(default_factory=list)
    """Append to it to see the samples too."""
    share_read: Callable[[], float | None] | None = None
    """For a text file, whose duration is not known before its end."""
    files: tuple[Path, ...] = ()
    """What it reads, if that is more than the file named."""
    schedule: Schedule | None = None
    """If it scans. Segments take equal turns, unless this is shown the advice."""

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
        with ExitStack() as on_failure:
            opened = self._open(name)
            on_failure.callback(opened.source.close)
            sweep_options = self.options.threshold_db, self.options.floor_db
            if sweep_options != (None, None) and not isinstance(opened.source, SweepLog):
                raise InputError(
                    f"`--threshold-db` and `--floor-db` are for sweep logs, and {name} is none.",
                    "Drop them. For IQ, `--false-alarm-rate` sets the threshold.",
                )
            on_failure.pop_all()
        return opened

    def _open(self, name: str) -> Opened:
        scheme, colon, rest = name.partition(":")
        match scheme.lower() + colon:
            case "sim:":
                return self._simulated(rest)
            case "rtlsdr:" | "rtl_tcp:":
                return self._radio(scheme.lower(), rest)
        return self._file(name)

    def _file(self, name: str) -> Opened:
        # A plan's rate says how to set a dongle. It is no evidence of how a file was recorded.
        path, rate_hz, center_hz = Path(name), self.options.sample_rate_hz, self.options.center_hz
        suffix, format = path.suffix.lower(), self.options.format
        if name == STANDARD_INPUT:
            iq = StandardInput(sample_rate_hz=rate_hz, center_hz=center_hz, format=format)
            return self._recorded(iq)
        if not path.exists() and (":" in name or not suffix):
            raise InputError(f"{name!r} is no file, and no kind of source.", f"Give {SOURCE_HELP}")
        if format is None:
            if _SIGMF_SUFFIX.search(name):
                return self._sigmf(path)
            if suffix in (".wav", ".rf64"):
                return self._recorded(WavFile(path, sample_rate_hz=rate_hz, center_hz=center_hz))
            if suffix in (*TRACE_SUFFIXES, ".log") and not format_in_name(path):
                return self._sweep_log(path) if is_sweep_log(path) else self._trace(path)
        iq_file = IqFile(path, sample_rate_hz=rate_hz, center_hz=center_hz, format=format)
        return self._recorded(iq_file)

    def _planned_channels(self, center_hz: int | None) -> Channels | None:
        table = self.timing.plan.channels
        return table.resolve(center_hz) if table else None

    def _split(self, capture: Capture) -> Channels:
        return split_capture(capture, self.options.channels or DEFAULT_CHANNELS)

    def _detect(
        self,
        iq: IqSource,
        channels: Channels,
        taps: Sequence[SampleTap],
        slot_ms: float | None = None,
    ) -> Source:
        plan = self.timing.plan
        endless = iq.delay_s is not None or isinstance(iq, SimulatedIq)
        return DetectedSource(
            iq,
            channels,
            slot_ms=slot_ms or self.timing.slot_ms(iq.delay_s),
            hang_ms=plan.hang_ms,
            false_alarm_rate=plan.false_alarm_rate,
            read_ahead=self.read_ahead and not endless,
            taps=taps,
        )

    def _detected(self, iq: IqSource, channels: Channels, slot_ms: float | None = None) -> Opened:
        taps: list[SampleTap] = []
        source = self._detect(iq, channels, taps, slot_ms)
        return Opened(source, iq, channels=channels, captures=(iq.capture,), taps=taps)

    def _radio(self, scheme: str, address: str) -> Opened:
        plan, center_hz = self.timing.plan, self.options.center_hz
        channels = self._planned_channels(center_hz)
        if center_hz and not (plan.channels and plan.channels.around_center):
            capture = Capture(center_hz, plan.sample_rate_hz or DEFAULT_SAMPLE_RATE_HZ)
            channels = channels or self._split(capture)
        elif channels:
            segments = split_plan(channels, plan.sample_rate_hz)
            if len(segments) > 1:
                return self._scanning_radio(scheme, address, channels, segments)
            capture = segments[0].capture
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
            opened = self._detected(iq, channels)
            on_failure.pop_all()
        return opened

    def _scanning_radio(
        self, scheme: str, address: str, channels: Channels, segments: Sequence[Segment]
    ) -> Opened:
        if scheme != "rtlsdr":
            raise InputError(
                f"The plan needs {len(segments)} tunings, and rtl_tcp can't be scanned: it queues "
                "samples and marks no retune, so a burst could be put on the wrong channel.",
                "Run lullwatch on the dongle's own machine with `rtlsdr:`, or list fewer channels.",
            )
        plan, captures = self.timing.plan, [segment.capture for segment in segments]
        dongle = ScanningDongle(
            address, captures, gain_db=plan.gain_db, ppm=plan.ppm, retune_s=retune_ms(plan) / 1000
        )
        with ExitStack() as on_failure:
            on_failure.callback(dongle.close)
            slot_ms = self.timing.slot_ms(dongle.delay_s)
            schedule = self._schedule(plan, segments, slot_ms, 1000 * BLOCK_S)
            opened = self._scanned(dongle, channels, schedule, slot_ms)
            on_failure.pop_all()
        revisit_s = schedule.pace.revisit_slots * slot_ms / 1000
        log.info("Scanning %d segments, each revisited within %.3g s.", len(segments), revisit_s)
        return opened

    def _schedule(
        self, plan: Plan, segments: Sequence[Segment], slot_ms: float, block_ms: float = 0.0
    ) -> Schedule:
        frame_slots = self.timing.horizon(slot_ms, None).frame_slots
        return Schedule(segments, set_pace(plan, len(segments), slot_ms, frame_slots, block_ms))

    def _scanned(
        self, tuner: Tuner, channels: Channels, schedule: Schedule, slot_ms: float
    ) -> Opened:
        plan = self.timing.plan
        taps: list[SampleTap] = []
        source = ScannedSource(
            tuner,
            channels,
            schedule,
            slot_ms=slot_ms,
            hang_ms=plan.hang_ms,
            false_alarm_rate=plan.false_alarm_rate,
            taps=taps,
        )
        captures = tuple(segment.capture for segment in schedule.segments)
        return Opened(source, tuner, None, channels, captures, taps, schedule=schedule)

    def _recorded(self, iq: IqSource) -> Opened:
        with ExitStack() as on_failure:
            on_failure.callback(iq.close)
            channels = self._planned_channels(iq.capture.center_hz) or self._split(iq.capture)
            opened = self._detected(iq, channels)
            on_failure.pop_all()
        return opened

    def _sigmf(self, path: Path) -> Opened:
        # The sigmf library and its schema checker would slow every start down.
        from lullwatch_device.sources.sigmf_file import SigmfFile

        options, table = self.options, self.timing.plan.channels
        iq = SigmfFile(path, sample_rate_hz=options.sample_rate_hz, center_hz=options.center_hz)
        if len(iq.visits) == 1:
            return replace(self._recorded(iq), files=iq.paths)
        with ExitStack() as on_failure:
            on_failure.callback(iq.close)
            if options.center_hz is not None and not (table and table.around_center):
                raise InputError(f"{path} has several centre frequencies.", "Drop `--center`.")
            channels = self._planned_channels(options.center_hz)
            channels = channels or split_visits(iq.visits, options.channels or DEFAULT_CHANNELS)
            taps: list[SampleTap] = []
            source = Retuned(iq.visits, channels, self._detect, taps, iq.close)
            on_failure.pop_all()
        captures = tuple(dict.fromkeys(visit.iq.capture for visit in iq.visits))
        return Opened(source, iq, channels=channels, captures=captures, taps=taps, files=iq.paths)

    def _sweep_log(self, path: Path) -> Opened:
        options = self.options
        if options.slot_ms:
            raise InputError(f"In {path}, each sweep is one slot.", "Drop `--slot-ms`.")
        source = SweepLog(
            path,
            self._planned_channels(options.center_hz) or options.channels,
            threshold_db=options.threshold_db or DEFAULT_THRESHOLD_DB,
            floor_db=options.floor_db,
        )
        return Opened(source, channels=source.channels, share_read=source.share_read)

    def _trace(self, path: Path) -> Opened:
        channels = self._planned_channels(self.options.center_hz)
        trace = TraceSource(path, slot_ms=self.timing.plan.slot_ms)
        source = Selection(trace, channels, str(path)) if channels else trace
        return Opened(source, channels=channels, share_read=trace.share_read)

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
        if plan.retune_ms is None:
            plan = msgspec.structs.replace(plan, retune_ms=scenario.retune_ms)
        if options.iq or plan.retune_ms is not None:
            segments = split_plan(channels, plan.sample_rate_hz)
            if len(segments) > 1:
                return self._scanning_simulation(simulation, plan, segments)
        if not options.iq:
            return Opened(SimSource(simulation), simulation=simulation, channels=channels)

        rate_hz = plan.sample_rate_hz
        iq = simulation.iq(tune(channels, rate_hz) if rate_hz else simulation.narrowest_capture())
        opened = self._detected(iq, channels, slot_ms)
        return replace(opened, source=WithTruth(opened.source, simulation), simulation=simulation)

    def _scanning_simulation(
        self, simulation: Simulation, plan: Plan, segments: Sequence[Segment]
    ) -> Opened:
        channels, slot_ms = simulation.channels, simulation.slot_ms
        if not self.options.iq:
            schedule = self._schedule(plan, segments, slot_ms)
            source = ScannedSim(SimSource(simulation), schedule)
            return Opened(source, simulation=simulation, channels=channels, schedule=schedule)
        tuner = simulation.tuner(segments, simulation.scenario.retune_ms or retune_ms(plan))
        schedule = self._schedule(plan, segments, slot_ms, 1000 * BLOCK_S)
        opened = self._scanned(tuner, channels, schedule, slot_ms)
        return replace(opened, source=WithTruth(opened.source, simulation), simulation=simulation)
