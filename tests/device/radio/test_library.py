"""The ZIP, and what builds from it."""

import json
import os
import subprocess
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from lullwatch_host.cli.main import run

RADIO = Path(__file__).parents[3] / "device" / "radio"
RADIOLIB = os.environ.get("LULLWATCH_RADIOLIB")
"""Such as ~/Arduino/libraries/RadioLib."""


def test_the_command_writes_every_file_under_one_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(["arduino"]) == 0
    assert f"file://{tmp_path}/Lullwatch.zip" in capsys.readouterr().out
    files = [path for path in RADIO.rglob("[!.]*") if path.is_file() and not path.is_symlink()]
    with zipfile.ZipFile("Lullwatch.zip") as archive:
        written = {name: archive.read(name) for name in archive.namelist()}
    expected = {f"Lullwatch/{path.relative_to(RADIO)}": path.read_bytes() for path in files}
    assert written.keys() == expected.keys()
    changed = {name for name, content in expected.items() if written[name] != content}
    assert changed <= {"Lullwatch/library.json", "Lullwatch/library.properties"}  # The version.


def test_it_replaces_a_file_only_when_told_to(tmp_path):
    (old := tmp_path / "old.zip").write_text("mine")
    assert run(["arduino", "-o", str(old)]) == 2
    assert old.read_text() == "mine"
    assert run(["arduino", "-o", str(old), "--force"]) == 0
    assert zipfile.is_zipfile(old)


def test_it_refuses_a_name_that_the_ide_would_not_offer(tmp_path, capsys):
    assert run(["arduino", "-o", str(tmp_path / "library")]) == 2
    assert ".zip" in capsys.readouterr().err


def test_both_manifests_have_the_packages_version_and_name_real_headers(library):
    arduino = dict(
        line.split("=", 1) for line in (library / "library.properties").read_text().splitlines()
    )
    platformio = json.loads((library / "library.json").read_text())
    assert (
        arduino["version"] == platformio["version"] == version("lullwatch").replace(".dev", "-dev.")
    )
    assert arduino["name"] == platformio["name"] == library.name
    assert all(
        (library / "src" / name).is_file() for name in [arduino["includes"], *platformio["headers"]]
    )


@pytest.mark.parametrize("name", ["Sender", "Receiver"])
def test_the_radiolib_examples_build_for_a_mega(build_example, name):
    assert b"$PLWA," in build_example(name, "mega:cpu=atmega2560").read_bytes()


@pytest.mark.parametrize("name", ["SleepingNode", "BookingBase"])
def test_the_booking_examples_build_and_only_the_base_talks_to_an_agent(build_example, name):
    real = [Path(RADIOLIB).resolve().parent] if RADIOLIB else []
    firmware = build_example(name, "mega:cpu=atmega2560", *real).read_bytes()
    assert (b"$PLWK," in firmware) == (name == "BookingBase")


@pytest.mark.skipif(not RADIOLIB, reason="LULLWATCH_RADIOLIB names no copy of RadioLib")
@pytest.mark.parametrize("name", ["Sender", "Receiver"])
def test_they_build_against_the_real_radiolib(build_example, name):
    firmware = build_example(name, "mega:cpu=atmega2560", Path(RADIOLIB).resolve().parent)
    assert b"$PLWA," in firmware.read_bytes()


@pytest.mark.skipif(not RADIOLIB, reason="LULLWATCH_RADIOLIB names no copy of RadioLib")
def test_every_chip_compiles_against_the_real_radiolib(library, program):
    chips = "SX1262", "SX1268", "LLCC68", "SX1272", "SX1276", "SX1278", "CC1101"
    source = "#include <LullwatchRadioLib.h>\n" + "".join(
        f"template class lullwatch::RadioLibRadio<{chip}>;\n" for chip in chips
    )
    folders = library / "src", Path(RADIOLIB, "src"), Path(__file__).parent / "mocks/board"
    command = [program("c++"), "-fsyntax-only", "-xc++", *(f"-I{one}" for one in folders), "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_a_radiolib_before_7_1_1_is_refused_by_name(library, program, tmp_path):
    mocks = Path(__file__).parent / "mocks"
    old = (mocks / "RadioLib/RadioLib.h").read_text().replace("MINOR 7", "MINOR 1")
    (tmp_path / "RadioLib.h").write_text(old.replace("PATCH 1", "PATCH 0"))
    command = [program("c++"), "-E", f"-I{tmp_path}", f"-I{mocks / 'board'}", "-xc++"]
    done = subprocess.run([*command, library / "src/LullwatchRadioLib.h"], capture_output=True)
    assert done.returncode
    assert b"7.1.1 or later" in done.stderr


def test_the_core_builds_for_a_cortex_m0_and_needs_no_heap_or_floats(library, program, tmp_path):
    flags = [
        "-mcpu=cortex-m0",
        "-mthumb",
        "-Os",
        "-std=c99",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Wconversion",
        "-Werror",
    ]
    core = tmp_path / "core.o"
    sources = library.glob("src/*.c")
    subprocess.run(
        [program("arm-none-eabi-gcc"), *flags, "-nostdlib", "-r", *sources, "-o", core], check=True
    )
    listing = [program("arm-none-eabi-nm"), "--undefined-only", "--format=just-symbols", core]
    needed = subprocess.check_output(listing, text=True).split()
    allowed = "mem", "str", "__aeabi_idiv", "__aeabi_uidiv", "__aeabi_lmul", "__gnu_thumb1_case"
    assert needed
    assert [name for name in needed if not name.startswith(allowed)] == []
