"""The systemd service, its configuration, the watchdog and the metrics."""

import dataclasses
import os
import re
import shlex
import socket
import subprocess
import tomllib
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from lullwatch_device.receivers.crystal import recall, remember
from lullwatch_device.system.store import Store
from lullwatch_device.values.stream import Crystal
from lullwatch_host.cli import main
from lullwatch_host.cli.main import build_app
from lullwatch_host.doctor.finding import Machine
from lullwatch_host.doctor.pi import check_pi
from lullwatch_host.doctor.port import check_port
from lullwatch_host.service.measurements import copy_measurements
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE
from tests.support.command import advice_in, assert_refused, run, start, succeed
from tests.support.standin import free_port

UNIT = "etc/systemd/system/lullwatch.service"
DROP_IN = f"{UNIT}.d/paths.conf"
CONFIG = "etc/lullwatch/agent.toml"


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def test_systemd_accepts_the_unit_and_rates_it_as_hardened(tmp_path, program):
    succeed("install-service", "--plan", "pmr446", "--root", tmp_path)

    def analyse(*arguments):
        command = [program("systemd-analyze"), *arguments, tmp_path / UNIT]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert analyse("verify") == (0, "")
    assert analyse("security", "--offline=true", "--threshold=30")[0] == 0
    subprocess.run(
        [program("systemd-sysusers"), f"--root={tmp_path}"], check=True, capture_output=True
    )
    assert (tmp_path / "etc/passwd").read_text().startswith("lullwatch:")


def test_a_dry_run_changes_nothing_and_an_uninstall_keeps_the_configuration(tmp_path):
    plan = tmp_path / "mine.toml"
    plan.write_text(succeed("plan", "eu868"))
    root, port = tmp_path / "root", '/dev/a "b"\nc = 1'
    arguments = "install-service", "--plan", plan, "--serial", port, "--root", root
    assert "WatchdogSec" in succeed(*arguments, "--dry-run")
    assert not root.exists()

    succeed(*arguments)
    settings = tomllib.loads((root / CONFIG).read_text())
    assert (settings["serial"], settings["plan"]) == (port, "/etc/lullwatch/plan.toml")
    assert len(files_in(root)) == 5
    assert_refused(run(*arguments), 2, "--force")
    succeed("install-service", "--root", root)
    assert tomllib.loads((root / CONFIG).read_text()) == settings

    succeed("install-service", "--uninstall", "--root", root)
    assert files_in(root) == {CONFIG, "etc/lullwatch/plan.toml"}


def test_the_service_takes_every_option_that_the_agent_does():
    app = build_app()
    agents, services = (
        {one.name for one in app[command].assemble_argument_collection() if one.show}
        for command in ("agent", "install-service")
    )
    assert services - agents == {"--dry-run", "--force", "--root", "--uninstall"}
    assert agents <= services


def test_the_agent_reads_back_the_options_that_were_typed(tmp_path):
    typed = shlex.split(
        "rtl_tcp://localhost --plan lte-1.4 --center 806M --rate 2.048M --gain 20.7 --ppm=-3 "
        "--bias-tee --hold-ms 0 --collision-budget 2% --seed 0 --baud 230400 --serial loop:// "
        "--mqtt mqtt://localhost/a --name 'Ré \"1\"' --obey-keep-off --json --record-mb 9 "
        "--record /var/lib/lullwatch/a.csv --state-dir /var/lib/lullwatch"
    )
    succeed("install-service", *typed, "--root", tmp_path)
    direct, stored = (
        build_app().parse_args(["agent", *words])[1].arguments
        for words in (typed, [f"--config={tmp_path / CONFIG}"])
    )
    assert stored == direct | {
        "setup": dataclasses.replace(direct["setup"], config=tmp_path / CONFIG)
    }
    assert not (tmp_path / DROP_IN).exists()


