"""An open source together with its timing: what every listening command starts from."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from threading import Event

from lullwatch_device.agent.sources.opener import STANDARD_INPUT, Opened, Opener
from lullwatch_device.agent.sources.paced import ended, paced
from lullwatch_device.agent.sources.table import RECEIVERS, Schemes, open_source
from lullwatch_device.config.plan import Plan
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.config.timing import ANY_TIMING, Timing
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.stream import Block, Evidence, LiveSource
from lullwatch_models.bundle.manifest import Validity
from lullwatch_models.errors import LullwatchError
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listening:
    name: str
    opened: Opened
    settings: SourceSettings
    timing: Timing
    on_air: Spans
    """When our own radio transmits. The agent adds to it, and the detector reads it."""
    levels_wanted: Event
    """While it is set, from any thread, blocks made from IQ carry `levels_dbfs`."""

    @property
    def band(self) -> Band:
        return self.opened.source.band

    @property
    def plan(self) -> Plan:
        return self.timing.plan

    @cached_property
    def horizon(self) -> Horizon:
        return self.timing.horizon(self.band.slot_ms, self.opened.delay_s)

    @property
    def is_live(self) -> bool:
        return self.opened.delay_s is not None

    @property
    def is_timed(self) -> bool:
        """Whether its slots come against the clock."""
        return self.is_live or self.settings.realtime

    @property
    def is_scanning(self) -> bool:
        return self.opened.schedule is not None

    @property
    def trouble(self) -> LullwatchError | None:
        """Why a receiver gives no samples just now, once that is known. From any thread."""
        iq = self.opened.iq
        return iq.trouble if isinstance(iq, LiveSource) else None

    @property
    def short_name(self) -> str:
        return short_name(self.name)

    @property
    def inputs(self) -> list[str | Path]:
        """Every file that may be in use, and so must not be written to."""
        names = (self.name, self.settings.plan_name, *self.opened.files)
        return [name for name in names if name]

    def metadata(self) -> dict[str, str]:
        """For a recording that starts now."""
        plan, iq = self.plan, self.opened.iq
        frame_slots = self.timing.horizon(self.band.slot_ms, None).frame_slots
        metadata = {"source": self.short_name, "frame_slots": str(frame_slots)}
        if self.opened.caveat:
            metadata["caveat"] = self.opened.caveat
        if self.opened.evidence is not Evidence.LOSS:
            metadata["evidence"] = self.opened.evidence
        if self.opened.start_time:
            metadata["start_time"] = self.opened.start_time.isoformat()
        if self.settings.plan_name:
            metadata["plan"] = _file_name(self.settings.plan_name)
        if iq:
            if not self.is_scanning:
                metadata["center_hz"] = str(iq.capture.center_hz)
            metadata["sample_rate_hz"] = str(iq.capture.sample_rate_hz)
            metadata["false_alarm_rate"] = f"{plan.false_alarm_rate:g}"
            metadata["hang_ms"] = f"{plan.hang_ms:g}"
        if self.is_live:
            metadata["start_time"] = datetime.now(UTC).isoformat(timespec="seconds")
            metadata["gain_db"] = f"{plan.gain_db:g}"
            if plan.ppm is not None:
                metadata["ppm"] = str(plan.ppm)
        return metadata

    def bounded_s(self, live_s: float | None) -> float | None:
        """How long to listen in a command that must finish. None is to the source's end."""
        if self.settings.duration_s:
            return self.settings.duration_s
        return live_s if self.is_live else self.opened.usual_duration_s

    def blocks(self, duration_s: float | None) -> Iterator[Block]:
        blocks, slot_ms = self.opened.source.blocks(), self.band.slot_ms
        if duration_s:
            blocks = ended(blocks, slot_ms, duration_s)
        if self.settings.realtime and not self.is_live:
            short_ms = self.timing.live_lead_ms(0) - self.horizon.lead_slots * slot_ms
            blocks = paced(blocks, slot_ms, self.horizon, max(short_ms, 0) / 1000)
        return blocks


def short_name(source: str) -> str:
    """Without its folders, which are nobody else's business once a file is shared."""
    if source == STANDARD_INPUT:
        return "standard input"
    return _file_name(source if "://" not in source else source.partition(":")[0])


def _file_name(path: str) -> str:
    """As text that can be stored, even if the locale can't spell it."""
    return os.fsencode(Path(path).name).decode(errors="replace")


@contextmanager
def open_listening(
    name: str,
    settings: SourceSettings,
    *,
    valid_for: Validity = ANY_TIMING,
    line_ms: float = 0.0,
    read_ahead: bool = False,
    schemes: Schemes = RECEIVERS,
) -> Iterator[Listening]:
    timing = Timing(settings.plan, valid_for, settings.packet_ms, line_ms)
    opener = Opener(settings, timing, read_ahead)
    opened = open_source(opener, name, schemes)
    if opened.frame_slots:
        timing = replace(timing, usual_frame_slots=opened.frame_slots)
    if opened.caveat:
        log.warning("%s", opened.caveat)
    with closing(opened.source):
        yield Listening(name, opened, settings, timing, opener.on_air, opener.levels_wanted)
