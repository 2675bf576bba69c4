"""Times, shares and channels, as the report writes them."""

from lullwatch_device.values.words import count, time_unit, timespan
from lullwatch_host.display.terminal import number
from lullwatch_host.survey.findings import ChannelFindings

__all__ = ["count", "label", "share", "time_unit", "timespan"]


def label(channel: ChannelFindings) -> str:
    return channel.name or f"channel {channel.channel}"


def share(value: float | None) -> str:
    return "<0.01%" if value and value < 5e-5 else number(value, ".2%")
