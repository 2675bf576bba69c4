"""Axes and heat maps for a page's SVG, so that the base install needs no plotting library."""

import io
import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import png

from lullwatch_models.occupancy import Floats

Colour = tuple[int, int, int]

POWER_COLOURS = ((12, 14, 46), (52, 58, 148), (32, 150, 150), (150, 212, 70), (255, 244, 150))
BUSY_COLOURS = ((255, 255, 255), (253, 204, 138), (240, 118, 60), (178, 30, 30), (90, 0, 20))
UNKNOWN_COLOUR = (160, 170, 184)

MOST_TICKS = 5  # So many labels fit across a phone.

_DAY_S = 86_400
_CLOCK_STEPS_S = (
    *(n * unit for unit in (1, 60) for n in (1, 2, 5, 10, 15, 30)),
    *(n * 3600 for n in (1, 2, 3, 6, 12)),
    *(n * _DAY_S for n in (1, 2, 7, 14, 28, 91)),
)
_SHADES = 255  # The palette's last entry is for unknown.


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[tuple[float, str]]
    """Each one's place, from 0 to 1, and its label."""


@dataclass(frozen=True)
class HeatMap:
    png: bytes
    across: Axis
    down: Axis
    key_png: bytes
    key: Axis


def linear_axis(title: str, low: float, high: float) -> Axis:
    power = 10 ** math.floor(math.log10((high - low) / MOST_TICKS))
    step = next(n * power for n in (1, 2, 5, 10) if (high - low) / (n * power) <= MOST_TICKS)
    values = [n * step for n in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]
    return Axis(title, [((value - low) / (high - low), f"{value:.10g}") for value in values])


def clock_axis(start: datetime, duration_s: float) -> Axis | None:
    """Ticks at round times of day. None if it is too short or too long for them."""
    step_s = next((step for step in _CLOCK_STEPS_S if duration_s / step < MOST_TICKS - 1), None)
    if step_s is None or duration_s < 2:
        return None
    past_midnight = start - start.replace(hour=0, minute=0, second=0, microsecond=0)
    first_s = -past_midnight.total_seconds() % min(step_s, _DAY_S)
    layout = "%H:%M:%S" if step_s < 60 else "%H:%M" if step_s < _DAY_S else "%d %b"
    ticks = [
        (at_s / duration_s, format(start + timedelta(seconds=at_s), layout))
        for at_s in np.arange(first_s, duration_s + 1e-6, step_s).tolist()
    ]
    return Axis(f"time, from {start:%Y-%m-%d %H:%M %Z}".rstrip(), ticks)


def heat_map(
    shades: Floats, colours: tuple[Colour, ...], across: Axis, down: Axis, key: Axis
) -> HeatMap:
    """`shades` is `(rows, columns)`, from 0 to 1, with NaN for unknown."""
    ramp = np.linspace(0, 1, _SHADES)[None]
    return HeatMap(_png(shades, colours), across, down, _png(ramp, colours), key)


def _png(shades: Floats, colours: tuple[Colour, ...]) -> bytes:
    stops = np.linspace(0, _SHADES - 1, len(colours))
    ramps = [np.interp(np.arange(_SHADES), stops, part) for part in zip(*colours, strict=True)]
    palette = np.vstack([np.transpose(ramps), UNKNOWN_COLOUR]).astype(np.uint8)
    pixels = np.nan_to_num(np.ceil(np.clip(shades, 0, 1) * (_SHADES - 1)), nan=_SHADES)
    file, (height, width) = io.BytesIO(), shades.shape
    writer = png.Writer(width, height, palette=list(map(tuple, palette.tolist())))
    writer.write_packed(file, map(bytes, pixels.astype(np.uint8, order="C")))
    return file.getvalue()
