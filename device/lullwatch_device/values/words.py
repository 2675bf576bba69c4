"""Times, counts and channels, as messages and reports write them."""

from collections.abc import Sequence


def count(many: float, noun: str) -> str:
    return f"{many:,.0f} {noun}{'s' * (many != 1)}"


def time_unit(ms: float) -> tuple[str, float]:
    """The unit in which this time reads best, and its size in ms."""
    units = (("days", 8.64e7, 3), ("h", 3.6e6, 2), ("min", 6e4, 5), ("s", 1e3, 1))
    return next(((name, size) for name, size, least in units if ms >= least * size), ("ms", 1))


def timespan(ms: float, digits: int = 3) -> str:
    unit, unit_ms = time_unit(ms)
    return f"{float(f'{ms / unit_ms:.{digits}g}'):g} {unit}"


def channel_name(channel: int, channels_hz: Sequence[int], names: Sequence[str]) -> str:
    name = f"{names[channel]}, " if names else ""
    return f"channel {channel} ({name}{channels_hz[channel] / 1e6:.10g} MHz)"