def test_files_are_copied_to_where_the_service_can_read_them_and_secrets_stay_secret(tmp_path):
    (tmp_path / "login").write_text("north\nhunter2\n")
    root, options = tmp_path / "root", ("--plan", "pmr446", "--mqtt", "mqtt://localhost")
    options += "--mqtt-credentials", tmp_path / "login", "--model", DEFAULT_BUNDLE, "--root", root
    assert "hunter2" not in succeed("install-service", *options, "--dry-run")
    succeed("install-service", *options, "--record", "heard.csv.gz")
    settings = tomllib.loads((root / CONFIG).read_text())
    login, model = (root / settings[key][1:] for key in ("mqtt_credentials", "model"))
    assert (login.read_text(), login.stat().st_mode & 0o777) == ("north\nhunter2\n", 0o600)
    assert model.read_bytes() == DEFAULT_BUNDLE.read_bytes()
    assert settings["record"] == "/var/lib/lullwatch/heard.csv.gz"
    succeed("install-service", "--root", root)


def test_the_unit_is_loosened_only_while_the_configuration_needs_it(tmp_path):
    install = "install-service", "--plan", "eu868", "--root", tmp_path, "--force"
    modem = "--kiss", "/tmp/kisstnc", "--kiss-channel", 0, "--packet-ms", 60
    assert "Dire Wolf" in succeed(*install, *modem, "--record", "/mnt/100% usb/heard.csv.gz")
    lines = (tmp_path / DROP_IN).read_text().splitlines()
    assert lines[-2:] == ['ReadWritePaths="/mnt/100%% usb"', "PrivateTmp=no"]
    succeed(*install)
    assert not (tmp_path / DROP_IN).exists()


@pytest.mark.parametrize(
    ("mistake", "word"),
    [
        ("--plan pmr446 --rate 500k", "500"),
        ("--plan pmr446 --lead-slots 2", "too short"),
        ("--plan pmr446 --radio /dev/ttyUSB0 --baud 1200", "--baud"),
        ("--plan pmr446 --mqtt http://localhost", "URL"),
        ("--plan pmr446 --web 99999", "--web"),
        ("--plan pmr446 --model missing.lull", "missing.lull"),
        (f"--plan pmr446 --model {Path(__file__).parents[1]}/released/files/paper.lull", "lead"),
        ("--plan lte-1.4", "--center"),
        ("--gain 20", "--plan"),
        ("rtl_tcp://localhost --plan us915", "scanned"),
        ("sim:nothing", "nothing"),
        ("sim:three --mqtt mqtt://localhost", "--realtime"),
    ],
)
def test_a_mistake_never_replaces_a_working_configuration(tmp_path, capsys, mistake, word):
    install = ["install-service", "--root", str(tmp_path), "--force"]
    assert main.run([*install, "--plan", "eu868"]) == 0
    before = snapshot(tmp_path)
    assert main.run([*install, *mistake.split()]) == 2
    assert (word in capsys.readouterr().err, snapshot(tmp_path)) == (True, before)


@pytest.mark.parametrize(
    ("line", "word"),
    [("gian = 3", "--gain"), ('baud = "fast"', "fast"), ("lead_slots = 1", "lead")],
)
def test_an_edited_configuration_is_checked_before_the_restart(tmp_path, capsys, line, word):
    install = ["install-service", "--root", str(tmp_path)]
    assert main.run([*install, "--plan", "eu868", "--frame-slots", "10", "--slot-ms", "1"]) == 0
    (tmp_path / CONFIG).write_text((tmp_path / CONFIG).read_text() + line)
    assert (main.run(install), word in capsys.readouterr().err) == (2, True)


def test_a_new_service_gets_what_doctor_measured_and_an_old_one_keeps_its_own(tmp_path):
    ours, services = tmp_path / "ours", tmp_path / "services"
    remember(Store(ours), "dongle", Crystal(31.0, 6.0))
    (ours / "floor-868000000-0123").write_bytes(b"floor")
    (ours / "slot-a.lull").touch()
    copy_measurements(ours, services)
    assert recall(Store(services), "dongle") == Crystal(31.0, 6.0)
    assert (services / "floor-868000000-0123").read_bytes() == b"floor"
    assert (len(files_in(services)), services.stat().st_mode & 0o777) == (2, 0o750)

    remember(Store(ours), "dongle", Crystal(-2.0, 6.0))
    assert copy_measurements(ours, services) == []
    assert recall(Store(services), "dongle").error_ppm == 31


