"""Packets that two Reticulum instances lose with the KISS bridge and without.

    python -m benchmarks.kiss [SCENARIO] [PACKETS]

It runs in real time: a minute and a half by default. The modems are mocks, at 50 kb/s.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.results import publish, table
from lullwatch_device.agent.assembly import SWITCH_INTERVAL_S
from tests.device.follower.kiss.reticulum import exchange
from tests.support.bands import simulated

GAP_S = 0.4


def losses(scenario: str, count: int, is_meshcore: bool, bridged: bool) -> tuple[object, ...]:
    sys.setswitchinterval(SWITCH_INTERVAL_S)  # As a running agent does.
    band = simulated(scenario, 60 + 2 * count * GAP_S)
    with TemporaryDirectory() as folder:
        result = exchange(
            Path(folder), band, count, GAP_S, bridged=bridged, meshcore=(is_meshcore,) * 2
        )
    log = result.channel.log
    lost = sum(one.is_lost for one in log)
    return (
        "MeshCore" if is_meshcore else "Plain",
        "With" if bridged else "Without",
        f"{lost} of {len(log)}, {lost / len(log):.1%}",
        len(result.received),
        len(result.proved),
    )


def main(scenario: str = "three", packets: str = "150") -> None:
    with ProcessPoolExecutor(4) as pool:
        runs = [
            pool.submit(losses, scenario, int(packets), is_meshcore, bridged)
            for is_meshcore in (False, True)
            for bridged in (False, True)
        ]
        rows = [run.result() for run in runs]
    lost, received = "packets and proofs lost on the air", f"received, of {packets}"
    figures = table(("modem", "bridge", lost, received, "proved"), rows)
    if len(sys.argv) > 1:
        print(figures)
    else:
        publish("kiss", figures)


if __name__ == "__main__":
    main(*sys.argv[1:])
