"""How the agent is doing: what `status` shows."""

import math
import socket
import time
from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from lullwatch_device.agent.loop import Agent
from lullwatch_device.services.management.bundles import Bundles
from lullwatch_device.values.advice import Advice, Mode, Outgoing
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_models.bundle.net import runtime_name
from lullwatch_models.occupancy import Floats


class AgentStatus(msgspec.Struct, frozen=True):
    """Later versions may add fields. Those with a default are missing from an older agent's."""

    name: str
    versions: dict[str, str]
    uptime_s: float
    source: str
    channel_count: int
    slot_ms: float
    frame_slots: int
    lead_slots: int
    model: str
    recipe: str
    trial_left_s: float | None
    rollback_model: str | None
    keeps_bundles: bool
    store_trouble: str | None
    status: str
    channel: int | None
    frames: dict[str, int]
    """Since the start: the advice sent in each mode, and how much was dropped as `late`."""
    blind_frames: dict[str, int]
    """Since the start: the `WAIT`s that were due to each status."""
    latency_ms: float | None
    latency_99_ms: float | None
    skill: float | None
    fallback_channels: int
    tr_limit: float
    best: int | None = None
    noise_floor_dbfs: float | None = None
    """The median channel's. None unless the source is IQ."""
    collision_budget: float | None = None
    tr_hit_share: float | None = None
    """Of recent TR frames."""
    orders: dict[str, int] = {}
    """Since the start, as are the next three: the radio's lines, by name."""
    on_air_s: float = 0.0
    delivered: int = 0
    collisions: int = 0
    """Exchanges that the radio reported as having got through, and as lost."""
    kiss_frames: dict[str, int] = {}
    """With `--kiss`: how many were `sent` and `received`, and dropped for each cause."""


class Health:
    """An `Output` and a listener that keeps count."""

    def __init__(self, agent: Agent, source: str, keeps_bundles: bool) -> None:
        self._agent = agent
        self._source = source
        self._keeps_bundles = keeps_bundles
        self._started_s = time.monotonic()
        self._versions: dict[str, str] = {}
        self.latest = Advice(0, Status.WARMUP)
        self.floor_dbfs: Floats = np.full(len(agent.advisor.band.channels_hz), np.nan)
        """Each channel's latest noise floor, or NaN."""
        self.kiss_frames: Mapping[str, int] = {}
        """A KISS bridge puts its counts here."""
        self._counts: Counter[tuple[Mode, Status]] = Counter()

    def send(self, batch: Sequence[Outgoing]) -> None:
        for outgoing in batch:
            self.latest = advice = outgoing.advice
            self._counts[advice.mode, advice.status] += 1

    def hear(self, block: Block) -> None:
        if block.floor_dbfs is not None:
            self.floor_dbfs = block.floor_dbfs
        elif block.fault:  # A receiver that is gone has no floor.
            self.floor_dbfs = np.full(len(self.floor_dbfs), np.nan)

    def noise_floors_dbfs(self) -> dict[int, float]:
        """By frequency, for the channels that have one."""
        floors = zip(self._agent.advisor.band.channels_hz, self.floor_dbfs.tolist(), strict=True)
        return {hz: round(dbfs, 1) for hz, dbfs in floors if math.isfinite(dbfs)}

    def median_floor_dbfs(self) -> float | None:
        known = sorted(filter(math.isfinite, self.floor_dbfs.tolist()))
        return round(known[len(known) // 2], 1) if known else None

    def busy_shares(self) -> dict[int, float]:
        """By frequency, for the channels heard lately."""
        advisor = self._agent.advisor
        shares = zip(
            advisor.band.channels_hz, advisor.outcomes.self_score.busy_shares(), strict=True
        )
        return {hz: share for hz, share in shares if share is not None}

    def status(self, bundles: Bundles) -> AgentStatus:
        from importlib.metadata import version  # It takes 2 MB, and many agents are never asked.

        advisor, latency, latest = self._agent.advisor, self._agent.latency, self.latest
        score = advisor.outcomes.self_score
        frames, blind = Counter(TR=0, TS=0, WAIT=0, late=self._agent.late_frames), Counter[str]()
        for (mode, status), count in dict(self._counts).items():
            frames[mode.value] += count
            if status != Status.OK:
                blind[status.name] += count
        self._versions = self._versions or {
            name: version(name) for name in ("lullwatch", runtime_name(), "numpy")
        }
        return AgentStatus(
            name=socket.gethostname(),
            versions=self._versions,
            uptime_s=round(time.monotonic() - self._started_s, 1),
            source=self._source[:200],
            channel_count=len(advisor.band.channels_hz),
            slot_ms=advisor.band.slot_ms,
            frame_slots=advisor.horizon.frame_slots,
            lead_slots=advisor.horizon.lead_slots,
            model=bundles.running.id,
            recipe=bundles.running.manifest.recipe,
            trial_left_s=bundles.trial_left_s,
            rollback_model=bundles.rollback.id if bundles.rollback else None,
            keeps_bundles=self._keeps_bundles,
            store_trouble=bundles.trouble and bundles.trouble[-600:],
            status=latest.status.name,
            channel=latest.channel,
            frames=dict(frames),
            blind_frames=dict(blind),
            latency_ms=latency.quantile_ms(0.5),
            latency_99_ms=latency.quantile_ms(0.99),
            skill=score.skill,
            fallback_channels=int(score.losing.sum()),
            tr_limit=advisor.outcomes.budget.limit,
            best=latest.best,
            noise_floor_dbfs=self.median_floor_dbfs(),
            collision_budget=advisor.rules.collision_budget,
            tr_hit_share=advisor.outcomes.budget.hit_share,
            orders=dict(advisor.link.orders),
            on_air_s=round(advisor.link.on_air_s, 3),
            delivered=advisor.link.delivered,
            collisions=advisor.link.collisions,
            kiss_frames=dict(self.kiss_frames),
        )
