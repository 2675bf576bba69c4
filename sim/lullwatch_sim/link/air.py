"""The band as a network meets it: what a channel check reads, and what an exchange runs into."""

import copy
import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Cells, Flags
from lullwatch_sim.emitters import reacts
from lullwatch_sim.reactions import Reactions
from lullwatch_sim.scoring.recording import Recording
from lullwatch_sim.source import Simulation
from lullwatch_sim.traffic import Traffic

_TOUCH_MS = 1e-6
"""Two things that only touch don't overlap."""


class _Bursts:
    """Those of one channel, in the order of their starts."""

    def __init__(self) -> None:
        self.starts_ms: list[float] = []
        self.ends_ms: list[float] = []

    def add(self, start_ms: float, end_ms: float) -> None:
        self.starts_ms.append(start_ms)
        self.ends_ms.append(max(end_ms, *self.ends_ms[-1:], 0))

    def met(self, start_ms: float, length_ms: float) -> range:
        """The numbers of those that overlap this time, or with no length, this instant."""
        first = bisect_right(self.ends_ms, start_ms + _TOUCH_MS)
        end_ms = start_ms + max(length_ms - _TOUCH_MS, _TOUCH_MS)
        return range(first, bisect_left(self.starts_ms, end_ms, first))


def part_of(recording: Recording, rows: slice, channels: Sequence[int] = ()) -> Recording:
    """Some slots of some channels, or else of all."""
    band, columns = recording.band, list(channels) or slice(None)
    channels_hz = tuple(np.array(band.channels_hz)[columns].tolist())
    truth = None if recording.truth is None else recording.truth[rows, columns]
    cells, status = np.ascontiguousarray(recording.cells[rows, columns]), recording.status[rows]
    return Recording(replace(band, channels_hz=channels_hz), cells, status, truth)


