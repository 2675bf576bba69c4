"""A range of the history in words, tables and pictures: for a terminal, and as a report."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
from rich.console import RenderableType

from lullwatch_device.history.entries import local_time
from lullwatch_device.history.figures import unpack
from lullwatch_device.history.overview import Overview
from lullwatch_device.values.words import fault_times, timespan
from lullwatch_host.display import charts
from lullwatch_host.display.link_figures import link_figures, link_rows
from lullwatch_host.display.page import render_page
from lullwatch_host.display.terminal import NOTHING, facts, mhz, number, printable, table
from lullwatch_host.history.summary import HistorySummary
from lullwatch_models.occupancy import Floats

HEADINGS = ("channel", "MHz", "duty", "busiest minute", "around", "peak", "heard", "noise, dBFS")
LEGEND = (
    "Duty is the busy share of the time heard, and peak is the duty of the busiest second. "
    "Noise is in dB under the receiver's full scale."
)
MAP_COLUMNS = 360
"""No more than a phone has pixels for, so that the browser drops none."""
MOST_LABELS = 16


def terminal_view(summary: HistorySummary) -> Iterator[RenderableType]:
    yield facts([*_facts(summary), *link_rows(summary.link)])
    yield ""
    rows = ([printable(cell) for cell in row] for row in _channel_rows(summary))
    yield from (table(HEADINGS[0], HEADINGS[1:], rows), LEGEND, "")
    happenings = _happenings(summary)
    yield facts(happenings) if happenings else "No events: nothing changed."


def report(summary: HistorySummary, overview: Overview | None) -> bytes:
    duty, noise = _heat_maps(overview) if overview else (None, None)
    return render_page(
        "lullwatch_host.history",
        "history.html",
        "lullwatch history",
        facts=list(_facts(summary)),
        link=summary.link,
        link_figures=list(link_figures(summary.link)),
        duty=duty,
        noise=noise,
        height=min(max(24 * len(summary.channels), 60), 520),
        headings=HEADINGS,
        rows=list(_channel_rows(summary)),
        legend=LEGEND,
        happenings=_happenings(summary),
    )


def _heat_maps(overview: Overview) -> tuple[charts.HeatMap, charts.HeatMap | None]:
    """Of the duty, and of the noise if the source had any."""
    start_s, end_s = overview.columns[0].start_s, overview.columns[-1].end_s
    across = charts.clock_axis(local_time(start_s), end_s - start_s)
    across = across or charts.linear_axis("seconds", 0, end_s - start_s)
    count = len(overview.numbers)
    places = range(0, count, -(-count // MOST_LABELS))
    channels_hz = overview.setup.channels_hz
    down = charts.Axis("MHz", [((n + 0.5) / count, f"{channels_hz[n] / 1e6:g}") for n in places])

    figures, noise = unpack(overview.columns), None
    top = max(float(np.nan_to_num(figures.busiest_minute).max()), 0.05)
    key = charts.linear_axis("%", 0, 100 * top)
    shades = _against_time(overview, figures.busiest_minute) / top
    duty = charts.heat_map(shades, charts.BUSY_COLOURS, across, down, key)
    if not np.isnan(levels := figures.noisiest_minute_dbfs).all():
        low = float(np.floor(np.nanmin(levels)))
        high = max(float(np.nanmax(levels)), low + 10)
        shades = (_against_time(overview, levels) - low) / (high - low)
        key = charts.linear_axis("dBFS", low, high)
        noise = charts.heat_map(shades, charts.POWER_COLOURS, across, down, key)
    return duty, noise


def _against_time(overview: Overview, values: Floats) -> Floats:
    """`(channels, MAP_COLUMNS)`: the highest in each stretch of time, or NaN in a gap."""
    edges_s = np.array([(one.start_s, one.end_s) for one in overview.columns])
    edges = (MAP_COLUMNS * (edges_s - edges_s.min()) / np.ptp(edges_s)).round().astype(int)
    highest = np.full((MAP_COLUMNS, values.shape[1]), np.nan)
    for (first, end), column in zip(edges, values, strict=True):
        covered = highest[min(first, MAP_COLUMNS - 1) : max(end, first + 1)]
        np.fmax(covered, column, out=covered)
    return highest.T


def _facts(summary: HistorySummary) -> Iterator[tuple[str, str]]:
    kind = "" if summary.live else " (replayed or simulated, and not a receiver's record)"
    yield "source", ", ".join(summary.sources) + kind
    recorded = f"{timespan(1000 * summary.seconds)} recorded"
    yield "time", f"{_when(summary.start)} to {_when(summary.end)}; {recorded}"
    yield "faults", fault_times(summary.faults_s) or "none"


def _channel_rows(summary: HistorySummary) -> Iterator[list[str]]:
    for one in summary.channels:
        yield [
            f"{one.channel} {one.name or ''}".strip() + ("" if one.in_plan else " (earlier plan)"),
            mhz(one.hz),
            number(one.duty, ".2%"),
            number(one.busiest_minute, ".1%"),
            _when(one.busiest_time, "%Y-%m-%d %H:%M"),
            number(one.peak, ".0%"),
            number(one.heard, ".0%"),
            number(one.noise_dbfs, ".1f"),
        ]


def _happenings(summary: HistorySummary) -> list[tuple[str, str]]:
    """The events and the gaps, oldest first."""
    dated = [(str(event["time"]), str(event["text"])) for event in summary.events]
    dated += [
        (gap.start, f"The agent was not running for {timespan(1000 * gap.seconds)}.")
        for gap in summary.gaps
    ]
    dated.sort(key=lambda pair: datetime.fromisoformat(pair[0]))
    return [(_when(time), text) for time, text in dated]


def _when(iso_time: str | None, layout: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
    return format(datetime.fromisoformat(iso_time).astimezone(), layout) if iso_time else NOTHING
