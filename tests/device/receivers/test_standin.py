"""The stand-in must be what programs take the real library for."""

import subprocess
from pathlib import Path

import numpy as np
import pytest


def exported(nm, library):
    table = subprocess.run([nm, "-D", "--defined-only", library], capture_output=True, text=True)
    return {name for _, kind, name in map(str.split, table.stdout.splitlines()) if kind == "T"}


def test_it_exports_the_same_functions_as_the_system_library(program, standin_library):
    links = subprocess.check_output([program("ldd"), program("rtl_tcp")], text=True)
    [system] = [line.split()[2] for line in links.splitlines() if "librtlsdr" in line]
    assert Path(system).parent != standin_library
    ours = exported(program("nm"), standin_library / "librtlsdr.so.0")
    assert ours == exported(program("nm"), system)
    assert "rtlsdr_set_dithering" not in ours


def test_unpaced_it_loops_the_file_from_its_start(program, standin, tmp_path):
    loop = bytes(range(250))
    (tmp_path / "in.cu8").write_bytes(loop)
    standin.play(tmp_path / "in.cu8", paced=0)
    command = [program("rtl_sdr"), "-f", "433.92M", "-s", "250000", "-n", "2500000", "-"]
    # Paced, it would take ten seconds.
    heard = np.frombuffer(subprocess.run(command, capture_output=True, timeout=5).stdout, np.uint8)
    rounds = heard.reshape(20_000, -1)
    assert rounds[0].tobytes() == loop
    assert (rounds >> 1 == rounds[0] >> 1).all()
    assert (rounds[1] != rounds[0]).any()


@pytest.mark.realtime
def test_rtl_power_sweeps_over_it(program, standin):
    command = [program("rtl_power"), "-f", "430M:434M:100k", "-i", "1", "-1", "-"]
    rows = subprocess.run(command, capture_output=True, text=True, timeout=20).stdout.splitlines()
    assert [int(row.split(",")[2]) for row in rows] == [430_000_000, 432_000_000]
    assert {431_000_000, 433_000_000} <= set(standin.calls("set_center_freq"))
