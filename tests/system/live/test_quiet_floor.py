"""The quiet floor of a dongle, from `doctor` to the agent, through the real driver."""

import time
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest

from lullwatch_device.values.status import Status
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.doctor import reception
from lullwatch_models.occupancy import IDLE
from tests.device.sensing.air import statuses
from tests.support.live import Field, advising

pytestmark = pytest.mark.realtime

CENTERS_HZ = (903_000_000, 908_000_000)


def write_noise(path, noise_lsb):
    """Of an odd length, so that no block repeats."""
    noise = np.random.default_rng(0).standard_normal(2 * 1_000_003, np.float32)
    (128 + noise_lsb * noise).clip(0, 255).astype(np.uint8).tofile(path)
    return path


def write_plan(folder, centers_hz):
    hz = [center + offset for center in centers_hz for offset in (-75_000, 75_000)]
    path = folder / "plan.toml"
    path.write_text(f"sample_rate_hz = 250_000\n[channels]\nhz = {hz}\nwidth_hz = 25_000\n")
    return str(path)


def doctor(plan, duration_s=0.5):
    options = ListenOptions(plan=plan, duration_s=duration_s)
    findings = reception.check_reception("rtlsdr:", options)
    return [one for one in findings if one.check == "quiet floor"]


@contextmanager
def hearing(plan, state_dir=None):
    """Gives a function that listens for a status, and returns the cells until then."""
    with listen("rtlsdr:", ListenOptions(plan=plan), state_dir=state_dir) as listening:
        blocks = listening.blocks(None)

        def until(status, times=1):
            deadline_s, cells = time.monotonic() + 20, []
            while times:
                assert time.monotonic() < deadline_s
                block = next(blocks)
                cells.append(block.cells)
                known = block.floor_dbfs is not None and not np.isnan(block.floor_dbfs).any()
                times -= known and status in statuses(block)
            return np.concatenate(cells)

        yield until


def test_doctor_takes_the_floor_for_the_user_and_the_service(standin, tmp_path, monkeypatch):
    service = tmp_path / "service"
    service.mkdir()
    monkeypatch.setattr(reception, "SERVICE_STATE_DIR", service)
    plan = write_plan(tmp_path, CENTERS_HZ[:1])
    quiet, loud = write_noise(tmp_path / "quiet", 2.5), write_noise(tmp_path / "loud", 8)

    standin.play(quiet)
    (finding,) = doctor(plan)
    assert (finding.level, finding.text[:8]) == ("ok", "-31 dBFS")
    standin.play(loud)
    with advising("rtlsdr:", "--plan", plan, "--state-dir", service) as radio:
        lines = list(islice(radio.lines(), 40))
    assert {line[Field.MODE] for line in lines} == {"WAIT"}
    assert lines[-1][Field.STATUS] == "JAMMED"

    (finding,) = doctor(plan)
    assert finding.level == "warning"
    assert "It was 10 dB lower" in finding.text
    with hearing(plan, service) as until:
        assert IDLE in until(Status.OK, 5)
    standin.play(quiet)
    with hearing(plan) as until:
        assert IDLE not in until(Status.NO_ANTENNA, 5)


def test_each_segment_of_a_scan_has_a_floor_of_its_own(standin, tmp_path):
    plan = write_plan(tmp_path, CENTERS_HZ)
    standin.configure(iq_dir=tmp_path)
    write_noise(tmp_path / f"{CENTERS_HZ[0]}.cu8", 2.5)
    write_noise(tmp_path / f"{CENTERS_HZ[1]}.cu8", 8)
    assert [one.level for one in doctor(plan, 1.5)] == ["ok"]

    write_noise(tmp_path / f"{CENTERS_HZ[0]}.cu8", 8)
    with hearing(plan) as until:
        cells = until(Status.JAMMED, 10)
    assert (cells == IDLE).any(axis=0).tolist() == [False, False, True, True]
