"""What every kind of source is opened with, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from threading import Event

from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.config.channels import Channels, ChirpSearch
from lullwatch_device.config.plan import Plan
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.config.timing import Timing
from lullwatch_device.receivers.floor.memory import FloorMemory
from lullwatch_device.receivers.scanning.pace import set_pace
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.receivers.scanning.segments import Segment
from lullwatch_device.receivers.scanning.source import ScannedSource, Tuner
from lullwatch_device.sensing.tuning import (
    split_capture,
)
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.stream import (
    Capture,
    Evidence,
    IqSource,
    LiveSource,
    SampleTap,
    Source,
)

DEFAULT_CHANNELS = 8
MAX_SEEKING_RATE_HZ = 4_000_000  # Each megahertz takes 12 MB, and as much CPU as an agent.
STANDARD_INPUT = "-"
SOURCE_HELP = (
    "`rtlsdr:[SERIAL]`, `soapy:ARGS`, `rtl_tcp://HOST:PORT`, `sim:NAME`, an IQ file, "
    "`-` for IQ on standard input, a trace, a sweep log or an rtl_433 log."
)


@dataclass(frozen=True)
class Opened:
    source: Source
    iq: IqSource | None = None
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
    takes_levels: bool = False
    """Whether `--threshold-db` and `--floor-db` apply to it."""
    usual_duration_s: float | None = None
    """For an endless source that says how long a run of it should be."""
    start_time: datetime | None = None
    """When slot 0 of a recording was heard. With no zone, it is by the recorder's own clock."""
    frame_slots: int | None = None
    """The frame that a recording was heard with."""
    caveat: str | None = None
    """What every result from this source must be read with, in whole sentences."""
    evidence: Evidence = Evidence.LOSS
    floors: FloorMemory | None = None
    """A live receiver's quiet floors."""

    @property
    def delay_s(self) -> float | None:
        """None unless the source is live."""
        return self.iq.delay_s if self.iq else None


@dataclass(frozen=True)
class Opener:
    settings: SourceSettings
    timing: Timing
    read_ahead: bool = False
    """Whether the detector may learn a file's floor from its opening. Advice must not."""
    on_air: Spans = field(default_factory=Spans)
    levels_wanted: Event = field(default_factory=Event)

    def planned_channels(self, center_hz: int | None) -> Channels | None:
        table = self.timing.plan.channels
        return table.resolve(center_hz) if table else None

    def split(self, capture: Capture) -> Channels:
        channels = split_capture(capture, self.settings.channels or DEFAULT_CHANNELS)
        if self.settings.seek_chirps and capture.sample_rate_hz <= MAX_SEEKING_RATE_HZ:
            return replace(channels, chirps=ChirpSearch.ANYWHERE)
        return channels

    def detect(
        self,
        iq: IqSource,
        channels: Channels,
        taps: Sequence[SampleTap],
        slot_ms: float | None = None,
        floors: FloorMemory | None = None,
    ) -> Source:
        plan = self.timing.plan
        return DetectedSource(
            iq,
            channels,
            slot_ms=slot_ms or self.timing.slot_ms(iq.delay_s),
            hang_ms=plan.hang_ms,
            false_alarm_rate=plan.false_alarm_rate,
            read_ahead=self.read_ahead and iq.delay_s is None,
            taps=taps,
            on_air=self.on_air,
            floors=floors,
            levels_wanted=self.levels_wanted,
        )

    def detected(self, iq: IqSource, channels: Channels, slot_ms: float | None = None) -> Opened:
        taps: list[SampleTap] = []
        floors = self._floors(iq)
        source = self.detect(iq, channels, taps, slot_ms, floors)
        return Opened(source, iq, channels, (iq.capture,), taps, floors=floors)

    def schedule(
        self, plan: Plan, segments: Sequence[Segment], slot_ms: float, block_ms: float = 0.0
    ) -> Schedule:
        frame_slots = self.timing.horizon(slot_ms, None).frame_slots
        return Schedule(segments, set_pace(plan, len(segments), slot_ms, frame_slots, block_ms))

    def scanned(
        self, tuner: Tuner, channels: Channels, schedule: Schedule, slot_ms: float
    ) -> Opened:
        plan = self.timing.plan
        taps: list[SampleTap] = []
        floors = self._floors(tuner)
        source = ScannedSource(
            tuner,
            channels,
            schedule,
            slot_ms=slot_ms,
            hang_ms=plan.hang_ms,
            false_alarm_rate=plan.false_alarm_rate,
            taps=taps,
            on_air=self.on_air,
            floors=floors,
            levels_wanted=self.levels_wanted,
        )
        captures = tuple(segment.capture for segment in schedule.segments)
        return Opened(source, tuner, channels, captures, taps, schedule=schedule, floors=floors)

    def _floors(self, iq: IqSource) -> FloorMemory | None:
        if not isinstance(iq, LiveSource):
            return None
        return FloorMemory(self.settings.state_dir, lambda: iq.identity, self.timing.plan.gain_db)
