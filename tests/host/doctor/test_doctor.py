"""The checks, on Pis laid out in a folder and on the stand-in dongle."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from lullwatch_device.receivers.crystal import recall
from lullwatch_device.system.store import Store
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.doctor import crystal
from lullwatch_host.doctor.finding import Machine
from lullwatch_host.doctor.pi import check_pi
from lullwatch_host.doctor.port import check_port
from lullwatch_host.doctor.reception import check_reception
from lullwatch_host.doctor.soapy import check_soapy
from lullwatch_host.doctor.usb import check_usb
from tests.support.command import Radio, run

THROTTLED = "sys/devices/platform/soc/soc:firmware/get_throttled"


def machine(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return Machine(root)


def by_check(findings):
    findings = list(findings)
    assert all(one.fix for one in findings if one.level != "ok")
    return {one.check: one for one in findings}


@pytest.mark.parametrize(
    ("model", "config", "advice"),
    [
        ("4 Model B Rev 1.4", "#enable_uart=1", "enable_uart=1"),
        ("4 Model B Rev 1.4", "[pi4]\nenable_uart = 1 # radio", None),
        ("3 Model B Plus", "[pi4]\nenable_uart=1\n[all]", "enable_uart=1"),
        ("Zero 2 W Rev 1.0", "", "enable_uart=1"),
        ("Zero 2 W Rev 1.0", "[cm4]\notg_mode=1\n[all]\nenable_uart=1", None),
        ("5 Model B", "enable_uart=1", "dtparam=uart0=on"),
        ("5 Model B", "dtparam=uart0=on", None),
        ("2 Model B", "", None),
    ],
)
def test_the_uart_set_up_of_each_model(tmp_path, model, config, advice):
    files = {
        "proc/device-tree/model": f"Raspberry Pi {model}\0",
        "boot/firmware/config.txt": config,
    }
    uart = by_check(check_pi(machine(tmp_path, files)))["UART"]
    assert advice in uart.fix if advice else uart.level == "ok"
    assert ("ttyAMA0" in f"{uart.text}{uart.fix}") == model.startswith("5")


@pytest.mark.parametrize(
    ("flags", "level"), [("0", "ok"), ("50000", "warning"), ("50005", "problem")]
)
def test_under_voltage(tmp_path, flags, level):
    files = {"proc/device-tree/model": "Raspberry Pi 4 Model B", THROTTLED: flags}
    assert by_check(check_pi(machine(tmp_path, files)))["power"].level == level


def test_the_dvb_module_and_a_dongle_that_may_not_be_opened(tmp_path):
    dongle = {"idVendor": "0bda", "idProduct": "2838", "busnum": "1", "devnum": "4"}
    files = {f"sys/bus/usb/devices/1-1/{name}": text for name, text in dongle.items()}
    found = by_check(check_usb(machine(tmp_path, files | {"proc/modules": "dvb_usb_rtl28xxu 1 0"})))
    assert "blacklist" in found["DVB module"].fix
    assert ("001/004" in found["permissions"].text, found["permissions"].level) == (True, "problem")

    found = by_check(check_usb(machine(tmp_path, {"proc/modules": "", "dev/bus/usb/001/004": ""})))
    assert {one.level for one in found.values()} == {"ok"}


def test_a_login_console_is_named(tmp_path):
    files = {
        "dev/ttyS0": "",
        "proc/cmdline": "console=serial0,115200 console=tty1",
        "proc/612/cmdline": "/sbin/agetty\0--keep-baud\0ttyS0\0",
        "proc/612/comm": "agetty\n",
    }
    pi = machine(tmp_path, files)
    (tmp_path / "dev/serial0").symlink_to("ttyS0")
    found = by_check(check_port(pi, "/dev/serial0"))
    assert "raspi-config" in found["serial console"].fix
    assert "agetty (process 612)" in found["port"].text


def test_a_real_holder_of_the_port_is_named():
    with Radio() as radio:
        far_end = os.open(radio.port, os.O_RDONLY | os.O_NOCTTY)
        with subprocess.Popen([sys.executable, "-c", "input()"], stdin=far_end) as holder:
            texts = [one.text for one in check_port(Machine(), radio.port)]
            holder.kill()
        os.close(far_end)
    assert any(f"(process {holder.pid}) holds" in text for text in texts)


def noise_file(folder, sigma, tone=0):
    wave = tone * np.exp(0.5j * np.arange(250_000)).view(float)
    path = folder / "x_433M_250k.cu8"
    np.random.default_rng(0).normal(127.5 + wave, sigma).round().clip(0, 255).astype("u1").tofile(
        path
    )
    return path


@pytest.mark.parametrize(
    ("sigma", "tone", "check", "fix"),
    [
        (0.6, 0, "gain", "--gain 41"),  # With rounding, 0.67 LSB: 11.5 dB under 2.5.
        (20, 0, "gain", "--gain 12"),
        (2.5, 126, "clipping", "--gain 24"),
        (2.5, 50, None, None),
    ],
)
def test_a_gain_is_suggested(tmp_path, sigma, tone, check, fix):
    found = by_check(
        check_reception(str(noise_file(tmp_path, sigma, tone)), ListenOptions(gain_db=29.8))
    )
    assert [name for name, one in found.items() if one.level != "ok"] == ([check] if check else [])
    assert not check or fix in found[check].fix


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [(None, 0, "None of"), ("claimed", 1, "Another process"), ("no_lock", 1, "NO_LOCK")],
)
def test_the_whole_command_on_a_dongle(standin, tmp_path, fault, status, words):
    standin.play(noise_file(tmp_path, 3))
    if fault:
        standin.inject(fault)
    done = run("doctor", "--json", "--duration", 1)
    texts = " ".join(one["text"] for one in json.loads(done.stdout)["findings"])
    assert (done.returncode, words in texts) == (status, True), texts
    assert "does not know the RTL-SDR Blog V4" in texts
    assert ("crystal" in done.stdout) == (status == 0)


@pytest.mark.realtime
def test_the_crystal_is_measured_for_the_agent_whatever_the_plan_says(
    standin, tmp_path, monkeypatch
):
    monkeypatch.setattr(crystal, "REMEMBERED_DOUBT_PPM", 20)
    monkeypatch.setattr(crystal, "host_doubt_ppm", lambda: 25)
    standin.configure(clock_ppm=-90)
    settings = ListenOptions(plan="us915", ppm=10).settings()
    (tmp_path / "file").touch()
    clock, measured, unsaved = crystal.check_crystal(
        "rtlsdr:", settings, [tmp_path, tmp_path / "file"]
    )
    assert ("NTP" in clock.text, "Drop `--ppm 10`" in measured.fix) == (True, True)
    assert "measure it itself" in unsaved.text
    saved = recall(Store(tmp_path), "rtlsdr Stand-in 00000001")
    assert abs(saved.error_ppm + 90) <= saved.doubt_ppm <= 45


def test_what_is_plugged_in_is_listed_and_a_missing_module_is_named(standin, tmp_path):
    address = standin.source("soapy").removeprefix("soapy:")
    assert list(check_soapy(Machine(tmp_path), None)) == []
    ids = {"idVendor": "1df7", "idProduct": "3000"}
    pi = machine(tmp_path, {f"sys/bus/usb/devices/1-1/{name}": text for name, text in ids.items()})
    found = by_check(check_soapy(pi, address))
    assert "soapy:driver=rtlsdr,serial=00000001" in found["receiver"].text
    assert ("SDRplay" in found["SoapySDR"].text, "SoapySDRPlay3" in found["SoapySDR"].fix) == (
        True,
        True,
    )
    assert "0.900001 to 3.2 MS/s" in found["settings"].text
