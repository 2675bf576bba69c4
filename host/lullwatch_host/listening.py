"""An open source together with its timing: what every listening command starts from."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lullwatch_device.plan import Plan
from lullwatch_device.sources.base import Block
from lullwatch_device.sources.paced import ended, paced
from lullwatch_device.timing import ANY_TIMING, Timing
from lullwatch_host.options import ListenOptions
from lullwatch_host.sources import Opened, Opener
from lullwatch_models.horizon import Horizon
from lullwatch_models.manifest import Validity
from lullwatch_models.occupancy import Band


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
    def short_name(self) -> str:
        """Without its folders, which are nobody else's business once a file is shared."""
        return Path(self.name).name if "://" not in self.name else self.name.partition(":")[0]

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
    opened = Opener(options, timing, read_ahead).open(name)
    with closing(opened.source):
        yield Listening(name, opened, options, timing)
