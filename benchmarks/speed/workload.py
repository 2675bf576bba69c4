"""The one input that every contender gets: 2.4 MS/s of cu8 with traffic on 128 channels."""

from dataclasses import dataclass
from pathlib import Path

from lullwatch_device.config.channels import Channels
from lullwatch_device.values.stream import Capture
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.source import Simulation

CAPTURE = Capture(446_000_000, 2_400_000)
SPACING_HZ = 12_500
FIRST_HZ = 445_206_250
DURATION_S = 30
SETTLE_S, LIVE_S = 10, 6
"""A live agent is left to settle, and then timed. Its estimators work harder for the first 8 s."""
MILLIONS = DURATION_S * CAPTURE.sample_rate_hz / 1e6


def channels(count: int) -> Channels:
    """More than 128 share the same span, so that all of them still carry traffic."""
    spacing_hz = min(SPACING_HZ, 128 * SPACING_HZ // count)
    return Channels(tuple(FIRST_HZ + spacing_hz * n for n in range(count)), spacing_hz)


@dataclass(frozen=True)
class Workload:
    folder: Path

    @property
    def iq(self) -> Path:
        return self.folder / "band_446M_2400k.cu8"

    def plan(self, count: int) -> Path:
        path = self.folder / f"{count}.toml"
        table = f"first_hz = {FIRST_HZ}\nspacing_hz = {channels(count).width_hz}\ncount = {count}"
        path.write_text(f"[channels]\n{table}\n")
        return path

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        source = Simulation(load_scenario("three"), channels=channels(128)).iq(CAPTURE)
        with self.iq.open("wb") as file:
            for run in source.samples():
                file.write(run.iq[: DURATION_S * CAPTURE.sample_rate_hz - run.first_sample])
                if run.first_sample + len(run.iq) >= DURATION_S * CAPTURE.sample_rate_hz:
                    break
