"""The page of `survey --html`."""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from lullwatch_host.display.charts import (
    BUSY_COLOURS,
    POWER_COLOURS,
    Axis,
    HeatMap,
    clock_axis,
    heat_map,
    linear_axis,
)
from lullwatch_host.display.page import render_page
from lullwatch_host.display.terminal import mhz
from lullwatch_host.survey.findings import ChannelFindings
from lullwatch_host.survey.measure.tally import Tally
from lullwatch_host.survey.measure.waterfall import Waterfall
from lullwatch_host.survey.report import Report
from lullwatch_host.survey.view import sentences, tables, units
from lullwatch_models.occupancy import UNKNOWN, Floats

CLOSE_UP_SLOTS = 400  # One to a pixel.
LEAST_RANGE_DB = 20.0  # Keeps an empty band from being stretched into a picture of its noise.
LEAST_FLOOR_RANGE_DB = 10.0
LABELS_ACROSS, LABELS_DOWN = 4, 16  # So many channels' labels fit a phone.
MAX_BARS = 16
MAX_CURVES = 48


@dataclass(frozen=True)
class Curve:
    findings: ChannelFindings
    points: list[tuple[float, float]]
    """The corners of the staircase, each from 0 to 1."""


def survey_page(
    report: Report, tally: Tally, waterfall: Waterfall | None, name: str, plan: str | None
) -> bytes:
    start, ranked = report.start_time, [one for one in report.channels if one.well_observed]
    lossy = [one for one in ranked if one.lost]
    power = _power_map(waterfall, start) if waterfall and waterfall.duration_s else None
    idle_axis, curves = _idle_curves(report, tally)
    return render_page(
        "lullwatch_host.survey.view",
        "survey.html",
        f"Survey of {name}",
        report=report,
        plan=plan,
        sentences=sentences,
        tables=tables,
        units=units,
        silent=[one for one in ranked if not one.lost],
        bars=lossy[:MAX_BARS],
        bars_left_out=len(lossy[MAX_BARS:]),
        round_ms=tally.round_slots * tally.band.slot_ms,
        mhz=mhz,
        has_power=power is not None,
        waterfall=power or _close_up(report, tally),
        timeline=_timeline(report, tally),
        floors=_floors(report, tally),
        idle_axis=idle_axis,
        curves=curves[:MAX_CURVES],
        curves_left_out=len(curves[MAX_CURVES:]),
    )


def _power_map(waterfall: Waterfall, start: datetime | None) -> HeatMap | None:
    levels_db = waterfall.levels_db()
    known_db = levels_db[np.isfinite(levels_db)]
    if not len(known_db):
        return None
    low_db, high_db = np.quantile(known_db, [0.1, 0.9999]).tolist()
    high_db = max(high_db, low_db + LEAST_RANGE_DB)
    return heat_map(
        (levels_db - low_db) / (high_db - low_db),
        POWER_COLOURS,
        linear_axis("MHz", waterfall.span_hz[0] / 1e6, waterfall.span_hz[1] / 1e6),
        _time_axis(waterfall.duration_s, start),
        linear_axis(waterfall.unit, low_db, high_db),
    )


def _close_up(report: Report, tally: Tally) -> HeatMap:
    cells = tally.opening().cells[:CLOSE_UP_SLOTS]
    shades = _by_frequency(tally, np.where(cells == UNKNOWN, np.nan, cells))
    time = _time_axis(len(cells) * tally.band.slot_ms / 1000, report.start_time)
    key = Axis("", [(0, "idle"), (1, "busy")])
    return heat_map(shades, BUSY_COLOURS, _channel_axis(report, LABELS_ACROSS), time, key)


def _timeline(report: Report, tally: Tally) -> HeatMap:
    duties = _by_frequency(tally, tally.timeline.running_means(tally.round_slots))
    time = _time_axis(report.duration_s, report.start_time)
    # The square root keeps one short burst in a long stretch visible.
    key = Axis("duty", [(math.sqrt(duty), f"{duty:.0%}") for duty in (0, 0.05, 0.25, 0.5, 1)])
    return heat_map(np.sqrt(duties.T), BUSY_COLOURS, time, _channel_axis(report, LABELS_DOWN), key)


def _floors(report: Report, tally: Tally) -> HeatMap | None:
    floors = tally.levels.floors
    floors_db = _by_frequency(tally, floors.running_means(tally.round_slots))
    known_db = floors_db[np.isfinite(floors_db)]
    if not len(known_db):
        return None
    low_db = math.floor(np.quantile(known_db, 0.01))
    high_db = max(known_db.max().item(), low_db + LEAST_FLOOR_RANGE_DB)
    return heat_map(
        (floors_db.T - low_db) / (high_db - low_db),
        POWER_COLOURS,
        _time_axis(floors.ticks * tally.band.slot_ms / 1000, report.start_time),
        _channel_axis(report, LABELS_DOWN),
        linear_axis(tally.levels.unit, low_db, high_db),
    )


def _by_frequency(tally: Tally, columns: Floats) -> Floats:
    return columns[:, np.argsort(tally.band.channels_hz)]


def _channel_axis(report: Report, most_labels: int) -> Axis:
    """Names that are one word or phrase and a number, such as "slot 7", are labelled by number."""
    channels = sorted(report.channels, key=lambda one: one.hz)
    stems, _, numbers = zip(*((one.name or "").rpartition(" ") for one in channels), strict=True)
    title, labels = "channel, MHz", [f"{one.hz / 1e6:.7g}" for one in channels]
    if len(set(stems)) == 1 and stems[0] and all(n.isdigit() and len(n) < 5 for n in numbers):
        title, labels = stems[0], list(numbers)
    ticks = [((n + 0.5) / len(labels), text) for n, text in enumerate(labels)]
    return Axis(title, ticks[:: -(-len(ticks) // most_labels)])


def _time_axis(duration_s: float, start: datetime | None) -> Axis:
    if start and (axis := clock_axis(start, duration_s)):
        return axis
    unit, unit_ms = units.time_unit(duration_s * 1000)
    return linear_axis(f"time, {unit}", 0, duration_s * 1000 / unit_ms)


def _idle_curves(report: Report, tally: Tally) -> tuple[Axis, list[Curve]]:
    """All on one logarithmic axis, so that they can be compared."""
    slot_ms = tally.band.slot_ms
    low = math.floor(math.log10(slot_ms) + 0.1)
    high = max(math.ceil(math.log10(max(tally.idle.longest_slots.max(), 1) * slot_ms)), low + 1)
    decades = range(low, high + 1, -(-(high - low) // 4))
    labels = (f"{10.0**n:g} ms" if n < 3 else f"{10 ** (n - 3):,} s" for n in decades)
    places = ((n - low) / (high - low) for n in decades)
    curves = []
    for one in report.channels:
        survival = tally.idle.survival(one.channel)
        if len(survival.slots):
            at = np.clip((np.log10(survival.slots * slot_ms) - low) / (high - low), 0, 1)
            across = np.append(0, np.repeat(at, 2))
            up = np.repeat(np.append(1, survival.share_longer), 2)[:-1]
            curves.append(Curve(one, list(zip(across.tolist(), up.tolist(), strict=True))))
    return Axis("idle time", list(zip(places, labels, strict=True))), curves
