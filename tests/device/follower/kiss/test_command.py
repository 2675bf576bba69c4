"""`lullwatch agent --kiss`, and what `install-service` and `doctor` know of it."""

import os
import re
import select
import time
import tomllib

import pytest

from lullwatch_device.follower.kiss.air_time import BitRate, Fixed, LoRa
from lullwatch_host.agent.kiss import KissOptions
from lullwatch_host.cli.main import run
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.doctor.finding import Level, Machine
from lullwatch_host.doctor.port import check_modem
from lullwatch_models.errors import InputError
from tests.device.follower.kiss.modems import (
    PERSISTENCE,
    Bench,
    Channel,
    Deframer,
    MeshCore,
    framed,
    until,
)
from tests.support.command import Radio, report, start

CONFIG = "etc/lullwatch/agent.toml"


@pytest.mark.realtime
def test_an_agent_bridges_through_noise_and_unplugging_and_restores_its_modem(tmp_path):
    channel, state = Channel(), tmp_path / "state"
    modem = MeshCore(channel, lambda size: 20)
    with Bench(tmp_path, [modem]) as bench:
        (tmp_path / "agent.toml").write_text(
            f'source = "sim:crowded"\nstate_dir = "{state}"\npacket_ms = 20\n'
            f'kiss = "{bench.ports[0]}"\nkiss_channel = 433.15\nkiss_meshcore = true'
        )
        agent = start("agent", "--config", tmp_path / "agent.toml")
        try:
            assert str(state / "kiss") in agent.stderr.readline()
            until(lambda: report("status", "--state-dir", state)["status"] == "OK")
            ours, theirs = ((state / name).stat() for name in ("kiss", "port"))
            assert (ours.st_mode, ours.st_gid) == (theirs.st_mode, theirs.st_gid)
            with os.fdopen(
                os.open(state / "kiss", os.O_RDWR | os.O_NOCTTY), "r+b", 0
            ) as application:
                application.write(framed(b"\0one") + b"\0" * 20_000 + framed(b"\0two"))
                until(
                    lambda: (
                        len(channel.log) == 2
                        and time.monotonic() > channel.log[1].end_ms / 1000 + 0.1
                    )
                )
                modem.hear(b"\xc0reply")
                deframer, received = Deframer(), []
                while b"\0\xc0reply" not in received:
                    assert select.select([application], [], [], 20)[0]
                    received += deframer.feed(application.read(4096))

                bench.unplug(0)
                assert any("is gone" in line for line in iter(agent.stderr.readline, ""))
                application.write(framed(b"\0three"))
                bench.plug(0)
                until(lambda: len(channel.log) == 3)
                assert modem.parameters[PERSISTENCE] == 255
                status = report("status", "--state-dir", state)
                application.write(framed(b"\0four", b"\0five"))
        finally:
            agent.terminate()
            output = agent.communicate(timeout=20)[0]
        until(lambda: modem.parameters == {1: 50, 2: 63, 3: 10})

    assert (agent.returncode, output) == (0, "")
    assert [one.packet for one in channel.log] == [b"one", b"two", b"three", b"four", b"five"]
    counts = {name: count for name, count in status["kiss_frames"].items() if count}
    assert counts == {"sent": 3, "received": 1, "malformed": 1}
    assert status["channel"] == 2
    assert status["on_air_s"] >= 0.06
    assert not os.path.lexists(state / "kiss")


@pytest.mark.realtime
def test_what_a_kill_or_a_stop_loses_is_logged_and_neither_renews_the_duty_limit(tmp_path):
    """The hour allows two packets."""
    channel, state, logs = Channel(), tmp_path / "state", []
    options = "--state-dir", state, "--kiss-meshcore", "--packet-ms", 1500, "--duty-limit", "0.1%"
    with Bench(tmp_path, [MeshCore(channel, lambda size: 20)]) as bench:
        for is_killed in (True, False):
            agent = start(
                "agent", "sim:three", "--kiss", bench.ports[0], *options, "--deadline-ms", 0
            )
            try:
                while str(state / "kiss") not in (line := agent.stderr.readline()):
                    assert line
                    logs.append(line)
                with os.fdopen(os.open(state / "kiss", os.O_RDWR | os.O_NOCTTY), "wb", 0) as pty:
                    pty.write(framed(*[b"\0x"] * 5))
                    if is_killed:
                        until(lambda: (state / "kiss-waiting").read_text().strip() == "3")
                    else:
                        agent.terminate()
                        time.sleep(0.5)
                        pty.write(framed(b"\0during the stop"))
                        agent.wait(20)
            finally:
                agent.kill()
                logs.append(agent.stderr.read())
                agent.communicate()
    drops = re.findall(r"Dropped (\d+).* (killed|stopped)", "".join(logs))
    assert (len(channel.log), drops) == (2, [("3", "killed"), ("6", "stopped")])