class Air:
    """Times are milliseconds from the recording's start. An unknown slot counts as clear.

    It keeps what is sent on it, so each scheme needs a `fresh` one.
    """

    def __init__(
        self,
        recording: Recording,
        simulation: Simulation | None = None,
        channels: Sequence[int] = (),
    ) -> None:
        """With the `simulation` behind a recording, its emitters can react to the network. With
        `channels`, it has only those, and numbers them from 0.
        """
        self._columns = list(channels or range(len(recording.band.channels_hz)))
        self.recording = recording = part_of(recording, slice(None), channels)
        self.slot_ms = recording.band.slot_ms
        self.channels = len(recording.band.channels_hz)
        self.duration_ms = len(recording.cells) * self.slot_ms
        self._fixed: Flags = recording.labels == BUSY
        self._fixed_cells = recording.cells
        self._simulation: Simulation | None = None
        if simulation and any(map(reacts, simulation.scenario.emitters)):
            self._leave_out_reactions(simulation)
        self._fixed_bursts = cache(self._find_bursts)
        self._start()

    @property
    def reacts(self) -> bool:
        return self._simulation is not None

    def fresh(self) -> "Air":
        air = copy.copy(self)
        air._start()
        return air

    def _leave_out_reactions(self, simulation: Simulation) -> None:
        emitters, cells = simulation.scenario.emitters, self.recording.cells
        channels = len(simulation.channels)
        fixed = Traffic(emitters, channels, self.slot_ms, simulation.seed, reacting=False)
        self._simulation, self._fixed = simulation, fixed.read(len(cells))[:, self._columns]
        theirs = (self.recording.labels == BUSY) & ~self._fixed & (cells != UNKNOWN)
        self._fixed_cells = np.where(theirs, np.int8(IDLE), cells)
        usual = 1 - self.recording.band.errors.miss_rate
        self._heard_share = float(np.mean(cells[theirs] == BUSY)) if theirs.any() else usual

    def _find_bursts(self, channel: int) -> _Bursts:
        edges = np.flatnonzero(np.diff(self._fixed[:, channel], prepend=False, append=False))
        bursts = _Bursts()
        bursts.starts_ms, bursts.ends_ms = (edges.reshape(-1, 2).T * self.slot_ms).tolist()
        return bursts

    def _start(self) -> None:
        self._exchanges: dict[int, _Bursts] = defaultdict(_Bursts)
        self._reacting: dict[int, _Bursts] = defaultdict(_Bursts)
        self._spoilt: dict[int, int] = defaultdict(int)
        self._cells, self._reactions = self._fixed_cells, None
        self._luck = np.random.default_rng(0)
        if simulation := self._simulation:
            emitters, channels = simulation.scenario.emitters, len(simulation.channels)
            self._reactions = Reactions(
                emitters, channels, self.slot_ms, simulation.seed, self._columns
            )
            for channel in self._reactions.answered_channels:
                for end_ms in self._fixed_bursts(channel).ends_ms:
                    self._reactions.note_packet(channel, round(end_ms / self.slot_ms))

    def advance(self, time_ms: float) -> None:
        """Lets the neighbours react to all that has been sent. Only then is that time known."""
        reactions, slot_ms = self._reactions, self.slot_ms
        if reactions is None or reactions.next_slot * slot_ms > time_ms:
            return
        for _, channel, first, end in reactions.play(
            math.floor(time_ms / slot_ms) + 1, lambda one, at: not self.is_clear(one, at * slot_ms)
        ):
            self._reacting[channel].add(first * slot_ms, end * slot_ms)
            self._let_hear(channel, first, end, self._heard_share)

    @property
    def next_reaction_ms(self) -> float:
        return self._reactions.next_slot * self.slot_ms if self._reactions else math.inf

    def send(self, channel: int, start_ms: float, length_ms: float, heard: bool = False) -> None:
        """`heard` is for a station that tells the agent nothing, and so passes for a neighbour."""
        self._exchanges[channel].add(start_ms, start_ms + length_ms)
        end_slot = math.ceil((start_ms + length_ms) / self.slot_ms)
        if self._reactions:
            self._reactions.note_packet(channel, end_slot)
        if heard:
            self._let_hear(channel, int(start_ms / self.slot_ms), end_slot, 1)

    def _let_hear(self, channel: int, first_slot: int, end_slot: int, share: float) -> None:
        if self._cells is self._fixed_cells:
            self._cells = self._cells.copy()
        cells = self._cells[first_slot:end_slot, channel]
        cells[(cells != UNKNOWN) & (self._luck.random(len(cells)) < share)] = BUSY

    def cells(self, rows: slice) -> Cells:
        """What the agent's receiver made of some slots that have passed."""
        return self._cells[rows]

    def is_clear(self, channel: int, start_ms: float, length_ms: float = 0.0, own: int = 0) -> bool:
        """With no length, this is a channel check. `own` is 1 for an exchange that was sent."""
        return not (
            self.meets_neighbour(channel, start_ms, length_ms)
            or len(self._exchanges[channel].met(start_ms, length_ms)) > own
        )

    def meets_neighbour(self, channel: int, start_ms: float, length_ms: float = 0.0) -> bool:
        return bool(
            self._fixed_bursts(channel).met(start_ms, length_ms)
            or (self._reactions and self._reacting[channel].met(start_ms, length_ms))
        )

    def spoil(self, channel: int, start_ms: float, length_ms: float) -> int:
        """How many of the neighbours' bursts an exchange is the first to overlap."""
        count = 0
        for bursts in self._fixed_bursts(channel), self._reacting[channel]:
            if met := bursts.met(start_ms, length_ms):
                count += met.stop - max(met.start, self._spoilt[id(bursts)])
                self._spoilt[id(bursts)] = met.stop
        return count

    def next_end_ms(self, channel: int, time_ms: float, exchanges: bool = False) -> float:
        """When the first of the neighbours' known bursts ends, or of the `exchanges` too."""
        kinds = [self._fixed_bursts(channel), self._reacting[channel]]
        soonest_ms = math.inf
        for bursts in kinds + [self._exchanges[channel]] * exchanges:
            number = bursts.met(time_ms, 0).start
            soonest_ms = min(soonest_ms, *bursts.ends_ms[number : number + 1], math.inf)
        return soonest_ms

    def duties(self, start_ms: float = 0.0, end_ms: float | None = None) -> list[float]:
        """Each channel's busy share of its known slots. One that was never heard counts as full."""
        end = None if end_ms is None else math.ceil(end_ms / self.slot_ms)
        cells = self.recording.labels[int(start_ms / self.slot_ms) : end]
        known = (cells != UNKNOWN).sum(axis=0)
        duties = np.where(known > 0, (cells == BUSY).sum(axis=0) / np.maximum(known, 1), 1.0)
        return [float(duty) for duty in duties]

    def quietest(self, end_ms: float | None = None) -> int:
        return int(np.argmin(self.duties(end_ms=end_ms)))
