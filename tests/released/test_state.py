"""A state directory from commit 101ad5e opens whole, and one from the future comes to no harm."""

import json
import re
import shutil

import numpy as np
import pytest

from lullwatch_device.receivers.crystal import recall
from lullwatch_device.system.store import Store
from lullwatch_device.values.stream import Crystal
from lullwatch_models.bundle.archive import read_bundle
from tests.released.cases import FILES
from tests.support.command import start


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FILES / "state", tmp_path / "state")


def replay(folder, *options):
    """The header of the advice, and the log."""
    source = f"sim:{FILES / 'scenario.toml'}"
    agent = start("agent", source, "--lead-slots", 20, "--state-dir", folder, "--json", *options)
    out, err = agent.communicate(timeout=60)
    assert agent.returncode == 0, err
    return json.loads(out.splitlines()[0]), err


def test_the_flashed_bundle_runs(folder):
    first, _ = replay(folder, "--duration", 1)
    assert first["model"] == read_bundle(FILES / "site.lull").id


def test_the_crystal_is_known(folder):
    assert recall(Store(folder), "rtlsdr Stand-in 00000001") == Crystal(38.7, 5)


def test_the_sender_is_carried_through_a_run_too_short_to_learn_it(folder):
    (folder / "state.json").unlink()  # Its bundle has no use for senders.
    before = json.loads((folder / "senders.json").read_text())
    replay(folder, "--duration", 1)
    after = json.loads((folder / "senders.json").read_text())
    (sender,) = after["channels"]["433150000"]
    assert sender["period_s"] == pytest.approx(2.35, abs=1e-3)
    assert after["saved_s"] != before["saved_s"]


@pytest.mark.realtime
def test_the_quiet_floor_shows_up_a_jammer_that_is_on_from_the_start(folder, standin, tmp_path):
    (folder / "state.json").unlink()
    noise = np.random.default_rng(0).standard_normal(2 * 1_000_003, np.float32)
    (128 + 25 * noise).clip(0, 255).astype(np.uint8).tofile(tmp_path / "loud.cu8")
    standin.play(tmp_path / "loud.cu8")
    options = "--plan", FILES / "dongle.toml", "--state-dir", folder, "--duration", 1.5, "--json"
    out, _ = start("agent", "rtlsdr:", *options).communicate(timeout=60)
    _, *lines = map(json.loads, out.splitlines())
    assert ({line["mode"] for line in lines}, lines[-1]["status"]) == ({"WAIT"}, "JAMMED")


def test_an_agent_names_the_files_of_a_newer_one_and_leaves_them_as_they_are(folder):
    for name in ("state.json", "senders.json"):
        path = folder / name
        path.write_text(re.sub(r'version":1,.*', 'version":99,"all":"new"}', path.read_text()))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    _, log = replay(folder, "--duration", 60)
    assert "state.json was written by a newer lullwatch" in log
    assert "senders.json was written by a newer lullwatch" in log
    assert {path: path.read_bytes() for path in before} == before
