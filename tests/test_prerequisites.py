"""What a build says before it starts, and that every dependency is pinned."""

import platform
import sys
import sysconfig
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tools.prerequisites import check_compiler, check_runtime
from tools.version import ROOT


def test_a_missing_compiler_gets_the_command_that_installs_it(monkeypatch):
    monkeypatch.setenv("CC", "no-cc")
    with pytest.raises(SystemExit, match="apt install build-essential"):
        check_compiler()


@pytest.mark.parametrize(
    ("machine", "python", "refusal"),
    [
        ("armv7l", (3, 13), "TFLite runtime.*64-bit"),
        ("aarch64", (3, 13), "TFLite runtime.*64-bit"),
        ("armv6l", (3, 11), "TFLite runtime"),
        ("aarch64", (3, 11), "arm_64bit=0"),
        ("armv7l", (3, 11), None),
    ],
)
def test_a_32_bit_pi_with_no_runtime_is_refused(machine, python, refusal):
    with pytest.MonkeyPatch.context() as pi:
        pi.setattr(sysconfig, "get_config_var", {"MULTIARCH": "arm-linux-gnueabihf"}.get)
        pi.setattr(platform, "machine", lambda: machine)
        pi.setattr(sys, "version_info", python)
        if refusal:
            with pytest.raises(SystemExit, match=refusal):
                check_runtime()
        else:
            assert check_runtime() is None


def test_every_dependency_has_a_pin_that_fits_it():
    """If this fails, run `make pins`."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project = settings["project"]
    extras = (one for extra in project["optional-dependencies"].values() for one in extra)
    wanted = [*settings["build-system"]["requires"], *project["dependencies"], *extras]
    pins = list(map(Requirement, (ROOT / "constraints.txt").read_text().splitlines()[1:]))
    assert all(pin.url is None and str(pin.specifier).startswith("==") for pin in pins)

    def is_pinned(one):
        fitting = (pin for pin in pins if str(pin.specifier)[2:] in one.specifier)
        return canonicalize_name(one.name) in {pin.name for pin in fitting}

    assert [one for one in wanted if not is_pinned(Requirement(one))] == []
