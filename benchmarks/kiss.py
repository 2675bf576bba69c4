"""Packets that two Reticulum instances lose with the KISS bridge and without, and its idle cost.

    python -m benchmarks.kiss [SCENARIO] [PACKETS]

It runs in real time: a minute and a half by default. The modems are mocks, at 50 kb/s.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from lullwatch_device.agent.assembly import SWITCH_INTERVAL_S
from lullwatch_device.agent.core import Agent
from lullwatch_device.follower.kiss.settings import BridgeSettings
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.services.kiss import BridgeService
from lullwatch_device.values.advice import Advice, Mode, Outgoing
from lullwatch_device.values.status import Status
from tests.device.follower.kiss.reticulum import AIR_TIME, HORIZON, exchange
from tests.support.bands import default_model, simulated
from tests.support.command import Radio

GAP_S = 0.4
IDLE_FRAMES, FRAME_S = 300, 0.01


def losses(scenario: str, count: int, is_meshcore: bool, bridged: bool) -> str:
    sys.setswitchinterval(SWITCH_INTERVAL_S)  # As a running agent does.
    band = simulated(scenario, 60 + 2 * count * GAP_S)
    with TemporaryDirectory() as folder:
        result = exchange(
            Path(folder), band, count, GAP_S, bridged=bridged, meshcore=(is_meshcore,) * 2
        )
    log = result.channel.log
    lost = sum(one.is_lost for one in log)
    return (
        f"| {'MeshCore' if is_meshcore else 'plain'} | {'with' if bridged else 'without'} "
        f"| {lost} of {len(log)}, {lost / len(log):.1%} "
        f"| {len(result.received)} | {len(result.proved)} |"
    )


def idle_cost_us(is_attached: bool) -> float:
    """Of this process, for each frame of advice, with no packet to send."""
    band = simulated("three", 1).band
    agent = Agent(Advisor(band, HORIZON, default_model().forecaster(band, HORIZON), Rules()))
    advice = Advice(0, Status.OK, Mode.TS, 0, 0, 0.1, 50.0, starts_idle=0.9)

    def run() -> float:
        start_s = time.process_time()
        for _ in range(IDLE_FRAMES):
            time.sleep(FRAME_S)
            batch = [Outgoing(0, advice, time.monotonic() + 0.02)]
            for output in agent.outputs:
                output.send(batch)
        return 1e6 * (time.process_time() - start_s) / IDLE_FRAMES

    if not is_attached:
        return run()
    settings = BridgeSettings(AIR_TIME, 10, 200, 115_200)
    with (
        TemporaryDirectory() as folder,
        Radio() as modem,
        closing(
            BridgeService(
                agent.obey,
                agent.advisor.band,
                agent.advisor.horizon,
                modem.port,
                Path(folder, "kiss"),
                settings,
            )
        ) as bridge,
    ):
        agent.outputs.append(bridge)
        return run()


def main(scenario: str = "three", packets: str = "150") -> None:
    print(f"| modem | bridge | lost on the air | received, of {packets} | proved |")
    print("|---|---|---|---|---|")
    with ProcessPoolExecutor(4) as pool:
        runs = [
            pool.submit(losses, scenario, int(packets), is_meshcore, bridged)
            for is_meshcore in (False, True)
            for bridged in (False, True)
        ]
        print(*(run.result() for run in runs), sep="\n")
    without, attached = idle_cost_us(False), idle_cost_us(True)
    print(f"\nAn idle bridge takes {attached - without:.0f} µs of CPU for each frame of 10 ms.")
    print(f"Merely waking up for it takes {without:.0f} µs.")


if __name__ == "__main__":
    main(*sys.argv[1:])
