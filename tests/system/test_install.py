"""Fresh installs, outside the checkout. `make test-install` runs these slow tests."""

import json
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support import arm
from tests.support.command import advice_in, succeed

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parents[2]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def venv(folder, *packages, python=sys.executable):
    call(python, "-m", "venv", folder)
    call(folder / "bin" / "pip", "install", "--quiet", "--no-compile", *packages)
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_from_a_base_install(origin, wheel, tmp_path, program):
    if origin == "git":
        program("git")
    tools = venv(tmp_path / "venv", wheel if origin == "wheel" else f"git+{CHECKOUT.as_uri()}")
    assert "always TR" in call(tools / "lullwatch", "demo", cwd=tmp_path)
    assert not {"tensorflow", "tensorflow_cpu", "scipy"} & set(installed(tools))


def installed(tools):
    listing = json.loads(call(tools / "pip", "list", "--format", "json"))
    return {package["name"].lower(): package["version"] for package in listing}


def requirements_on(machine, wheel):
    info = next(one for one in zipfile.Path(wheel).iterdir() if one.name.endswith(".dist-info"))
    pi = {"platform_machine": machine, "python_version": "3.11", "extra": ""}
    wanted = map(Requirement, PathDistribution(info).requires)
    return [f"{r.name}{r.specifier}" for r in wanted if not r.marker or r.marker.evaluate(pi)]


def test_the_packages_of_32_bit_pi_os_give_the_same_advice(wheel, iq_file, tmp_path, program):
    tools = venv(tmp_path / "venv", *requirements_on("armv7l", wheel), python=program("python3.11"))
    call(tools / "pip", "install", "--quiet", "--no-deps", wheel)
    packages = installed(tools)
    assert (packages["tflite-runtime"], packages["numpy"][:2]) == ("2.14.0", "1.")
    assert not {"pyfftw", "ai-edge-litert", "scipy"} & set(packages)

    for source in ([iq_file], ["sim:crowded", "--duration", 20]):
        there = advice_in(call(tools / "lullwatch", "agent", *source, "--json"))
        here = advice_in(succeed("agent", *source, "--json"))
        same = [a["mode"] == b["mode"] for a, b in zip(here, there, strict=True)]
        assert sum(same) >= 0.95 * len(same) > 250


def test_an_emulated_64_bit_pi_gives_the_same_advice(wheel, tmp_path, program):
    qemu, _ = program("qemu-aarch64-static"), program("apt-get")
    root, packages = arm.unpack_python(tmp_path), arm.install(wheel, tmp_path)
    python = [qemu, "-cpu", "cortex-a53", "-L", root, root / "usr/bin/python3.11"]
    on_arm = {
        "env": {"PYTHONHOME": str(root / "usr"), "PYTHONPATH": str(packages)},
        "cwd": tmp_path,
    }
    assert (
        call(*python, "-c", "import platform; print(platform.machine())", **on_arm) == "aarch64\n"
    )

    recording = tmp_path / "band.sigmf-meta"
    succeed("record", "sim:crowded", "--iq", "--rate", "300k", "--duration", 10, "-o", recording)
    center_hz = json.loads(recording.read_text())["captures"][0]["core:frequency"]
    iq = recording.with_suffix(".sigmf-data").rename(tmp_path / "band_300k.cu8")
    arguments = "agent", iq, "--center", int(center_hz), "--hold-ms", 0, "--json"
    there = advice_in(call(*python, "-m", "lullwatch_host", *arguments, **on_arm))
    here = advice_in(succeed(*arguments))
    keys = "slot", "channel", "mode", "status"
    same = [all(a[key] == b[key] for key in keys) for a, b in zip(here, there, strict=True)]
    print(f"The same advice in {sum(same)} of {len(same)} frames.")
    assert len({(one["channel"], one["mode"]) for one in here}) > 6
    assert sum(same) >= 0.99 * len(same) > 980
