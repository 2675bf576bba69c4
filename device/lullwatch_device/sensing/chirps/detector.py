"""The chirp detector's face: it is shown the energy detector's samples and blocks."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from lullwatch_device.config.channels import Channels, ChirpSearch
from lullwatch_device.sensing.chirps.channelizer import Channelizer
from lullwatch_device.sensing.chirps.lanes import Lane, lay_lanes
from lullwatch_device.sensing.chirps.marks import Marks
from lullwatch_device.sensing.chirps.search import ChirpFinder, PacketStretch
from lullwatch_device.sensing.grid import slot_samples
from lullwatch_device.values.chirps import Chirps
from lullwatch_device.values.spans import Spans
from lullwatch_device.values.stream import Block, Capture, Samples

# Half symbols between windows while nothing is there. The shortest packets last twenty symbols.
IDLE_HOP = {ChirpSearch.ON_CHANNELS: 5, ChirpSearch.ANYWHERE: 13}
PRESUMED_S = 1.0  # After a shorter gap, a packet that was on is taken to be on still.
MEASURABLE_SNR = 0.4  # A lane this far over its floor surely holds a signal.
LEAST_SHARE = 0.3  # Of that signal. What dechirps to less is of some other kind.


class ChirpDetector:
    """Samples in `on_air` are left out, as our own packets are chirps too."""

    def __init__(
        self, capture: Capture, channels: Channels, lanes: list[Lane], slot_ms: float, on_air: Spans
    ) -> None:
        self._capture, self._channels, self._lanes, self._on_air = capture, channels, lanes, on_air
        self._slot_s = slot_ms / 1000
        self._slot_samples, self._slots = slot_samples(
            slot_ms, capture.sample_rate_hz
        ).as_integer_ratio()
        self._channelizer = channelizer = Channelizer(capture, lanes)
        self._search = ChirpFinder(
            capture, lanes, channelizer.chips, channelizer.hop_chips, IDLE_HOP[channels.chirps]
        )
        self._marks = Marks(len(channels), slot_ms)
        self._sample_bytes = 2 * capture.format.dtype.itemsize
        self._reported_to = [0] * len(channels)
        self._error_ppm = 0.0
        self._restart_sample = self._next_sample = 0
        self._waiting: deque[tuple[int, int, int, PacketStretch]] = deque()
        """The slot in which each became known, its first slot, and its end slot."""

    def mark(self, run: Samples, blocks: list[Block]) -> None:
        """`blocks` are those that `run` completed. Their cells are changed in place."""
        if run.crystal.error_ppm != self._error_ppm:
            self._error_ppm = run.crystal.error_ppm
            self._channelizer.allow_for(self._error_ppm)
        iq = np.ascontiguousarray(run.iq, self._capture.format.dtype)
        for first, end in self._not_ours(run.first_sample, run.first_sample + len(iq)):
            if first != self._next_sample:
                self._restart(first)
            self._hear(iq[first - run.first_sample : end - run.first_sample].data.cast("B"))
        for block in blocks:
            self._mark_block(block)

    def _not_ours(self, first: int, end: int) -> Iterator[tuple[int, int]]:
        first_slot = self._slot_of(first)
        ours = self._on_air.covered(first_slot, self._slot_of(end - 1) + 1)
        if ours is None:
            yield first, end
            return
        edges = first_slot + np.flatnonzero(np.diff(~ours, prepend=False, append=False))
        samples = [-(-slot * self._slot_samples // self._slots) for slot in edges.tolist()]
        for start, stop in zip(samples[::2], samples[1::2], strict=True):
            yield max(start, first), min(stop, end)

    def _restart(self, sample: int) -> None:
        gap_s = (sample - self._next_sample) / self._capture.sample_rate_hz
        self._note(self._search.restart(gap_s < PRESUMED_S), self._next_sample)
        self._channelizer.restart()
        self._restart_sample = self._next_sample = sample
        self._note(self._search.resume(), sample)

    def _hear(self, raw: memoryview) -> None:
        fill, advance, taken = self._channelizer.fill, self._search.advance, 0
        while (taken := fill(raw, taken)) >= 0:
            if stretches := advance():
                self._note(stretches, self._next_sample + taken // self._sample_bytes - 1)
        self._next_sample += len(raw) // self._sample_bytes

    def _note(self, stretches: list[PacketStretch] | None, known_sample: int) -> None:
        chip_0 = self._restart_sample + self._channelizer.delay_samples
        origin_s = chip_0 / self._capture.sample_rate_hz
        for one in stretches or ():
            first, end = (round((origin_s + s) / self._slot_s) for s in (one.first_s, one.end_s))
            self._waiting.append((self._slot_of(known_sample), first, end, one))

    def _mark_block(self, block: Block) -> None:
        marks, waiting, start = self._marks, self._waiting, block.first_slot
        block.chirps = ()
        while waiting and waiting[0][0] < block.end_slot:
            known, first, end, one = waiting.popleft()
            marks.add(block.cells[marks.end_slot - start : max(known - start, 0)])
            lane, factor = self._lanes[one.lane], one.spreading_factor
            for channel in lane.channels:
                if changed := marks.confirm(channel, (lane, factor), first, end, one.goes_on):
                    block.corrections += (changed,)
                new = marks.first_heard(channel, max(first, self._reported_to[channel]))
                if new < end and (snr_db := self._snr_db(one, block, channel)) is not None:
                    block.chirps += (Chirps(channel, new, end, factor, lane.width_hz, snr_db),)
                    self._reported_to[channel] = end
        marks.add(block.cells[marks.end_slot - start :])

    def _snr_db(self, one: PacketStretch, block: Block, channel: int) -> float | None:
        """From the peaks, or over the noise from the lane's power. None if that is not theirs."""
        floor_dbfs = math.nan if block.floor_dbfs is None else float(block.floor_dbfs[channel])
        widths = self._lanes[one.lane].width_hz / self._channels.width_hz
        noise = widths * 10 ** (floor_dbfs / 10)
        snr = one.power / noise - 1
        if snr > MEASURABLE_SNR and one.chirp_power < LEAST_SHARE * snr * noise:
            return None
        if not snr > 1:
            snr = one.chirp_power / max(one.power - one.chirp_power, one.power / 10)
        return 10 * math.log10(snr) if snr > 0 else None

    def _slot_of(self, sample: int) -> int:
        return sample * self._slots // self._slot_samples


def chirp_detector(
    capture: Capture, channels: Channels, slot_ms: float, on_air: Spans
) -> ChirpDetector | None:
    """None if the channels ask for none, or are too narrow together to hold a LoRa packet."""
    lanes = [] if channels.chirps is ChirpSearch.NOWHERE else lay_lanes(channels)
    return ChirpDetector(capture, channels, lanes, slot_ms, on_air) if lanes else None
