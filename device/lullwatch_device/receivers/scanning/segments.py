"""Splits channels that no one capture holds into segments, each with a tuning of its own."""

from bisect import bisect_left
from dataclasses import dataclass

from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.tuning import DEFAULT_SAMPLE_RATE_HZ, USABLE_FRACTION, tune
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError


@dataclass(frozen=True)
class Segment:
    capture: Capture
    channels: Channels
    columns: tuple[int, ...]
    """Its channels' numbers in the plan."""


def split_plan(channels: Channels, sample_rate_hz: int | None = None) -> tuple[Segment, ...]:
    """As few segments as will do, in rising frequency, and with none wider than it need be."""
    rate_hz = sample_rate_hz or DEFAULT_SAMPLE_RATE_HZ
    centers_hz, width_hz = channels.centers_hz, channels.width_hz
    if max(centers_hz) - min(centers_hz) + width_hz <= rate_hz:
        return (Segment(tune(channels, rate_hz), channels, tuple(range(len(channels)))),)
    if width_hz > rate_hz:
        raise InputError(
            f"A channel is {width_hz / 1e6:g} MHz wide, but one capture at {rate_hz / 1e6:g} MS/s"
            f" covers only {rate_hz / 1e6:g} MHz.",
            "Use narrower channels in the plan, or raise its sample_rate_hz.",
        )

    spreads_hz = range(max(int(USABLE_FRACTION * rate_hz - width_hz), 0) + 1)
    fewest = len(_groups(centers_hz, spreads_hz[-1]))
    spread_hz = bisect_left(spreads_hz, True, key=lambda hz: len(_groups(centers_hz, hz)) == fewest)
    segments = []
    for columns in _groups(centers_hz, spread_hz):
        own = channels.only(columns)
        segments.append(Segment(tune(own, rate_hz), own, tuple(columns)))
    return tuple(segments)


def _groups(centers_hz: tuple[int, ...], spread_hz: int) -> list[list[int]]:
    """The channels' numbers, in groups whose centres lie within `spread_hz` of each other."""
    groups: list[list[int]] = []
    for column in sorted(range(len(centers_hz)), key=centers_hz.__getitem__):
        if not groups or centers_hz[column] - centers_hz[groups[-1][0]] > spread_hz:
            groups.append([])
        groups[-1].append(column)
    return groups
