"""The report of `survey`."""

from dataclasses import dataclass
from datetime import datetime

from lullwatch_device.values.stream import Evidence
from lullwatch_host.survey.findings import ChannelFindings, HoppingSender
from lullwatch_sim.link.verdict import LinkFinding

AMPLE_PACKETS = 60
"""A channel that is silent for so many packets' time loses under 5%, with 95% confidence."""


@dataclass(frozen=True)
class Recommendation:
    channel: int
    name: str | None
    hz: int
    reason: str


@dataclass(frozen=True)
class Report:
    """`--json` prints exactly this."""

    source: str
    start_time: datetime | None
    """With no zone, it is by the recorder's own clock."""
    duration_s: float
    needed_s: float | None
    """How long a survey must be to judge each channel. None if this one was long enough."""
    slots: int
    slot_ms: float
    packet_ms: float
    channel_width_hz: float | None
    level_unit: str | None
    stopped_early: bool
    overload_share: float
    jammed_share: float
    loud_noise_dbfs: float | None
    """The noise in a whole capture, if it is so loud that it may be a signal."""
    crystal_doubt_ppm: float | None
    """The crystal's uncertainty, if for most of the time neighbours could not be told apart."""
    forecast_s: float
    """How much of the opening the forecasts were tried on."""
    link_s: float
    """How much of the opening a link with lullwatch was played on."""
    verdict: str | None
    """Whether the band is predictable, in the words of `eval`."""
    finding: LinkFinding | None
    link_verdict: str | None
    """Whether a link gains here, as `link` decides it and in its words."""
    caveat: str | None
    ranked_by: Evidence
    """Losses are given only if they rank the channels. With `bursts`, a duty is a guess."""
    chirps_anywhere: bool
    """With no plan, chirps were sought at every frequency and width, so their kind is a guess."""
    chirps_unsought: bool
    """With no plan, samples that were too wide or were retuned were not searched for chirps."""
    channels: list[ChannelFindings]
    hoppers: list[HoppingSender]
    recommendation: Recommendation | None
    why_none: str | None
    """Why no channel is recommended."""
    next_command: str
