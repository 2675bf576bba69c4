"""A plan's channels, picked out of a source that brings its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.values.stream import Block, Source, unknown_blocks
from lullwatch_models.errors import InputError

TOLERANCE = 0.1
"""Of a channel's width: how far the source's frequency may be from the plan's."""


class ChannelSelection:
    """A `Source` that owns `source`."""

    def __init__(self, source: Source, channels: Channels, name: str) -> None:
        have_hz = np.array(source.band.channels_hz)
        distance_hz = np.abs(np.array(channels.centers_hz)[:, None] - have_hz)
        missing = np.flatnonzero(distance_hz.min(axis=1) > TOLERANCE * channels.width_hz)
        if len(missing):
            source.close()
            raise InputError(
                f"Channel {missing[0]} of the plan, at {channels.centers_hz[missing[0]]} Hz, is "
                f"not in {name}, whose channels lie from {have_hz.min()} to {have_hz.max()} Hz.",
                "Drop `--plan` to use the file's own channels.",
            )
        self._source = source
        self._columns = distance_hz.argmin(axis=1)
        self.band = replace(source.band, channels_hz=channels.centers_hz)
        self.duration_s = source.duration_s
        self.close = source.close

    def blocks(self) -> Iterator[Block]:
        for block in self._source.blocks():
            if block.is_long_gap:
                yield from unknown_blocks(block.first_slot, block.end_slot, len(self._columns))
            else:
                yield replace(block, cells=block.cells[:, self._columns])
