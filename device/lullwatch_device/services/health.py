"""How the agent is doing: what `status` shows."""

import socket
import time
from collections import Counter
from collections.abc import Callable, Mapping

import msgspec

from lullwatch_device.services.management.bundles import Bundles
from lullwatch_device.values.link_proof import LinkProof, link_proof
from lullwatch_device.values.snapshot import Snapshot
from lullwatch_device.values.status import Explanation, Status
from lullwatch_models.bundle.net import runtime_name
from lullwatch_models.errors import LullwatchError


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
    link: LinkProof | None = None
    """Since the start."""
    trouble: Explanation | None = None
    """The receiver's own account of a fault, which says more than `status` can."""
    history_trouble: str | None = None
    """Why the history is not being saved."""


class Health:
    """Any thread may ask it, but `status` waits for a tick, which the I/O loop may not."""

    def __init__(
        self,
        snapshot: Callable[[], Snapshot],
        fresh_snapshot: Callable[[], Snapshot],
        bundles: Bundles,
        source: str,
        keeps_bundles: bool,
    ) -> None:
        self.snapshot, self._fresh_snapshot = snapshot, fresh_snapshot
        self.kiss_frames: Mapping[str, int] = {}
        """A KISS bridge puts its counts here."""
        self.receiver_error: Callable[[], LullwatchError | None] = lambda: None
        self.history_error: Callable[[], LullwatchError | None] = lambda: None
        self._bundles = bundles
        self._source = source
        self._keeps_bundles = keeps_bundles
        self._started_s = time.monotonic()
        self._versions: dict[str, str] = {}

    @property
    def model(self) -> str:
        return self._bundles.running.id

    def trouble(self) -> Explanation | None:
        error = self.receiver_error() if self.snapshot().latest.status else None
        return Explanation(error.problem[:300], error.fix[:300]) if error else None

    def status(self) -> AgentStatus:
        from importlib.metadata import version  # It takes 2 MB, and many agents are never asked.

        now, bundles = self._fresh_snapshot(), self._bundles
        frames, blind = Counter(TR=0, TS=0, WAIT=0, late=now.late_frames), Counter[str]()
        for (mode, status), count in now.frames.items():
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
            channel_count=len(now.band.channels_hz),
            slot_ms=now.band.slot_ms,
            frame_slots=now.horizon.frame_slots,
            lead_slots=now.horizon.lead_slots,
            model=self.model,
            recipe=bundles.running.manifest.recipe,
            trial_left_s=bundles.trial_left_s,
            rollback_model=bundles.rollback.id if bundles.rollback else None,
            keeps_bundles=self._keeps_bundles,
            store_trouble=bundles.trouble and bundles.trouble[-600:],
            status=now.latest.status.name,
            channel=now.latest.channel,
            frames=dict(frames),
            blind_frames=dict(blind),
            latency_ms=now.latency_ms(0.5),
            latency_99_ms=now.latency_ms(0.99),
            skill=now.skill,
            fallback_channels=now.fallback_channels,
            tr_limit=now.tr_limit,
            best=now.latest.best,
            noise_floor_dbfs=now.median_floor_dbfs(),
            collision_budget=now.collision_budget,
            tr_hit_share=now.tr_hit_share,
            orders=now.orders,
            on_air_s=round(now.on_air_s, 3),
            delivered=now.delivered,
            collisions=now.collisions,
            kiss_frames=dict(self.kiss_frames),
            link=link_proof(now.link, now.following),
            trouble=self.trouble(),
            history_trouble=str(error)[-300:] if (error := self.history_error()) else None,
        )
