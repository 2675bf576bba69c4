"""The report of `eval`, as text or as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from rich.console import RenderableType
from rich.text import Text

from lullwatch_device.agent.sources.opener import Opened
from lullwatch_device.values.stream import Evidence
from lullwatch_host.bundles.contenders import Contenders
from lullwatch_host.display import terms
from lullwatch_host.display.terminal import printable
from lullwatch_host.eval import score_tables
from lullwatch_host.eval.score_tables import score_table
from lullwatch_sim.link.verdict import LinkVerdict
from lullwatch_sim.scoring.evaluation import BASELINES, Evaluation, Setting
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.scoring.scorecard import Scores
from lullwatch_sim.scoring.summary import ScoreTables, pool_table, summarise, verdict

LOSS_TABLES = ("modes", "channels")


@dataclass(frozen=True)
class Circumstances:
    source: str
    duration_s: float
    channel_count: int
    slot_ms: float
    frame_slots: int
    lead_slots: int
    collision_budget: float
    hold_ms: float
    closed_loop: bool
    full_duplex: bool
    labels: str
    models: dict[str, str]
    unbudgeted: list[str]
    """The bundles that follow Algorithm 1 of NN-AMS instead of the collision budget."""
    caveat: str | None
    """What the source is known to leave out."""
    evidence: Evidence
    """Unless it is `loss`, no collision or throughput is given."""

    @classmethod
    def of(
        cls,
        source: str,
        recording: Recording,
        setting: Setting,
        contenders: Contenders,
        opened: Opened,
    ) -> Self:
        bundles = {name: one.bundle for name, one in contenders.bundles.items()}
        return cls(
            printable(source),
            recording.duration_s,
            len(recording.band.channels_hz),
            recording.band.slot_ms,
            setting.horizon.frame_slots,
            setting.horizon.lead_slots,
            setting.rules.collision_budget,
            setting.rules.hold_ms,
            setting.closed_loop,
            setting.rules.full_duplex,
            "detector" if recording.truth is None else "truth",
            {name: bundle.id for name, bundle in bundles.items()},
            [name for name, bundle in bundles.items() if bundle.manifest.recipe == "paper"],
            opened.caveat,
            opened.evidence,
        )

    def verdict(self, means: ScoreTables) -> str:
        budget = self.collision_budget if self.evidence is Evidence.LOSS else None
        return verdict(means, budget, self.unbudgeted)


def _scans(evaluations: Sequence[Evaluation]) -> tuple[dict[str, Scores], dict[str, Scores] | None]:
    each = [one.scans for one in evaluations]
    return pool_table(each, False), pool_table(each, True) if len(each) > 1 else None


def eval_json(
    how: Circumstances, evaluations: Sequence[Evaluation], on_link: LinkVerdict | None
) -> dict[str, Any]:
    summary = summarise(evaluations)
    scans, scan_margins = _scans(evaluations)
    means = asdict(summary.means)
    for key in LOSS_TABLES if how.evidence is not Evidence.LOSS else ():
        means[key] = {name: dict.fromkeys(scores) for name, scores in means[key].items()}
    return {
        **asdict(how),
        "seeds": len(evaluations),
        **means,
        "margins_95": summary.margins,
        **({"scans": scans, "scan_margins_95": scan_margins} if scans else {}),
        "calibration": evaluations[0].calibration,
        "verdict": how.verdict(summary.means),
        "finding": on_link.finding if on_link else None,
        "link_verdict": on_link.words if on_link else None,
    }


def eval_text(
    how: Circumstances, evaluations: Sequence[Evaluation], on_link: LinkVerdict | None
) -> Iterator[RenderableType]:
    summary = summarise(evaluations)
    means, margins = summary.means, summary.margins
    runs = f"{len(evaluations)} seeds × " if margins else ""
    yield (
        f"{how.source}: {runs}{how.duration_s:g} s, {how.channel_count} channel(s), "
        f"{'closed' if how.closed_loop else 'open'} loop.\n"
        f"Slot {how.slot_ms:g} ms, frame {how.frame_slots} slots, lead {how.lead_slots} slots. "
        f"Scored against the {'truth' if how.labels == 'truth' else 'readings themselves'}."
    )
    yield "Under a mean is its 95% interval (±), or else the seeds' range.\n" if margins else ""
    ours = [name for name in means.forecasts if name not in BASELINES]
    for title, columns, key in (
        ("Forecast", score_tables.FORECASTS, "forecasts"),
        ("Mode", score_tables.MODES, "modes"),
        ("Channel", score_tables.CHANNELS, "channels"),
    ):
        if key in LOSS_TABLES and how.evidence is not Evidence.LOSS:
            continue
        if key != "channels" or how.channel_count > 1:
            seeds = {name: [getattr(one, key)[name] for one in evaluations] for name in ours}
            yield score_table(title, columns, getattr(means, key), seeds)
            yield ""
    if scans := _scans(evaluations)[0]:
        seeds = {name: [one.scans[name] for one in evaluations] for name in scans}
        yield score_table("Scan", score_tables.SCANS, scans, seeds)
        yield "The Scan table is open loop. The others are for round-robin.\n"
    yield f"{terms.SCORES} {terms.MODES}\n"
    if (error_ms := means.overall["median_idle_error_ms"]) is not None:
        yield f"Each channel's median idle time would be off by {error_ms:.1f} ms."
    if share := means.overall["fallback_share"]:
        yield f"The agent fell back to the duty average in {share:.1%} of frames."
    yield how.verdict(means)
    if how.evidence is not Evidence.LOSS:
        yield "This source can't show when bursts end, so it gives no collisions or throughput."
        return
    yield (
        "Throughput is for the NN-AMS paper's radio, which always has data. For a link that sends "
        "packets, run `lullwatch link` on this source."
    )
    if on_link:
        yield Text(on_link.words, "bold")
