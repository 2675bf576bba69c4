"""The report's tables, for the terminal and the page alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from lullwatch_device.values.stream import Evidence
from lullwatch_host.display.terminal import NOTHING, mhz, number, printable
from lullwatch_host.survey.findings import ChannelFindings
from lullwatch_host.survey.measure.loss import Loss
from lullwatch_host.survey.report import Report
from lullwatch_host.survey.view.units import share, timespan

MOST_PERIODS_IN_ROW = 3

Columns = dict[str, Callable[[ChannelFindings], str]]


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]


def ranking(report: Report) -> Table:
    ranks = {one.channel: str(n) for n, one in enumerate(report.channels, 1) if one.well_observed}
    columns: Columns = {
        "rank": lambda one: ranks.get(one.channel, NOTHING),
        "channel": _name,
        "MHz": lambda one: mhz(one.hz),
    }
    if report.ranked_by is Evidence.LOSS:
        columns["lost with\nLBT"] = lambda one: share(one.lbt_loss.share if one.lbt_loss else None)
        columns["lost with\nlullwatch"] = lambda one: _played(one.lullwatch_loss)
    if report.ranked_by is Evidence.BURSTS:
        columns["bursts\na minute"] = lambda one: number(one.bursts_per_minute, ".3g")
    else:
        columns["duty"] = lambda one: share(one.duty)
    columns["observed"] = lambda one: timespan(one.observed_s * 1000)
    if unit := report.level_unit:
        columns[f"floor,\n{unit}"] = lambda one: number(one.floor_db, ".1f")
    return _table(columns, report.channels)


def traffic(report: Report) -> Table:
    """Of the channels that were ever busy."""
    columns: Columns = {
        "channel": _name,
        "typical\nidle": lambda one: _typical(one.idle_ms, one.longest_idle_ms),
        "typical\nburst": lambda one: _typical(one.burst_ms, one.longest_burst_ms),
        "periods": _periods,
        "predictable": _predictable,
    }
    if report.ranked_by is Evidence.BURSTS:
        del columns["typical\nburst"]
    if unit := report.level_unit:
        columns[f"signal,\n{unit}"] = lambda one: number(one.signal_db, ".0f")
        columns[f"peak,\n{unit}"] = lambda one: number(one.peak_db, ".0f")
    return _table(columns, [one for one in report.channels if one.duty])


def chirps(report: Report) -> Table:
    rows = [
        [
            *(
                _name(one),
                mhz(one.hz),
                f"SF{kind.spreading_factor}",
                f"{kind.width_hz / 1e3:g} kHz",
            ),
            *(share(kind.share), f"{kind.snr_db:+z.0f}"),
        ]
        for one in sorted(report.channels, key=lambda one: one.channel)
        for kind in one.chirps or ()
    ]
    return Table(["channel", "MHz", "LoRa", "width", "share of\nthe time", "SNR, dB"], rows)


def periods(report: Report) -> Table:
    rows = [
        [
            *(_name(one), mhz(one.hz), _period(period.period_ms), timespan(period.spread_ms, 2)),
            *(str(period.intervals), printable(period.sender or "")),
        ]
        for one in sorted(report.channels, key=lambda one: one.channel)
        for period in one.periods
    ]
    headings = ["channel", "MHz", "period", "spread, σ", "intervals heard", "sender"]
    shown = slice(None if any(row[-1] for row in rows) else -1)
    return Table(headings[shown], [row[shown] for row in rows])


def hoppers(report: Report) -> Table:
    """Those whose periods are the same to three digits share a row."""
    names, rows = {one.channel: _name(one) for one in report.channels}, []
    for _, group in groupby(report.hoppers, lambda one: f"{one.period_ms:.2e}"):
        alike = list(group)
        rows.append(
            [
                "a hopper" if len(alike) == 1 else f"{len(alike)} hoppers",
                _period(median(one.period_ms for one in alike)),
                timespan(median(one.burst_ms for one in alike), 2),
                str(sum(one.intervals for one in alike)),
                ", ".join(names[n] for n in sorted({n for one in alike for n in one.channels})),
            ]
        )
    return Table(["sender", "period", "burst", "intervals heard", "channels"], rows)


def periods_need_a_table(report: Report) -> bool:
    """Whether `traffic` leaves some of them, or their senders' names, out."""
    return any(
        len(one.periods) > MOST_PERIODS_IN_ROW or any(period.sender for period in one.periods)
        for one in report.channels
    )


def _table(columns: Columns, channels: Sequence[ChannelFindings]) -> Table:
    return Table(list(columns), [[cell(one) for cell in columns.values()] for one in channels])


def _name(channel: ChannelFindings) -> str:
    return channel.name or str(channel.channel)


def _played(loss: Loss | None) -> str:
    """A few hundred packets give no more digits than this."""
    return number(loss.share if loss else None, ".1%")


def _predictable(channel: ChannelFindings) -> str:
    skill = number(channel.brier_skill, "+z.2f")
    return f"{channel.predictability} ({skill})" if channel.predictability else NOTHING


def _period(ms: float) -> str:
    """In seconds up to an hour, as data sheets give them."""
    return f"{ms / 1000:.4g} s" if 1e3 <= ms < 3.6e6 else timespan(ms, digits=4)


def _periods(channel: ChannelFindings) -> str:
    times = [_period(period.period_ms) for period in channel.periods]
    if len(times) > MOST_PERIODS_IN_ROW:
        return f"{len(times)}, from {times[0]} to {times[-1]}"
    return ", ".join(times) or NOTHING


def _typical(median_ms: float | None, longest_ms: float) -> str:
    if median_ms is not None:
        return timespan(median_ms)
    return f"≥ {timespan(longest_ms)}" if longest_ms else NOTHING
