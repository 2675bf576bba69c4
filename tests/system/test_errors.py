"""Each mistake gets one clear message, the right exit status, and no traceback."""

import json
import os
import subprocess
import sys

import pytest
import serial

from tests.support.bundles import GOOD, edited, replace
from tests.support.command import LULLWATCH, Radio, assert_refused, run, succeed


@pytest.fixture
def folder(tmp_path, iq_file):
    (tmp_path / "empty_433.92M_250k.cu8").touch()
    (tmp_path / "empty.csv").touch()
    (tmp_path / "norate.cu8").symlink_to(iq_file)
    (tmp_path / "x_433.92M_250k.cu8").symlink_to(iq_file)
    (tmp_path / "typo.toml").write_text("slot_sm = 1\n[channels]\nhz = [433.9e6]\nwidth_hz = 1e4")
    (tmp_path / "cut.lull").write_bytes(GOOD.data[:5000])
    (tmp_path / "slow.lull").write_bytes(
        edited(valid_for=replace(GOOD.manifest.valid_for, slot_ms=15))
    )
    (tmp_path / "kept.csv").write_text("time_s,433000000\n0,0\n0.001,1\n")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("agent gone_433.92M_250k.cu8", "does not exist"),
        ("agent empty_433.92M_250k.cu8", "is empty"),
        ("agent empty.csv", "is empty"),
        ("agent norate.cu8", "--rate"),
        ("agent norate.cu8 --rate fast", "250k"),
        ("agent x_433.92M_250k.cu8 --plan typo.toml", "Did you mean `slot_ms`?"),
        ("agent x_433.92M_250k.cu8 --plan pmr446", "outside the capture"),
        ("agent kept.csv --plan pmr446", "not in kept.csv"),
        ("agent sim:tdma --model cut.lull", "damaged"),
        ("agent sim:tdma --model gone.lull", "No such file"),
        ("agent sim:tdma --model slow.lull", "for slots of 15 ms"),
        ("agent sim:tdma --lead-slots 300", "0 to 100"),
        ("agent sim:tdma --collision-budget 500%", "<= 1"),
        ("agent sim:tdma --collision-budget 1", "`1%` or `0.01`"),
        ("eval sim:tdma --collision-budget 5.0", "`5%` or `0.05`"),
        ("agent sim:tdma --duration -1", "--duration"),
        ("agent sim:tdma --serial /dev/no-such-port", "no port"),
        ("agent sim:tdma --serial loop:// --baud 9600", "60%"),
        ("agent sim:tmda", "tdma"),
        ("agent rtlsdr:", "pmr446"),
        ("agent rtlsdr", "rtlsdr:"),
        ("agent", "SOURCE"),
        ("agnet", "agent"),
        ("plan pmr", "pmr446"),
        ("inspect kept.csv", "not a bundle"),
        ("record sim:tdma -o kept.csv", "--force"),
        ("record kept.csv -o kept.csv --force", "also the input"),
        ("record sim:tdma -o nowhere/a.csv", "no folder"),
        ("train kept.csv -o a.lull", "too little data"),
        ("eval kept.csv", "no frame to score"),
        ("eval kept.csv --closed-loop", "simulated"),
    ],
)
def test_bad_input(folder, command, words):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert_refused(run(*command.split(), cwd=folder), 2, words)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_no_dongle(standin):
    standin.configure(serials="")
    assert_refused(run("agent", "rtlsdr:", "--plan", "pmr446"), 1, "No RTL-SDR")


def test_a_busy_port():
    with Radio() as radio, serial.Serial(radio.port, exclusive=True):
        assert_refused(run("agent", "sim:tdma", "--serial", radio.port), 1, "is busy")


def test_training_without_tensorflow_names_the_install_command(tmp_path):
    hidden = "import sys; sys.modules['tensorflow'] = None; import lullwatch_host.__main__"
    command = [sys.executable, "-c", hidden, "train", "sim:tdma", "-o", tmp_path / "a.lull"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ)
    assert_refused(done, 1, f'{sys.executable} -m pip install "lullwatch[train]"')


def test_a_name_that_the_locale_can_t_spell_ends_no_command(tmp_path):
    plan = tmp_path / "庭.toml"
    plan.write_text('[channels]\nhz = [433_920_000]\nwidth_hz = 25_000\nnames = ["Küche 庭"]\n')
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    assert run("plan", plan, env=ascii_only).stdout == plan.read_text()
    done = run("survey", "sim:tdma", "--duration", 1, "--plan", plan, "--json", env=ascii_only)
    assert json.loads(done.stdout)["channels"][0]["name"] == "Küche 庭"
    meta = tmp_path / "heard.sigmf-meta"
    succeed(
        "record", "sim:tdma", "--iq", "--duration", 1, "--plan", plan, "-o", meta, env=ascii_only
    )
    ours, terminal = os.openpty()
    shown = subprocess.run([LULLWATCH, "plan", plan], stdout=terminal, env=ascii_only)
    assert (shown.returncode, b"K?che ?" in os.read(ours, 1000)) == (0, True)
    os.close(ours), os.close(terminal)