def test_force_keeps_a_private_configuration_private(tmp_path):
    succeed("install-service", "--plan", "pmr446", "--root", tmp_path)
    (tmp_path / CONFIG).chmod(0o600)
    succeed("install-service", "--plan", "eu868", "--root", tmp_path, "--force")
    assert "eu868" in (tmp_path / CONFIG).read_text()
    assert (tmp_path / CONFIG).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("model", "alias_of", "is_debug"),
    [
        ("5 Model B", "ttyAMA10", True),
        ("5 Model B", "ttyAMA0", False),
        ("4 Model B", "ttyS0", False),
    ],
)
def test_a_pi_5s_debug_connector_is_caught(tmp_path, model, alias_of, is_debug):
    for name in ("proc/device-tree/model", f"dev/{alias_of}"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"Raspberry Pi {model}\0")
    (tmp_path / "dev/serial0").symlink_to(alias_of)
    done = run("install-service", "--plan", "pmr446", "--radio", "/dev/serial0", "--root", tmp_path)
    assert (done.returncode == 2, "/dev/ttyAMA0" in done.stderr) == (is_debug, is_debug)

    (tmp_path / CONFIG).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / CONFIG).write_text('radio = "/dev/serial0"')
    for findings in (check_port(Machine(tmp_path), "/dev/serial0"), check_pi(Machine(tmp_path))):
        assert any("debug connector" in one.text for one in findings) == is_debug


def test_a_configuration_gives_options_and_typed_ones_win(tmp_path):
    config = tmp_path / "agent.toml"
    config.write_text(
        'source = "sim:crowded"\nDuration = 2\njson = true\nframe_slots = 20\niq = false'
    )
    assert len(advice_in(succeed("agent", "--config", config))) == 100
    assert len(advice_in(succeed("agent", "sim:tdma", f"--config={config}", "--duration=1"))) == 50
    config.write_text('source = "sim:crowded"\nseriall = "x"')
    assert_refused(run("agent", "--config", config), 2, "--serial")


@contextmanager
def stopped_after(process):
    try:
        yield process
    finally:
        process.terminate()
        process.communicate(timeout=20)


def snapshot(folder):
    return {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_the_units_own_command_reports_in_and_then_writes_nothing(tmp_path):
    succeed("install-service", "sim:crowded", "--root", tmp_path)
    config = tmp_path / CONFIG
    config.write_text(config.read_text().replace("/var/lib", str(tmp_path)) + "realtime = true\n")
    command = re.search("ExecStart=(.*)", (tmp_path / UNIT).read_text())[1]
    command = shlex.split(command.replace(f"/{CONFIG}", str(config)))

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address := f"\0lullwatch-test-{os.getpid()}")
        manager.settimeout(30)
        service = {"NOTIFY_SOCKET": f"@{address[1:]}", "WATCHDOG_USEC": "1000000"}
        agent = subprocess.Popen(command, env=os.environ | service, stdout=subprocess.DEVNULL)
        with stopped_after(agent):
            assert b"READY=1" in manager.recv(100)
            before = snapshot(tmp_path)
            assert all(b"WATCHDOG=1" in manager.recv(100) for _ in range(6))
            assert snapshot(tmp_path) == before
            descriptors = f"/proc/{agent.pid}/fd"
            links = [f"{descriptors}/{fd}" for fd in os.listdir(descriptors) if int(fd) > 2]  # noqa: PTH208
            assert not [link for link in links if os.path.isfile(link)]  # noqa: PTH113
    assert agent.returncode == 0


def test_metrics_pass_promtool_and_stay_on_loopback(program):
    port = free_port()
    with stopped_after(start("agent", "sim:crowded", "--realtime", "--metrics", port)) as agent:
        for _ in range(100):
            agent.stdout.readline()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        text = direct.open(f"http://127.0.0.1:{port}/metrics").read().decode()
        with open("/proc/net/tcp") as sockets:  # noqa: PTH123
            assert f" 0100007F:{port:04X} 00000000:0000 0A" in sockets.read()
        assert_refused(run("agent", "sim:tdma", "--metrics", port), 1, "can't be served")

    check = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (check.returncode, check.stderr) == (0, "")
    values = dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#")
    assert sum(float(value) for name, value in values.items() if "frames_total" in name) >= 100
    assert float(values['lullwatch_busy_ratio{hz="433100000"}']) == pytest.approx(0.25, abs=0.1)
    assert values['lullwatch_status{status="OK"}'] == "1.0"
