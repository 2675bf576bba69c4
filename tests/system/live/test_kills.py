"""Killing an agent in the middle of a flash. Run as a program, this file starts the agents."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from lullwatch_device.agent import assembly
from lullwatch_host.cli.listening import SCHEMES
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.remote.client import connected
from lullwatch_host.remote.ports import PortOptions
from lullwatch_models.bundle.archive import unpack
from lullwatch_models.errors import LullwatchError
from tests.support.bundles import GOOD, with_seed
from tests.support.command import start

pytestmark = pytest.mark.realtime


def flash_and_kill(pid, remote, bundle, steps, kill_after_s):
    """Gives how long the steps took, or None if the kill came first."""
    killer = threading.Timer(kill_after_s, os.kill, [pid, signal.SIGKILL])
    killer.start()
    started_s, took_s = time.monotonic(), None
    with suppress(LullwatchError):
        for step in [
            lambda: remote.upload(bundle, lambda *_: None),
            lambda: remote.set_state(bundle.id, confirm=False),
            lambda: remote.set_state(bundle.id, confirm=True),
        ][:steps]:
            step()
        took_s = time.monotonic() - started_s
    killer.cancel()
    killer.join()
    return took_s


def test_killed_after_each_step_and_at_100_random_moments_it_starts_with_old_or_new(tmp_path):
    """Each start both checks the last kill and takes the next."""
    rng, allowed, flash_s, cut_short = random.Random(0), {GOOD.id}, 0.0, 0
    command = [sys.executable, "-m", "tests.system.live.test_kills", tmp_path]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=Path(__file__).parents[3]) as forks:
        for turn in range(105):
            os.write(forks.stdin.fileno(), b"\n")
            pid, new = int(forks.stdout.readline()), unpack(with_seed(turn + 1), "new")
            try:
                with connected(PortOptions(state_dir=tmp_path)) as remote:
                    before = remote.status()
                    assert (before.model in allowed, before.store_trouble) == (True, None)
                    steps, moment_s = (turn, 60) if turn < 4 else (3, rng.uniform(0, 1.2 * flash_s))
                    took_s = flash_and_kill(pid, remote, new, steps, moment_s)
            finally:
                os.kill(pid, signal.SIGKILL)
            if (
                took_s is None
            ):  # The moments follow the flash's length, whatever the machine's load.
                allowed, cut_short, flash_s = {before.model, new.id}, cut_short + 1, 1.03 * flash_s
            else:
                allowed, flash_s = {new.id if steps == 3 else before.model}, took_s
    assert cut_short > 30

    agent = start("agent", "sim:tdma", "--realtime", "--state-dir", tmp_path, "--json")
    assert json.loads(agent.stdout.readline())["model"] in allowed
    agent.kill()
    assert "Falling back" not in agent.communicate()[1]


def fork_agents(folder):
    """One for each line of input. A fork is spared the imports, which are most of a start."""
    # Vetting writes nothing, and would take nearly all of the kills, and most of the time.
    assembly.vet = lambda *_: None
    settings = (
        ListenOptions(realtime=True).settings(folder),
        assembly.AgentSettings(state_dir=folder),
    )
    with ExitStack() as stack:
        assembly.AssembledAgent(
            "sim:tdma", ListenOptions().settings(), assembly.AgentSettings(), stack, SCHEMES
        )
    for _ in sys.stdin:
        with suppress(ChildProcessError):
            os.wait()
        if not os.fork():
            runtime = assembly.AssembledAgent("sim:tdma", *settings, stack, SCHEMES)
            print(os.getpid(), flush=True)
            runtime.agent.run(runtime.listening.blocks(60))
            os._exit(1)
    os.wait()


if __name__ == "__main__":
    fork_agents(Path(sys.argv[1]))
