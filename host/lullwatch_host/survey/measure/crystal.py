"""Leaves out the time in which a receiver's crystal was too uncertain to tell neighbours apart."""

from collections.abc import Callable
from dataclasses import replace

from lullwatch_device.sensing.filter_bank import TOLERANCE
from lullwatch_device.values.stream import Block, Capture, Samples
from lullwatch_host.survey.measure.tally import Tally
from lullwatch_models.occupancy import unknown_cells


class CrystalGate:
    """Until the crystal is measured, a busy channel's neighbours read busy too.

    That time counts as unknown. But it may turn out to be most of the survey, so a second tally
    takes everything, until the first has the greater part.
    """

    def __init__(self, make_tally: Callable[[], Tally], width_hz: float) -> None:
        self._make_tally, self._width_hz = make_tally, width_hz
        self._certain = make_tally()
        self._whole: Tally | None = None
        self._doubt_ppm = self._latest_doubt_ppm = 0.0
        self._doubtful_slots = 0

    @property
    def tally(self) -> Tally:
        return self._whole or self._certain

    @property
    def doubt_ppm(self) -> float | None:
        """None if neighbours could be told apart in all that `tally` took."""
        return self._latest_doubt_ppm if self._whole else None

    def hear(self, capture: Capture, run: Samples) -> None:
        doubt_ppm = run.crystal.doubt_ppm
        matters = doubt_ppm / 1e6 * abs(capture.center_hz) > TOLERANCE * self._width_hz
        self._doubt_ppm = doubt_ppm if matters else 0.0

    def add(self, block: Block) -> None:
        if self._doubt_ppm and not self.tally.slots:
            self._whole = self._whole or self._make_tally()
        if self._whole:
            self._whole.add(block)
        if self._doubt_ppm and not block.is_long_gap:
            self._latest_doubt_ppm = self._doubt_ppm
            self._doubtful_slots += len(block.cells)
            block = replace(block, cells=unknown_cells(*block.cells.shape), chirps=None)
        self._certain.add(block)
        if self._certain.slots > 2 * self._doubtful_slots:
            self._whole = None
