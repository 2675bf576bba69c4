"""An open source together with its timing: what every listening command starts from."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lullwatch_device.plan import Plan
from lullwatch_device.sources.base import Block
from lullwatch_device.sources.paced import ended, paced
from lullwatch_device.timing import ANY_TIMING, Timing
from lullwatch_host.options import ListenOptions
from lullwatch_host.sources import open_source
from lullwatch_host.sources.files import STANDARD_INPUT
from lullwatch_host.sources.opener import Opened, Opener
from lullwatch_models.horizon import Horizon
from lullwatch_models.manifest import Validity
from lullwatch_models.occupancy import Band

if TYPE_CHECKING:
    from lullwatch_host.views.progress import Bars


@dataclass(frozen=True)
class Listening:
    name: str
    opened: Opened
    options: ListenOptions
    timing: Timing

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
    def is_scanning(self) -> bool:
        return self.opened.schedule is not None

    @property
    def short_name(self) -> str:
        """Without its folders, which are nobody else's business once a file is shared."""
        if self.name == STANDARD_INPUT:
            return "standard input"
        return Path(self.name).name if "://" not in self.name else self.name.partition(":")[0]

    @property
    def inputs(self) -> list[str | Path]:
        """Every file that may be in use, and so must not be written to."""
        scenario = self.name.partition(":")[2] if self.opened.simulation else ""
        names = (self.name, scenario, self.options.plan, *self.opened.files)
        return [name for name in names if name]

    def metadata(self) -> dict[str, str]:
        """For a recording that starts now."""
        plan, iq = self.plan, self.opened.iq
        metadata = {"source": self.short_name}
        if self.options.plan:
            metadata["plan"] = Path(self.options.plan).name
        if iq:
            if not self.is_scanning:
                metadata["center_hz"] = str(iq.capture.center_hz)
            metadata["sample_rate_hz"] = str(iq.capture.sample_rate_hz)
            metadata["false_alarm_rate"] = f"{plan.false_alarm_rate:g}"
            metadata["hang_ms"] = f"{plan.hang_ms:g}"
        if self.is_live:
            metadata["start_time"] = datetime.now(UTC).isoformat(timespec="seconds")
            metadata["gain_db"] = f"{plan.gain_db:g}"
            metadata["ppm"] = str(plan.ppm)
        return metadata

    def bounded_s(self, live_s: float | None) -> float | None:
        """How long to listen in a command that must finish. None is to the source's end."""
        if self.options.duration_s:
            return self.options.duration_s
        if self.opened.simulation:
            return self.opened.simulation.scenario.duration_s
        return live_s if self.is_live else None

    def blocks(self, duration_s: float | None) -> Iterator[Block]:
        blocks, slot_ms = self.opened.source.blocks(), self.band.slot_ms
        if duration_s:
            blocks = ended(blocks, slot_ms, duration_s)
        if self.options.realtime and not self.is_live:
            short_ms = self.timing.live_lead_ms(0) - self.horizon.lead_slots * slot_ms
            blocks = paced(blocks, slot_ms, self.horizon, max(short_ms, 0) / 1000)
        return blocks

    def watched(self, bar: "Bars", stage: str, duration_s: float | None) -> Iterator[Block]:
        """The blocks, with a progress bar."""
        ends_s = [one for one in (duration_s, self.opened.source.duration_s) if one]
        blocks, total_s = self.blocks(duration_s), min(ends_s, default=None)
        return bar.over(stage, blocks, self.band.slot_ms, total_s, self.opened.share_read)


@contextmanager
def listen(
    name: str,
    options: ListenOptions,
    *,
    valid_for: Validity = ANY_TIMING,
    line_ms: float = 0.0,
    read_ahead: bool = False,
) -> Iterator[Listening]:
    timing = Timing(options.merged_plan(), valid_for, options.packet_ms, line_ms)
    opened = open_source(Opener(options, timing, read_ahead), name)
    with closing(opened.source):
        yield Listening(name, opened, options, timing)
