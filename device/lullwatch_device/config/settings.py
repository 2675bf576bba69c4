"""What a user has asked of a source, apart from its name."""

from dataclasses import dataclass, field
from pathlib import Path

from lullwatch_device.config.plan import Plan


@dataclass(frozen=True)
class SourceSettings:
    """None is an option that was not given. `lullwatch agent --help` describes each."""

    plan: Plan = field(default_factory=Plan)
    """With the options that override it."""
    plan_name: str | None = None
    duration_s: float | None = None
    seed: int | None = None
    packet_ms: float | None = None
    slot_ms: float | None = None
    sample_rate_hz: int | None = None
    """As typed. A plan's slot and rate say how to set a receiver, not how a file was recorded."""
    center_hz: int | None = None
    channels: int | None = None
    format: str | None = None
    threshold_db: float | None = None
    floor_db: float | None = None
    iq: bool = False
    realtime: bool = False
    seek_chirps: bool = False
    """With no plan: listen for LoRa anywhere in the capture, at several times the cost."""
    state_dir: Path | None = None
    """Where a live receiver's crystal error and quiet floor are remembered."""
