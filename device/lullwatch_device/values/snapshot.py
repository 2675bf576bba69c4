"""What the core shows of itself. Services read this, and never reach into the core."""

import math
from collections.abc import Mapping, Sequence

import msgspec

from lullwatch_device.values.advice import Advice, Mode
from lullwatch_device.values.status import Status
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, Floats


class Snapshot(msgspec.Struct, frozen=True, kw_only=True):
    """It shares nothing that the core will change. Counts are since the start."""

    band: Band
    horizon: Horizon
    latest: Advice
    frames: Mapping[tuple[Mode, Status], int]
    late_frames: int
    delays_s: Sequence[float]
    """For recent frames, from the end of the last slot that was used to the end of the line."""
    floor_dbfs: Floats
    """Each channel's noise floor, or NaN."""
    busy_shares: Sequence[float | None]
    """None for a channel that was not heard lately."""
    skill: float | None
    fallback_channels: int
    tr_limit: float
    tr_hit_share: float | None
    collision_budget: float
    orders: dict[str, int]
    on_air_s: float
    delivered: int
    collisions: int
    link: Mapping[str, float] = {}
    """`LinkLog.counts`."""
    following: bool | None = None

    def latency_ms(self, share: float) -> float | None:
        return quantile_ms(self.delays_s, share)

    def noise_floors_dbfs(self) -> dict[int, float]:
        """By frequency, for the channels that have one."""
        floors = zip(self.band.channels_hz, self.floor_dbfs.tolist(), strict=True)
        return {hz: round(dbfs, 1) for hz, dbfs in floors if math.isfinite(dbfs)}

    def median_floor_dbfs(self) -> float | None:
        known = sorted(self.noise_floors_dbfs().values())
        return known[len(known) // 2] if known else None


def quantile_ms(delays_s: Sequence[float], share: float) -> float | None:
    return 1000 * sorted(delays_s)[round(share * (len(delays_s) - 1))] if delays_s else None
