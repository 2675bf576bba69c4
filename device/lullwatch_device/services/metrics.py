"""The agent's status as Prometheus metrics."""

from collections.abc import Callable, Iterator, Mapping
from wsgiref.types import WSGIApplication

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from lullwatch_device.services.health import AgentStatus, Health
from lullwatch_device.values.link_proof import SHARES, LinkEvidence, link_proof
from lullwatch_device.values.status import Status

_GAUGES: dict[str, tuple[str, Callable[[AgentStatus], float | None]]] = {
    "channel": ("The advised channel's index.", lambda s: s.channel),
    "lead_seconds": ("How far ahead advice looks.", lambda s: s.lead_slots * s.slot_ms / 1000),
    "latency_median_seconds": (
        "From sample to line.",
        lambda s: s.latency_ms and s.latency_ms / 1000,
    ),
    "latency_worst_seconds": (
        "From sample to line, for all but 1% of recent frames.",
        lambda s: s.latency_99_ms and s.latency_99_ms / 1000,
    ),
    "skill_ratio": ("The nets' recent Brier skill against the duty average.", lambda s: s.skill),
    "fallback_channels": (
        "Channels where the duty average stands in.",
        lambda s: s.fallback_channels,
    ),
    "tr_limit_ratio": ("The risk under which TR is advised.", lambda s: s.tr_limit),
    "tr_hit_ratio": ("The share of recent TR frames that were hit.", lambda s: s.tr_hit_share),
    "collision_budget_ratio": ("The share that may be.", lambda s: s.collision_budget),
    "bundle_on_trial": ("1 until the bundle is confirmed.", lambda s: s.trial_left_s is not None),
    "history_unsaved": ("1 while the history can't be saved.", lambda s: bool(s.history_trouble)),
    "store_damaged": (
        "1 if the confirmed bundle could not be run.",
        lambda s: bool(s.store_trouble),
    ),
}


class _AgentCollector(Collector):
    def __init__(self, health: Health) -> None:
        self._health = health

    def collect(self) -> Iterator[Metric]:
        status, snapshot = self._health.status(), self._health.snapshot()
        yield from _proof_metrics(snapshot.link, snapshot.following)
        about = {"version": status.versions["lullwatch"], "model": status.model}
        yield InfoMetricFamily("lullwatch", "What is running.", about)
        for name, (meaning, read) in _GAUGES.items():
            if (value := read(status)) is not None:
                yield GaugeMetricFamily(f"lullwatch_{name}", meaning, float(value))

        frames = CounterMetricFamily(
            "lullwatch_frames", "Advice by mode, or late.", labels=["mode"]
        )
        for mode, count in status.frames.items():
            frames.add_metric([mode], count)
        now = GaugeMetricFamily("lullwatch_status", "1 for the present status.", labels=["status"])
        blind = CounterMetricFamily("lullwatch_blind_lines", "WAITs by cause.", labels=["status"])
        for one in Status:
            now.add_metric([one.name], one.name == status.status)
            if one != Status.OK:
                blind.add_metric([one.name], status.blind_frames.get(one.name, 0))
        busy = GaugeMetricFamily("lullwatch_busy_ratio", "A channel's recent load.", labels=["hz"])
        for hz, share in zip(snapshot.band.channels_hz, snapshot.busy_shares, strict=True):
            if share is not None:
                busy.add_metric([str(hz)], share)
        floor = GaugeMetricFamily(
            "lullwatch_noise_floor_dbfs", "The noise power in a channel's width.", labels=["hz"]
        )
        for hz, dbfs in snapshot.noise_floors_dbfs().items():
            floor.add_metric([str(hz)], dbfs)
        yield from (frames, now, blind, busy, floor, *_link_counters(status))


def _link_counters(status: AgentStatus) -> Iterator[Metric]:
    orders = CounterMetricFamily("lullwatch_orders", "Lines from the radio.", labels=["order"])
    for name, count in status.orders.items():
        orders.add_metric([name], count)
    yield orders
    if status.kiss_frames:
        kiss = CounterMetricFamily(
            "lullwatch_kiss_frames", "Sent, received, or why dropped.", labels=["outcome"]
        )
        for outcome, count in status.kiss_frames.items():
            kiss.add_metric([outcome], count)
        yield kiss
    for name, meaning, value in (
        ("on_air_seconds", "The time for which our link has transmitted.", status.on_air_s),
        ("delivered", "Exchanges that the radio reported as through.", status.delivered),
        ("collisions", "Exchanges that the radio reported as lost.", status.collisions),
    ):
        yield CounterMetricFamily(f"lullwatch_{name}", meaning, value)


def _proof_metrics(counts: Mapping[str, float], following: bool | None) -> Iterator[Metric]:
    proof = link_proof(counts, following)
    finding = GaugeMetricFamily(
        "lullwatch_link_finding", "1 for whether the advice helps.", labels=["finding"]
    )
    for one in LinkEvidence:
        finding.add_metric([one], one == proof.finding)
    packets = CounterMetricFamily(
        "lullwatch_link_packets",
        "With no replies, one that went out is in time.",
        labels=["outcome"],
    )
    for outcome in ("in_time", "missed"):
        packets.add_metric([outcome], counts[outcome])
    tries = CounterMetricFamily(
        "lullwatch_link_tries", "Control tries go by plain CSMA.", labels=["kind"]
    )
    lost = CounterMetricFamily("lullwatch_link_lost_tries", "Those with no reply.", labels=["kind"])
    for kind in ("advised", "control", "plain"):
        tries.add_metric([kind], counts[kind])
        lost.add_metric([kind], counts[f"{kind}_lost"])
    ratios = GaugeMetricFamily(
        "lullwatch_link_ratio", "Since the start, with a 95% interval.", labels=["of", "value"]
    )
    for name in SHARES:
        for value in ("share", "low", "high") if (share := getattr(proof, name)) else ():
            ratios.add_metric([name, value], getattr(share, value))
    yield from (finding, packets, tries, lost, ratios)
    delay_s = counts["delay_ms"] / 1000
    yield CounterMetricFamily("lullwatch_link_delay_seconds", "Summed over the packets.", delay_s)
    if following is not None:
        meaning = "0 while the radio finds no gain, and uses plain CSMA."
        yield GaugeMetricFamily("lullwatch_link_following", meaning, following)


def metrics_app(health: Health) -> WSGIApplication:
    registry = CollectorRegistry()
    registry.register(_AgentCollector(health))
    ProcessCollector(registry=registry)
    return make_wsgi_app(registry)
