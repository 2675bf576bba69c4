"""Where to listen for chirps. A lane is a stretch of the capture, one LoRa bandwidth wide."""

from dataclasses import dataclass

import numpy as np

from lullwatch_device.config.channels import LORA_WIDTHS_HZ, Channels, ChirpSearch
from lullwatch_device.values.stream import Capture

SENDER_PPM = 20  # The most that a sender's crystal is out.
SKIRT = 1 / 16  # Of its width: how far a chirp's spectrum reaches past its edge.
IMAGE = 0.01  # -20 dB. No usable receiver mirrors a signal more strongly.


@dataclass(frozen=True)
class Lane:
    center_hz: float
    width_hz: int
    channels: tuple[int, ...]
    """Those that a packet here makes busy."""

    def overlap_hz(self, center_hz: float, width_hz: float) -> float:
        """Negative if there is a gap between the two."""
        reach_hz = (self.width_hz + width_hz) / 2 - abs(self.center_hz - center_hz)
        return min(reach_hz, self.width_hz, width_hz)

    def spill_from(self, other: "Lane") -> float:
        """The most that a packet in `other` can show here, as a share of what it shows there."""
        overlap_hz = self.overlap_hz(other.center_hz, other.width_hz)
        if overlap_hz > 0:
            return 1.0
        spill_hz = overlap_hz + SENDER_PPM / 1e6 * abs(other.center_hz) + SKIRT * other.width_hz
        return min(2 * (max(spill_hz, 0) / other.width_hz) ** 2, 1)  # Of its mean, which is half.

    def image_of(self, other: "Lane", capture: Capture) -> float:
        """The same for its mirror image about the capture's centre, whose chirps are inverted."""
        mirrored_hz = 2 * capture.center_hz - other.center_hz
        return IMAGE * self.spill_from(Lane(mirrored_hz, other.width_hz, ()))


def lay_lanes(channels: Channels) -> list[Lane]:
    if channels.chirps is ChirpSearch.ON_CHANNELS:
        width_hz = round(channels.width_hz)
        return [Lane(hz, width_hz, (n,)) for n, hz in enumerate(channels.centers_hz)]
    return [lane for width_hz in LORA_WIDTHS_HZ for lane in _tiles(channels, width_hz)]


def _tiles(channels: Channels, width_hz: int) -> list[Lane]:
    """They overlap by half, so one of them holds three quarters of any packet."""
    low_hz, high_hz = min(channels.centers_hz), max(channels.centers_hz)
    room_hz = high_hz - low_hz + channels.width_hz - width_hz
    if room_hz < 0:
        return []
    each_side = round(room_hz / width_hz)
    least_hz = min(width_hz, channels.width_hz) / 4
    lanes = []
    for hz in (low_hz + high_hz) / 2 + width_hz / 2 * np.arange(-each_side, each_side + 1):
        bare = Lane(float(hz), width_hz, ())
        overlaps_hz = (bare.overlap_hz(one, channels.width_hz) for one in channels.centers_hz)
        under = tuple(n for n, overlap_hz in enumerate(overlaps_hz) if overlap_hz >= least_hz)
        lanes.append(Lane(bare.center_hz, width_hz, under))
    return [lane for lane in lanes if lane.channels]
