"""Modems and applications that we did not write. benchmarks/kiss.py counts losses over longer."""

import asyncio
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from openhop_core.hardware.kiss_modem_wrapper import KissModemWrapper

from lullwatch_device.follower.kiss.air_time import LoRa
from tests.device.follower.kiss.modems import (
    PERSISTENCE,
    SLOT_TIME,
    TX_DELAY,
    Bench,
    Channel,
    MeshCore,
    until,
)
from tests.device.follower.kiss.reticulum import exchange
from tests.support.bands import simulated
from tests.support.command import report, start
from tests.support.standin import free_port

pytestmark = pytest.mark.realtime

GUIDE = Path(__file__).parents[4] / "docs" / "radios.md"
AUDIO_BYTES_PER_S = 2 * 44_100
HIGHEST_DIREWOLF_PORT = 49_151


@contextmanager
def bridge(state, *options):
    agent = start("agent", "sim:three", "--state-dir", state, "--kiss", *options)
    try:
        until((state / "kiss").exists)
        yield agent
    finally:
        agent.terminate()
        agent.communicate(timeout=20)


@contextmanager
def running(*command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def counts(state):
    return {
        name: n for name, n in report("status", "--state-dir", state)["kiss_frames"].items() if n
    }


def test_kissutil_and_the_guides_packet_go_through_a_dire_wolf_that_starts_late(tmp_path, program):
    state, audio, settings = tmp_path / "state", tmp_path / "audio.raw", tmp_path / "direwolf.conf"
    port = next(one for one in iter(free_port, None) if one <= HIGHEST_DIREWOLF_PORT)
    settings.write_text(f"ADEVICE stdin file:{audio.name},raw\nAGWPORT 0\nKISSPORT {port}\n")
    (first_packet,) = re.findall(r"(printf '[^']+') *> *\S*kiss", GUIDE.read_text())
    direwolf, kissutil = program("direwolf"), program("kissutil")

    with bridge(
        state, f"socket://127.0.0.1:{port}", "--kiss-bit-rate", 1200, "--deadline-ms", 0
    ) as agent:
        assert f"127.0.0.1:{port} can't be reached" in agent.stderr.readline()
        subprocess.run(["bash", "-c", f"{first_packet} > {state}/kiss"], check=True)
        with (
            running(direwolf, "-t", "0", "-c", settings, cwd=tmp_path) as modem,
            running("stdbuf", "-oL", kissutil, "-p", "./kiss", cwd=state) as application,
        ):
            until(lambda: counts(state).get("sent") == 1)
            application.stdin.write(b"N0CALL>TEST:from kissutil\n")
            application.stdin.flush()
            until(lambda: counts(state).get("sent") == 2)
            # Its own audio, played back, is what another station would hear.
            modem.stdin.write((sound := audio.read_bytes()) + bytes(AUDIO_BYTES_PER_S))
            modem.stdin.flush()
            heard = (line for line in iter(application.stdout.readline, b"") if b"N0CALL>" in line)
            assert next(heard).endswith(b"TEST:hello\n")
            assert next(heard).endswith(b"TEST:from kissutil\n")
            assert counts(state) == {"sent": 2, "received": 2}
            on_air_s = report("status", "--state-dir", state)["on_air_s"]
    assert 1 <= on_air_s / (len(sound) / AUDIO_BYTES_PER_S) < 1.15


def test_openhop_keeps_its_radio_through_a_modem_that_is_unplugged(tmp_path):
    channel, state, heard = Channel(), tmp_path / "state", []
    modem = MeshCore(channel, LoRa(7, 500e3, 5, 32).ms)
    settings = {"frequency": 433_920_000, "bandwidth": 500_000, "spreading_factor": 7}
    settings |= {"coding_rate": 5, "tx_power": 10, "post_connect_settle_seconds": 0}
    with (
        Bench(tmp_path, [modem]) as bench,
        bridge(state, bench.ports[0], "--kiss-meshcore", "--kiss-lora", "7,500k"),
    ):
        radio = KissModemWrapper(str(state / "kiss"), radio_config=settings, post_open_delay_ms=0)
        radio.set_rx_callback(lambda data: heard.append(data))
        assert radio.connect()
        try:
            asyncio.run(radio.send(b"first"))
            tuned = modem.radio, modem.power
            bench.unplug(0)
            bench.plug(0)
            until(lambda: (modem.radio, modem.power) == tuned)
            asyncio.run(radio.send(b"second"))
            bench.call(lambda: modem.hear(b"theirs"))
            until(lambda: heard)
        finally:
            radio.disconnect()
        assert modem.parameters == {TX_DELAY: 0, PERSISTENCE: 255, SLOT_TIME: 0}
        assert counts(state) == {"sent": 2, "received": 1}
    assert ([one.packet for one in channel.log], heard) == ([b"first", b"second"], [b"theirs"])
    assert tuned[1] == bytes([10])


def test_two_reticulum_instances_exchange_data_through_bridges(tmp_path):
    band = simulated("three", 60)
    result = exchange(tmp_path, band, 8, 0.15, bridged=True, meshcore=(False, True))
    sender, _ = result.channel.modems
    packets = [one for one in result.channel.log if one.modem is sender]
    # Whatever the band let through was decrypted, so no byte of it was changed.
    assert len(packets) == 8
    assert sorted(result.received) == [n for n, one in enumerate(packets) if not one.is_lost]
    assert len(result.proved) >= 3
    for modem, counts in zip(result.channel.modems, result.counts, strict=True):
        assert not any(counts[cause] for cause in ("queue_full", "malformed", "unsendable"))
        # Reticulum's own defaults, which the modem got only at the end.
        assert [one[1] for one in modem.given if one[0] == PERSISTENCE][-2:] == [255, 64]
        assert modem.parameters[SLOT_TIME] == 2
