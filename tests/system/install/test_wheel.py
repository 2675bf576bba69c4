"""Installs by pip."""

import io
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution

import pytest
from packaging.requirements import Requirement

from lullwatch_host.arduino import library_zip
from tests.support.command import advice_in, succeed
from tests.support.debian import call
from tools.version import ROOT, version

pytestmark = pytest.mark.install

PINNED = os.environ | {"PIP_CONSTRAINT": str(ROOT / "constraints.txt")}


def venv(folder, *packages, python=sys.executable, env=PINNED):
    call(python, "-m", "venv", folder)
    call(folder / "bin" / "pip", "install", "--quiet", "--no-compile", *packages, env=env)
    return folder / "bin"


@pytest.fixture
def wheel(wheel_for):
    return wheel_for(platform.machine())


def check_base_install(tools, folder):
    assert call(tools / "lullwatch", "--version").strip() == version()
    assert "CSMA" in call(tools / "lullwatch", "demo", cwd=folder)
    assert not {"tensorflow", "tensorflow_cpu", "scipy", "matplotlib"} & set(installed(tools))


def sums_in(library):
    """Not the manifests', since the checkout's version is that of when it was last installed."""
    members = zipfile.ZipFile(io.BytesIO(library)).infolist()
    return {one.filename: "/library." in one.filename or one.CRC for one in members}


@pytest.mark.xdist_group("native")
def test_a_wheel_runs_the_demo_and_its_install_hint_works(wheel, tmp_path):
    tools = venv(tmp_path / "venv", wheel)
    check_base_install(tools, tmp_path)

    call(tools / "lullwatch", "arduino", cwd=tmp_path)
    there, here = map(sums_in, ((tmp_path / "Lullwatch.zip").read_bytes(), library_zip()))
    assert there == here

    plot = tools / "lullwatch", "eval", "sim:tdma", "--duration=20", "--seeds=1", "--plot=a.png"
    refusal = subprocess.run(plot, capture_output=True, text=True, cwd=tmp_path).stderr
    call(*shlex.split(re.search("`(.*)`", refusal)[1]), "--no-compile", cwd=tmp_path, env=PINNED)
    call(*plot, cwd=tmp_path)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert not {"tensorflow", "tensorflow_cpu"} & set(installed(tools))


@pytest.mark.xdist_group("arm64")
def test_an_sdist_builds_runs_and_keeps_its_version(tmp_path):
    call(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT)
    tools = venv(tmp_path / "venv", *tmp_path.glob("*.tar.gz"))
    check_base_install(tools, tmp_path)


def installed(tools):
    listing = json.loads(call(tools / "pip", "list", "--format", "json"))
    return {package["name"].lower(): package["version"] for package in listing}


def metadata_of(wheel):
    return next(one for one in zipfile.Path(wheel).iterdir() if one.name.endswith(".dist-info"))


def requirements_on(machine, lines):
    pi = {"platform_machine": machine, "python_version": "3.11", "extra": ""}
    wanted = map(Requirement, lines)
    return [f"{r.name}{r.specifier}" for r in wanted if not r.marker or r.marker.evaluate(pi)]


@pytest.mark.xdist_group("native")
def test_the_packages_of_32_bit_pi_os_give_the_same_advice(wheel, iq_file, tmp_path, program):
    wanted = requirements_on("armv7l", PathDistribution(metadata_of(wheel)).requires)
    pins = requirements_on("armv7l", (ROOT / "constraints.txt").read_text().splitlines()[1:])
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    pinned = os.environ | {"PIP_CONSTRAINT": str(tmp_path / "pins.txt")}
    tools = venv(tmp_path / "venv", *wanted, python=program("python3.11"), env=pinned)
    call(tools / "pip", "install", "--quiet", "--no-deps", wheel)
    packages = installed(tools)
    assert (packages["tflite-runtime"], packages["numpy"][:2]) == ("2.14.0", "1.")
    assert not {"pyfftw", "ai-edge-litert", "scipy"} & set(packages)

    for source in ([iq_file], ["sim:crowded", "--duration", 20]):
        there = advice_in(call(tools / "lullwatch", "agent", *source, "--json"))
        here = advice_in(succeed("agent", *source, "--json"))
        same = [a["mode"] == b["mode"] for a, b in zip(here, there, strict=True)]
        assert sum(same) >= 0.95 * len(same) > 250
