"""Groups resource blocks into spectrum holes, as in CSIT's section 3.2."""

from typing import NamedTuple

import numpy as np

from lullwatch_models.occupancy import Flags, Floats


class Hole(NamedTuple):
    first_block: int
    blocks: int
    idle_slots: float
    """Until the first of its blocks is taken."""


def spectrum_holes(idle: Flags, idle_slots: Floats) -> list[Hole]:
    """The runs of neighbouring idle blocks in one slot, longest idle time first, then widest."""
    edges = np.flatnonzero(np.diff(idle, prepend=False, append=False)).reshape(-1, 2).tolist()
    holes = [Hole(first, end - first, float(idle_slots[first:end].min())) for first, end in edges]
    return sorted(holes, key=lambda hole: (-hole.idle_slots, -hole.blocks))
