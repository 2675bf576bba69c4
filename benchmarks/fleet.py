"""Measures what fusing gains, and whether `fuse` keeps up with 200 sensors.

    python -m benchmarks.fleet [gain] [load]

`load` starts a mosquitto on loopback, and gives each sensor its own connection. It takes 1 minute.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from benchmarks.results import machine, publish, table
from tests.support.command import start
from tests.support.fleet import forecast_message, rehearse
from tests.support.mosquitto import Mosquitto

SENSORS = 200
PERIOD_S = 0.25
SETTLE_S = 6
MEASURED_S = 20
SEEDS = range(5)


def gain() -> None:
    rows = []
    for sources in (["hidden@valley", "hidden", "hidden"], ["three"] * 3):
        runs = [rehearse(sources, 60, seed) for seed in SEEDS]
        for name, tallies in zip(("first alone", "fused"), zip(*runs, strict=True), strict=True):
            totals = np.sum([list(vars(tally).values()) for tally in tallies], axis=0)
            rows.append([f"`{sources[0]}`", name, *(f"{n:,}" for n in totals)])
    counts = "frames sent", "collisions", "TR frames", "TR collisions"
    publish("fleet", table(["first sensor", "advice", *counts], rows))


def play_sensors(port: int, channels: int, stack: ExitStack) -> float:
    """Publishes evenly through each period, and returns the messages sent per second."""
    echo, clients = {}, [Client(CallbackAPIVersion.VERSION2) for _ in range(SENSORS)]
    for client in clients:
        client.connect("127.0.0.1", port)
        client.subscribe("lullwatch/beacon")
        client.on_message = lambda sensor, _, message: echo.update({sensor: message.payload})
        stack.callback(client.disconnect)
    risks = np.random.default_rng(0).uniform(0, 0.005, (SENSORS, channels)).round(5).tolist()
    began_s, messages = time.monotonic(), round((SETTLE_S + MEASURED_S) / PERIOD_S) * SENSORS
    for seq in range(messages):
        time.sleep(max(began_s + seq * PERIOD_S / SENSORS - time.monotonic(), 0))
        number, client = seq % SENSORS, clients[seq % SENSORS]
        for _ in range(3):  # Each call reads one packet.
            client.loop_read()
        if client in echo:
            beacon = json.loads(echo[client])
            payload = forecast_message(risks[number], seq, {beacon["station"]: beacon["clock_ms"]})
            client.publish(f"lullwatch/sensors/{number}/forecast", payload)
    return messages / (time.monotonic() - began_s)


def load(channels: int, folder: Path) -> list[object]:
    program = shutil.which("mosquitto") or sys.exit("Install mosquitto, and put it on the PATH.")
    with Mosquitto(program, folder) as broker, ExitStack() as stack:
        output = stack.enter_context((folder / "advice").open("w+"))
        # With a quorum of all, one stale sensor at any moment shows as a WAIT.
        flags = ("--min-sensors", SENSORS, "--duration", SETTLE_S + MEASURED_S - 1, "--json")
        fuse = start("fuse", "--mqtt", broker.url, *flags, stdout=output, stderr=None)
        rate = play_sensors(broker.port, channels, stack)
        _, status, usage = os.wait4(fuse.pid, 0)
        output.seek(0)
        lines = [json.loads(line) for line in output]
    if status:
        sys.exit("`fuse` failed.")
    first, frames = 1000 * (SETTLE_S - 2), 100 * MEASURED_S
    advice = [one for one in lines if first <= one.get("slot", 0) < first + 10 * frames]
    good = sum(one["status"] == "OK" for one in advice)
    fleet = [one for one in lines if one["type"] == "fleet"][-1]
    share = (usage.ru_utime + usage.ru_stime) / (SETTLE_S + MEASURED_S - 1)
    print(f"{rate:.0f} messages a second, of which {sum(fleet['refused'].values())} were refused.")
    memory = f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB"
    return [channels, f"{good:,} of {frames:,}", f"{share:.0%}", memory]


if __name__ == "__main__":
    parts = sys.argv[1:] or ["load", "gain"]
    if "load" in parts:
        loads = []
        for count in (16, 69):
            with tempfile.TemporaryDirectory() as scratch:
                loads.append(load(count, Path(scratch)))
        headings = "channels", "frames in time, with all fresh", "share of a core", "memory"
        publish("fleet-load", table(headings, loads), machine())
    if "gain" in parts:
        gain()
