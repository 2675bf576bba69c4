"""What `lullwatch history` says of a range, as `--json` prints it."""

import math

import msgspec
import numpy as np

from lullwatch_device.history.entries import iso_time
from lullwatch_device.history.figures import merge, unpack
from lullwatch_device.history.overview import Overview
from lullwatch_device.values.link_proof import LinkProof, link_proof


class ChannelHistory(msgspec.Struct, frozen=True):
    """A figure is None if the channel was never heard."""

    channel: int
    name: str | None
    hz: int
    in_plan: bool
    """False for a channel that only an earlier plan had."""
    duty: float | None
    busiest_minute: float | None
    busiest_time: str | None
    """The start of the chart's column that holds that minute."""
    peak: float | None
    heard: float | None
    noise_dbfs: float | None


class RecordingGap(msgspec.Struct, frozen=True):
    start: str
    end: str
    seconds: float


class HistorySummary(msgspec.Struct, frozen=True):
    """Times are ISO 8601, in this machine's zone."""

    live: bool
    """False for the record of replays and scenarios."""
    sources: list[str] = []
    start: str | None = None
    end: str | None = None
    seconds: float = 0.0
    """For how long an agent ran between the two."""
    link: LinkProof = link_proof({})
    faults_s: dict[str, float] = {}
    channels: list[ChannelHistory] = []
    gaps: list[RecordingGap] = []
    events: list[dict[str, object]] = []


def summarise(overview: Overview, is_live: bool) -> HistorySummary:
    whole, setup = merge(overview.columns), overview.setup
    figures = {name: values[0].tolist() for name, values in unpack([whole])._asdict().items()}
    busiest = np.nan_to_num(unpack(overview.columns).busiest_minute).argmax(axis=0)
    channels = []
    for place, hz in enumerate(setup.channels_hz):
        own = {name: _known(values[place]) for name, values in figures.items()}
        channels.append(
            ChannelHistory(
                channel=overview.numbers[place],
                name=setup.names[place] or None,
                hz=hz,
                in_plan=place < overview.planned,
                duty=own["duty"],
                busiest_minute=own["busiest_minute"],
                busiest_time=iso_time(overview.columns[busiest[place]].start_s)
                if own["duty"]
                else None,
                peak=own["peak"],
                heard=own["heard"],
                noise_dbfs=own["noise_dbfs"],
            )
        )
    return HistorySummary(
        is_live,
        overview.sources,
        iso_time(whole.start_s),
        iso_time(whole.end_s),
        round(whole.seconds, 1),
        link_proof(whole.link),
        whole.faults_s,
        channels,
        [
            RecordingGap(iso_time(start), iso_time(end), round(end - start, 1))
            for start, end in overview.gaps
        ],
        [event.public() for event in overview.events],
    )


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
