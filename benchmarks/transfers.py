"""Times `flash` and a ten-minute `pull` over a cable throttled to 115200 baud, with advice flowing.

python -m benchmarks.transfers
"""

import multiprocessing
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.results import publish, table
from lullwatch_device.agent.assembly import AgentSettings, AssembledAgent
from lullwatch_device.agent.sources.paced import paced
from lullwatch_host.cli.listening import SCHEMES
from lullwatch_host.cli.options import ListenOptions
from tests.support.bundles import with_seed
from tests.support.cable import Cable
from tests.support.command import succeed

HISTORY_SLOTS = 600_000


def serve(port: str, folder: Path) -> None:
    """An agent that hears its first ten minutes at full speed, and the rest in real time."""
    with ExitStack() as stack:
        runtime = AssembledAgent(
            "sim:crowded",
            ListenOptions().settings(),
            AgentSettings(serial=port, state_dir=folder),
            stack,
            SCHEMES,
        )
        agent, blocks = runtime.agent, runtime.listening.blocks(None)
        outputs, agent.outputs = agent.outputs, []
        for block in blocks:
            agent.run([block])
            if block.end_slot >= HISTORY_SLOTS:
                break
        agent.outputs = outputs
        agent.run(paced(blocks, 1, runtime.listening.horizon, head_start_s=0))


def timed(cable: Cable, *arguments: object) -> str:
    lines, started_s = len(cable.seqs()), time.monotonic()
    succeed(*arguments, "--port", cable.host_port)
    taken_s, seqs = time.monotonic() - started_s, cable.seqs()[lines:]
    dropped = (seqs[-1] - seqs[0]) % 65_536 + 1 - len(seqs)
    return f"{taken_s:.1f} s, {dropped} of {len(seqs) + dropped} lines late"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Cable() as cable:
        folder, rows = Path(scratch), []
        agent = multiprocessing.get_context("spawn").Process(
            target=serve, args=(cable.agent_port, folder)
        )
        agent.start()
        try:
            while not cable.seqs() and agent.is_alive():
                time.sleep(0.2)
            for seed, cable.error_rate in enumerate((0, 1 / 2000), start=1):
                (folder / "new.lull").write_bytes(with_seed(seed))
                flash = timed(cable, "flash", folder / "new.lull")
                pull = timed(cable, "pull", "-o", folder / "heard.csv.gz", "--force")
                rows.append([f"{cable.error_rate:.2%}", flash, pull])
        finally:
            agent.terminate()
    publish("transfers", table(["bytes spoilt or lost", "`flash`", "`pull` of ten minutes"], rows))
