"""Takes a source's blocks, and keeps only what the findings need."""

from dataclasses import replace

import numpy as np

from lullwatch_device.agent.sources.paced import part
from lullwatch_device.receivers.scanning.schedule import Schedule
from lullwatch_device.values.chirps import ChirpTally
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block
from lullwatch_host.survey.measure.lengths import Lengths
from lullwatch_host.survey.measure.levels import Levels
from lullwatch_host.survey.measure.loss import Loss, Losses
from lullwatch_host.survey.measure.raster import Raster
from lullwatch_host.survey.measure.senders import Found, Senders
from lullwatch_host.survey.runs import Despeckler, RunFinder, Runs
from lullwatch_models.occupancy import BUSY, UNKNOWN, Band, Cells, unknown_cells
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.scoring.recording import Recording, hold

BATCH_CELLS = 2**17  # Hides the cost of each numpy call, and never stalls a live source.
MAX_BATCH_BLOCKS = 1024  # A sweep log's blocks hold one slot each.
OPENING_SLOTS = 1_000_000  # Forecasts are tried on this much: enough to learn slow senders.
OPENING_CELLS = 2_000_000  # Or on less, so that a wide plan takes seconds, not minutes.
ADVISED_CHANNELS = 16  # A link with lullwatch is played on so many of the best.


class Tally:
    def __init__(
        self,
        band: Band,
        link: LinkSettings,
        levels: Levels | None = None,
        schedule: Schedule | None = None,
    ) -> None:
        channels = len(band.channels_hz)
        self.band, self.link = band, link
        self.segments = len(schedule.segments) if schedule else 1
        self.round_slots = schedule.pace.revisit_slots if schedule else 0
        """How long a scan may take to come back to a channel."""
        self.slots = 0
        self.status_slots = np.zeros(max(Status) + 1, np.int64)
        self.busy_slots, self.heard_slots = np.zeros((2, channels), np.int64)
        self.idle, self.bursts = Lengths(channels), Lengths(channels)
        self.levels = levels or Levels(channels)
        self.losses = Losses(channels, band.slot_ms, link)
        self.lbt_losses: list[Loss | None] = []
        """Each channel's, once it is finished."""
        self.senders = Senders(band)
        self.found: list[list[Found]] = []
        """Each channel's periodic senders, once it is finished."""
        self.hoppers: list[Found] = []
        self.timeline = Raster(channels)
        self.chirps: ChirpTally | None = None
        """None unless the source listens for them."""

        self._opening: list[Block] = []
        self._batch: list[tuple[Cells, Cells]] = []
        self._batch_slots = 0
        # Where the source is known to miss busy slots, its raw runs are fragments of the true ones.
        self._despeckler = Despeckler(channels) if band.errors.miss_rate else None
        self._runs, self._runs_on_air = RunFinder(channels), RunFinder(channels)

    def add(self, block: Block) -> None:
        if not len(block.cells):
            return
        if block.first_slot < (end := self._opening_slots(ADVISED_CHANNELS)):
            self._opening.append(part(replace(block, levels_dbfs=None), block.first_slot, end))
        self.slots = block.end_slot
        if block.chirps is not None:
            self.chirps = self.chirps or ChirpTally(len(self.band.channels_hz))
            self.chirps.add(block.chirps)
        if block.is_long_gap:
            self._skip(len(block.cells))
            return
        if block.status is not None:
            self.status_slots += np.bincount(block.status, minlength=len(self.status_slots))
        self.levels.add(block)
        # As in `link`, a packet meets what a scenario really sent. But only where it was heard.
        on_air = block.cells
        if block.truth is not None:
            on_air = np.where(block.cells == UNKNOWN, block.cells, block.truth)
        self._batch.append((block.cells, on_air))
        self._batch_slots += len(block.cells)
        if (
            self._batch_slots * len(self.band.channels_hz) >= BATCH_CELLS
            or len(self._batch) >= MAX_BATCH_BLOCKS
        ):
            self._count_batch()

    def finish(self) -> None:
        self._count_batch()
        if self._despeckler:
            self._measure(self._runs.feed(self._despeckler.finish()))
        self._measure(self._runs.finish())
        self.losses.add(self._runs_on_air.finish())
        self.lbt_losses = self.losses.finish()
        self.found, self.hoppers = self.senders.finish(self.heard_slots.tolist())

    def opening(self, channels: int | None = None) -> Recording:
        """As much of the start as there is time to work on, for so many channels or for all."""
        end = self._opening_slots(channels or len(self.band.channels_hz))
        blocks = (part(one, one.first_slot, end) for one in self._opening if one.first_slot < end)
        return hold(self.band, blocks)

    def status_share(self, status: Status) -> float:
        return int(self.status_slots[status]) / self.slots

    def _opening_slots(self, channels: int) -> int:
        return min(OPENING_SLOTS, OPENING_CELLS // min(channels, len(self.band.channels_hz)))

    def _skip(self, slots: int) -> None:
        """A gap's first slots end every run, and the rest only move the clocks on."""
        first = unknown_cells(2 * Despeckler.REACH + 1, len(self.band.channels_hz))
        self._batch.append((first, first))
        self._count_batch()
        rest = slots - len(first)
        for one in (self._runs, self._runs_on_air, self.senders):
            one.skip(rest)
        self.timeline.add(np.array([self.timeline.ticks + rest - 1]), np.nan * first[:1])

    def _count_batch(self) -> None:
        if not self._batch:
            return
        batch = np.concatenate(self._batch, axis=1)
        self._batch, self._batch_slots = [], 0
        for cells, on_air in np.array_split(batch, max(batch[0].size // BATCH_CELLS, 1), axis=1):
            self._count(cells)
            self.losses.add(self._runs_on_air.feed(on_air))

    def _count(self, cells: Cells) -> None:
        heard = cells != UNKNOWN
        self.busy_slots += (cells == BUSY).sum(axis=0)
        self.heard_slots += heard.sum(axis=0)
        slots = self.timeline.ticks + np.arange(len(cells))
        self.timeline.add(slots, np.where(heard, cells, np.float32("nan")))
        self.senders.add(cells)
        self._measure(self._runs.feed(self._despeckler.feed(cells) if self._despeckler else cells))

    def _measure(self, runs: Runs) -> None:
        self.idle.add(runs[~runs.busy])
        self.bursts.add(runs[runs.busy])
