"""`lullwatch status`."""

from collections.abc import Iterator
from datetime import timedelta

from lullwatch_device.services.health import AgentStatus
from lullwatch_device.values.status import EXPLANATIONS
from lullwatch_host.cli.options import Json
from lullwatch_host.display.link_figures import link_rows
from lullwatch_host.display.modes import MODE_WORDS
from lullwatch_host.display.terminal import console, facts, print_json
from lullwatch_host.remote.client import connected
from lullwatch_host.remote.ports import PortOptions

_EXPLANATIONS = {status.name: words for status, words in EXPLANATIONS.items()}


def run(*, json: Json = False, port: PortOptions = PortOptions()) -> None:
    """Ask a running agent who it is and how it is doing."""
    with connected(port) as remote:
        status = remote.status()
    if json:
        print_json(status)
    else:
        console().print(facts(_rows(status)))


def _rows(status: AgentStatus) -> Iterator[tuple[str, str]]:
    if status.link:
        yield from link_rows(status.link)
    yield "agent", f"{status.name}, up {timedelta(seconds=round(status.uptime_s))}"
    yield "versions", ", ".join(" ".join(pair) for pair in status.versions.items())
    yield "source", f"{status.source}, {status.channel_count} channel(s): {status.status}"
    cause, cure = status.trouble or _EXPLANATIONS.get(status.status) or ("", "")
    if cure:
        yield "", f"{cause} {cure}"
    if status.noise_floor_dbfs is not None:
        yield "noise floor", f"{status.noise_floor_dbfs:.1f} dBFS in the median channel"
    if status.blind_frames:
        yield "blind", ", ".join(f"{n:,} lines {why}" for why, n in status.blind_frames.items())
    frame_ms, lead_ms = status.slot_ms * status.frame_slots, status.slot_ms * status.lead_slots
    yield "timing", f"slot {status.slot_ms:g} ms, frame {frame_ms:g} ms, lead {lead_ms:g} ms"
    if status.latency_ms is not None:
        delays = f"median {status.latency_ms:.1f} ms, 99% under {status.latency_99_ms:.1f} ms"
        yield "latency", f"sample to line: {delays}"

    trial = (
        "" if status.trial_left_s is None else f", on trial for {status.trial_left_s:.0f} s more"
    )
    kept = "" if status.keeps_bundles else "; no state directory"
    yield "bundle", f"{status.model[:12]}, {status.recipe} recipe{trial}{kept}"
    yield "rollback", (status.rollback_model or "none")[:12]
    if status.store_trouble:
        yield "store", status.store_trouble
    if status.history_trouble:
        yield "history", status.history_trouble

    total = max(sum(status.frames.values()), 1)
    shares = ", ".join(
        f"{MODE_WORDS.get(name, name)} {count / total:.1%}" for name, count in status.frames.items()
    )
    yield "advice", shares + ("" if status.channel is None else f"; now channel {status.channel}")
    limit = f"when the risk is under {status.tr_limit:.2%}" if status.tr_limit else "not for now"
    yield "send (TR)", limit
    if status.tr_hit_share is not None and status.collision_budget is not None:
        hit = f"{status.tr_hit_share:.2%} of those frames were hit lately"
        yield "", f"{hit}; the budget is {status.collision_budget:.2%}"
    fallback = f"; the duty average stands in on {status.fallback_channels} channel(s)"
    yield "forecasts", _skill(status.skill) + (fallback if status.fallback_channels else "")
    yield from _radio_rows(status)


def _skill(skill: float | None) -> str:
    if skill is None:
        return "too few bursts to score yet"
    error = f"{abs(skill):.0%} {'more' if skill < 0 else 'less'} error"
    return f"{error} than a guess from the duty alone (Brier skill {skill:+.2f})"


def _radio_rows(status: AgentStatus) -> Iterator[tuple[str, str]]:
    received = (f"{count:,} ${name}" for name, count in status.orders.items() if count)
    yield "orders", ", ".join(received) or "none from the radio"
    if status.on_air_s:
        share = status.on_air_s / max(status.uptime_s, status.on_air_s)
        yield "on air", f"{status.on_air_s:,.1f} s, {share:.1%} of the time"
    if reported := status.delivered + status.collisions:
        lost = f"{status.collisions:,} of {reported:,} reported exchanges"
        yield "collisions", f"{lost}, {status.collisions / reported:.1%}"
    if counts := dict(status.kiss_frames):
        passed = f"{counts.pop('sent', 0):,} sent, {counts.pop('received', 0):,} received"
        causes = (f"{count:,} {why.replace('_', ' ')}" for why, count in counts.items() if count)
        yield "KISS frames", f"{passed}; dropped: {', '.join(causes) or 'none'}"
