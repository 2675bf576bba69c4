"""A scenario as a source: as occupancy with sensing errors, or as IQ through the real detector."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, repeat, takewhile, tee
from operator import itemgetter

import numpy as np

from lullwatch_device.config.channels import Channels
from lullwatch_device.receivers.scanning.segments import Segment
from lullwatch_device.sensing.tuning import tune
from lullwatch_device.values.stream import Block, Capture, Source
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Band, Flags
from lullwatch_sim.emitters import Signal
from lullwatch_sim.receiver import SimulatedIq
from lullwatch_sim.scenario import Scenario
from lullwatch_sim.traffic import Traffic, misread
from lullwatch_sim.tuner import SimulatedTuner

BLOCK_MS = 2048
MAX_BLOCK_SLOTS = 4096
MAX_TRACKS = 8192
MAX_SLOT_MS = 10_000
SAMPLE_RATES_HZ = (250_000, 1_024_000, 2_400_000)


class Simulation:
    """One seeded run of a scenario. Each of its sources carries the same traffic."""

    def __init__(
        self,
        scenario: Scenario,
        seed: int = 0,
        channels: Channels | None = None,
        slot_ms: float | None = None,
    ) -> None:
        self.scenario = scenario
        self.seed = seed
        self.channels = channels or scenario.channels.resolve()
        self.slot_ms = slot_ms or scenario.slot_ms
        self.block_slots = min(max(round(BLOCK_MS / self.slot_ms), 1), MAX_BLOCK_SLOTS)
        signals = (one.signal(scenario.snr_db) for one in scenario.emitters)
        self._signals = list(dict.fromkeys([Signal(scenario.snr_db), *signals]))
        self._check_limits()

    def traffic(self) -> Traffic:
        return Traffic(self.scenario.emitters, len(self.channels), self.slot_ms, self.seed)

    def iq(self, capture: Capture) -> SimulatedIq:
        return self._iq(self._truth(), self.channels, capture, self.seed)

    def tuner(self, segments: Sequence[Segment], retune_ms: float) -> SimulatedTuner:
        streams = []
        for number, truth in enumerate(tee(self._truth(), len(segments))):
            segment, seed = segments[number], self.seed * len(segments) + number
            own = map(itemgetter(np.s_[:, :, segment.columns]), truth)
            streams.append(self._iq(own, segment.channels, segment.capture, seed))
        return SimulatedTuner(streams, retune_ms)

    def narrowest_capture(self) -> Capture:
        """At the lowest of a dongle's usual rates that leaves room to find the noise floor."""
        centers_hz = self.channels.centers_hz
        span_hz = max(centers_hz) - min(centers_hz) + self.channels.width_hz
        rates_hz = (rate_hz for rate_hz in SAMPLE_RATES_HZ if span_hz <= 0.6 * rate_hz)
        return tune(self.channels, next(rates_hz, SAMPLE_RATES_HZ[-1]))

    def _truth(self) -> Iterator[Flags]:
        """`(slots, signals, channels)`"""
        usual_db = self.scenario.snr_db
        layers = [self._signals.index(one.signal(usual_db)) for one in self.scenario.emitters]
        return map(self.traffic().read_layers, repeat(self.block_slots), repeat(layers))

    def _iq(
        self, truth: Iterator[Flags], channels: Channels, capture: Capture, seed: int
    ) -> SimulatedIq:
        return SimulatedIq(
            (layers.reshape(len(layers), -1) for layers in truth),
            slot_ms=self.slot_ms,
            channels=channels,
            snr_db=[self.scenario.snr_db] * len(channels),
            capture=capture,
            receiver=self.scenario.receiver,
            seed=seed,
            signals=self._signals[1:],
        )

    def _check_limits(self) -> None:
        if self.slot_ms > MAX_SLOT_MS:
            problem = f"A scenario's slot may be {MAX_SLOT_MS:,} ms at most, not {self.slot_ms:g}."
            raise InputError(problem, "Shorten it.")
        channels, emitters = len(self.channels), self.scenario.emitters
        for emitter in emitters:
            if (highest := max(emitter.channels(channels))) >= channels:
                raise InputError(
                    f"The scenario has an emitter on channel {highest}, "
                    f"but the channels are numbered 0 to {channels - 1}.",
                    "Move the emitter, or give `[channels]` more channels.",
                )
        tracks = sum(len(emitter.channels(channels)) for emitter in emitters)
        if tracks > MAX_TRACKS:
            raise InputError(
                f"The scenario makes {tracks} transmitters, and the limit is {MAX_TRACKS}.",
                "Give each emitter a `channel`, or use fewer channels.",
            )


class SimSource:
    """A `Source` that misreads the truth at the scenario's rates."""

    duration_s: float | None = None

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._closed = False
        self.band = Band(
            simulation.channels.centers_hz, simulation.slot_ms, simulation.scenario.errors
        )

    def blocks(self) -> Iterator[Block]:
        traffic, slots = self._simulation.traffic(), self._simulation.block_slots
        rng = np.random.default_rng([self._simulation.seed, 0, 1])
        for first_slot in takewhile(lambda _: not self._closed, count(0, slots)):
            truth = traffic.read(slots)
            yield Block(first_slot, misread(truth, self.band.errors, rng), truth=truth)

    def close(self) -> None:
        self._closed = True


class WithTruth:
    """A `Source` that detects a simulation's IQ, with the truth put beside each block."""

    def __init__(self, detected: Source, simulation: Simulation) -> None:
        self._detected = detected
        self._traffic = simulation.traffic()
        self.band = detected.band
        self.duration_s = detected.duration_s
        self.close = detected.close

    def blocks(self) -> Iterator[Block]:
        for block in self._detected.blocks():
            yield replace(block, truth=self._traffic.read(len(block.cells)))
