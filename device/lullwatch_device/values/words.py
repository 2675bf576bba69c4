"""Times, counts and channels, as messages and reports write them."""

from collections.abc import Mapping, Sequence


def count(many: float, noun: str) -> str:
    return f"{many:,.0f} {noun}{'s' * (many != 1)}"


def time_unit(ms: float) -> tuple[str, float]:
    """The unit in which this time reads best, and its size in ms."""
    units = (("days", 8.64e7, 3), ("h", 3.6e6, 2), ("min", 6e4, 5), ("s", 1e3, 1))
    return next(((name, size) for name, size, least in units if ms >= least * size), ("ms", 1))


def timespan(ms: float, digits: int = 3) -> str:
    unit, unit_ms = time_unit(ms)
    return f"{float(f'{ms / unit_ms:.{digits}g}'):g} {unit}"


def fault_times(faults_s: Mapping[str, float]) -> str:
    """Takes how long each status lasted. Warming up is no fault."""
    real = ((name, length_s) for name, length_s in faults_s.items() if name != "WARMUP")
    return ", ".join(f"{name} for {timespan(1000 * length_s)}" for name, length_s in real)


def channel_name(channel: int, channels_hz: Sequence[int], names: Sequence[str]) -> str:
    name = f"{names[channel]}, " if names else ""
    return f"channel {channel} ({name}{channels_hz[channel] / 1e6:.10g} MHz)"
