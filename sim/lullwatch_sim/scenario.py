"""A scenario: who transmits, on which channels, and how well they are heard."""

from pathlib import Path
from typing import Annotated

import msgspec

from lullwatch_device.config import toml_file
from lullwatch_device.config.channels import ChannelTable
from lullwatch_device.config.plan import RetuneMs, SlotMs
from lullwatch_models.occupancy import SensingErrors
from lullwatch_sim.emitters import Emitter, SnrDb, heard_from
from lullwatch_sim.receiver import Impairments

SCENARIOS = Path(__file__).with_name("scenarios")
MAX_EMITTERS = 1024

ErrorRate = Annotated[float, msgspec.Meta(ge=0, le=0.4)]


class Scenario(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    emitters: Annotated[tuple[Emitter, ...], msgspec.Meta(max_length=MAX_EMITTERS)] = ()
    description: str = ""
    channels: ChannelTable = ChannelTable(first_hz=433_100_000, spacing_hz=25_000, count=1)
    slot_ms: SlotMs = 1.0
    duration_s: Annotated[float, msgspec.Meta(gt=0, le=1e8)] = 120.0
    """For commands that must finish."""
    false_alarm_rate: ErrorRate = 0.001
    miss_rate: ErrorRate = 0.05
    snr_db: SnrDb = 12.0
    """With `--iq`, where the detector makes its own errors."""
    receiver: Impairments = Impairments()
    retune_ms: RetuneMs | None = None
    """Set, it makes the receiver one tuner, which must scan channels that span over a capture."""

    @property
    def errors(self) -> SensingErrors:
        return SensingErrors(self.false_alarm_rate, self.miss_rate)


def scenario_names() -> list[str]:
    return toml_file.built_in_names(SCENARIOS)


def load_scenario(name: str) -> Scenario:
    """A built-in scenario by its name, or a TOML file by its path. `@PLACE` may follow either."""
    whole, _, place = name.rpartition("@")
    if whole and "/" not in place and not Path(name).exists():
        scenario = load_scenario(whole)
        return msgspec.structs.replace(scenario, emitters=heard_from(place, scenario.emitters))
    return toml_file.load(toml_file.locate(name, SCENARIOS, "scenario"), Scenario, "scenario")
