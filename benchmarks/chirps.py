"""What the chirp detector hears at LoRa's decoding limit, and what it costs.

python -m benchmarks.chirps
"""

import os
import subprocess
import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.results import machine, publish, table
from benchmarks.speed import peers, whole
from benchmarks.speed.workload import SETTLE_S, Workload
from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.agent.sources.paced import ended
from lullwatch_device.config.plan import load_plan
from lullwatch_device.sensing.chirps.hindsight import with_hindsight
from lullwatch_device.sensing.tuning import tune
from lullwatch_models.occupancy import BUSY, IDLE, Cells, Flags
from lullwatch_sim.emitters import Periodic
from lullwatch_sim.scenario import Scenario, load_scenario
from lullwatch_sim.source import Simulation
from tests.support.standin import build

LIMIT_DB = {7: -7.5, 8: -10, 9: -12.5, 10: -15, 11: -17.5, 12: -20}
PACKET_MS = {7: 57, 8: 103, 9: 185, 10: 371, 11: 741, 12: 1319}  # 20 bytes at 125 kHz and 4/5.
PACKETS = 12  # On each of the eight channels.
NOISE_S = 300
SLOT_MS = 10
CHANNELS = load_plan("eu868").channels.resolve()


def hear(scenario: Scenario, duration_s: float) -> tuple[Cells, Cells, Flags]:
    """The cells as they were live, those of a recording, and the truth."""
    simulation = Simulation(scenario, 1, CHANNELS, SLOT_MS)
    with closing(
        DetectedSource(simulation.iq(tune(CHANNELS)), CHANNELS, slot_ms=SLOT_MS)
    ) as source:
        blocks = list(ended(source.blocks(), SLOT_MS, duration_s))
    live, recorded = (
        np.concatenate([block.cells for block in each])
        for each in (blocks, with_hindsight(blocks, SLOT_MS))
    )
    return live, recorded, simulation.traffic().read(len(live))


def at_the_limit(factor: int) -> list[str]:
    period_ms = 4 * PACKET_MS[factor] + 3
    sender = Periodic(period_ms=period_ms, busy_ms=PACKET_MS[factor], start_s=1)
    emitters = tuple(
        msgspec.structs.replace(
            sender,
            channel=n,
            spreading_factor=factor,
            snr_db=LIMIT_DB[factor],
            ppm=20 - 40 * n / 7,
            inverted=n % 2 == 1,
        )
        for n in range(len(CHANNELS))
    )
    live, recorded, truth = hear(Scenario(emitters), 1 + PACKETS * period_ms / 1000)
    marked = [
        np.mean(recorded[first:end, n] == BUSY)
        for n in range(len(CHANNELS))
        for first, end in np.flatnonzero(np.diff(truth[:, n], prepend=0, append=0)).reshape(-1, 2)
        if end < len(truth)
    ]
    return [
        f"SF{factor}, {LIMIT_DB[factor]:g} dB",
        f"{np.mean(np.array(marked) >= 0.6):.0%} of {len(marked)}",
        *(f"{np.mean(cells[truth] == BUSY):.0%}" for cells in (recorded, live)),
        *(f"{np.mean(cells[~truth] == BUSY):.2%}" for cells in (recorded, live)),
    ]


def cost_over_rtl_power() -> float:
    """The whole agent on `eu868`, live over the stand-in, with packets on the air."""
    with tempfile.TemporaryDirectory() as folder, whole.read_port() as port:
        work = Workload(Path(folder))
        scenario = load_scenario("lora")
        everywhere = [msgspec.structs.replace(one, channel=None) for one in scenario.emitters]
        simulation = Simulation(Scenario(tuple(everywhere)), 1, CHANNELS, SLOT_MS)
        with work.iq.open("wb") as file:
            for run in islice(simulation.iq(tune(CHANNELS)).samples(), 2000):
                file.write(run.iq)
        os.environ |= {"LD_LIBRARY_PATH": str(build(work.folder)), "STANDIN_IQ": str(work.iq)}
        arguments = "rtlsdr:", "--plan", "eu868", "--serial", port, "--state-dir", folder
        with subprocess.Popen([whole.LULLWATCH, "agent", *arguments]) as agent:
            try:
                with peers.live_rtl_power(work) as peer:
                    time.sleep(SETTLE_S)
                    ours, theirs = whole.live_costs(agent.pid, peer)
            finally:
                agent.terminate()
        return ours / theirs


if __name__ == "__main__":
    headings = ["packets", "heard", "time marked", "live", "idle marked busy", "live"]
    rows = [at_the_limit(factor) for factor in LIMIT_DB]
    noise, _, _ = hear(Scenario(), NOISE_S)
    false_share = np.sum(noise == BUSY) / np.sum(noise == IDLE)
    publish(
        "chirps",
        table(headings, rows),
        f"In {NOISE_S} s of noise alone, {false_share:.4%} of the slots are busy. The live agent "
        f"takes {cost_over_rtl_power():.2f} of `rtl_power`'s CPU. {machine()}",
    )