@pytest.mark.parametrize(
    ("options", "air_time"),
    [
        ({}, Fixed(60)),
        ({"kiss_bit_rate": 9600, "kiss_overhead_bytes": 0}, BitRate(9600, 0)),
        ({"kiss_lora": "7,125k"}, LoRa(7, 125e3, 5, 8)),
        ({"kiss_lora": "SF12, BW125, CR4/8, 16"}, LoRa(12, 125e3, 8, 16)),
        ({"kiss_lora": "8,62500,8", "kiss_meshcore": True}, LoRa(8, 62.5e3, 8, 32)),
    ],
)
def test_air_time_options(options, air_time):
    assert KissOptions("port", **options).bridge_settings(60, 115_200).air_time == air_time


def test_the_frame_covers_a_typical_packet_unless_it_is_given():
    kiss = KissOptions("port", kiss_bit_rate=8000, kiss_overhead_bytes=0)
    assert kiss.fit(ListenOptions()).packet_ms == 64
    assert KissOptions("port", kiss_bit_rate=1200).fit(ListenOptions()).packet_ms == pytest.approx(
        907, abs=1
    )
    assert kiss.fit(ListenOptions(frame_slots=30)).packet_ms is None


@pytest.mark.parametrize(("baud", "size"), [(115_200, 255), (9600, 64)])
def test_the_lead_allows_for_a_packets_time_on_the_cable(baud, size):
    assert KissOptions("port", kiss_baud=baud).cable_s(115_200) == pytest.approx(
        size * 10 / baud, rel=0.03
    )


@pytest.mark.parametrize("text", ["1", "Slot 2", "868.3", "868.3M", "868300 kHz", "868300000"])
def test_a_channel_goes_by_its_index_name_or_frequency(text):
    plan = (868_100_000, 868_300_000), ("slot 1", "slot 2")
    assert KissOptions("port", text).channel(*plan) == 1
    with pytest.raises(InputError, match=r"868\.1M, 868\.3M"):
        KissOptions("port", "9" + text).channel(*plan)


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ("--kiss /dev/modem --packet-ms 60", "--kiss-channel"),
        ("--kiss /dev/modem --kiss-channel 0", "--packet-ms"),
        ("--kiss /dev/modem --kiss-lora 13,125k", "spreading factor"),
        ("--kiss /dev/modem --kiss-lora 7,125k --kiss-bit-rate 50k", "Drop one"),
        ("--kiss /dev/modem --kiss-bit-rate 9.6", "9600"),
        ("--kiss /dev/modem --packet-ms 60 --kiss-channel 0 --radio /dev/modem", "needs neither"),
        ("--kiss /dev/modem --packet-ms 60 --deadline-ms nan", "--deadline-ms"),
        ("--deadline-ms 100", "--kiss PORT"),
    ],
)
def test_a_mistake_is_refused_before_a_service_is_installed(tmp_path, capsys, options, word):
    assert (
        run(["install-service", "--plan", "eu868", "--root", str(tmp_path), *options.split()]) == 2
    )
    assert word in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_service_gets_the_bridges_options_and_doctor_checks_its_modem(tmp_path, capsys):
    options = (
        "--kiss /dev/ttyUSB0 --packet-ms 60 --kiss-channel 868.1M --kiss-meshcore --duty-limit 1%"
    )
    assert (
        run(["install-service", "--plan", "eu868", "--root", str(tmp_path), *options.split()]) == 0
    )
    assert "/var/lib/lullwatch/kiss" in capsys.readouterr().out
    assert (
        tomllib.loads((tmp_path / CONFIG).read_text()).items()
        >= {
            "kiss": "/dev/ttyUSB0",
            "packet_ms": 60,
            "kiss_channel": "868.1M",
            "kiss_meshcore": True,
            "duty_limit": 0.01,
        }.items()
    )

    (missing,) = check_modem(Machine(tmp_path), None)
    assert (missing.level, "`--kiss`" in missing.fix) == (Level.PROBLEM, True)
    (tmp_path / "dev/serial/by-id").mkdir(parents=True)
    (tmp_path / "dev/ttyUSB0").touch()
    (tmp_path / "dev/serial/by-id/usb-modem").symlink_to("../../ttyUSB0")
    free, unstable = check_modem(Machine(tmp_path), None)
    assert (free.level, "by-id/usb-modem" in unstable.fix) == (Level.OK, True)


def test_doctor_sends_an_application_that_holds_the_modem_to_the_bridge():
    with Radio() as modem:
        (finding,) = check_modem(Machine(), modem.port)
    assert (finding.level, "state directory" in finding.fix) == (Level.PROBLEM, True)
