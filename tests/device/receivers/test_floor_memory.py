"""The quiet floor from one run to the next."""

import os
from dataclasses import replace

import numpy as np
import pytest

from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.receivers.floor.memory import FloorMemory
from lullwatch_device.sensing.floor import noise_floor
from lullwatch_device.sensing.floor.quiet import QuietFloor
from lullwatch_device.sensing.tuning import split_capture
from lullwatch_device.system import store
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, Samples
from lullwatch_models.occupancy import BUSY, IDLE
from tests.device.sensing.air import CENTER_HZ, Air, Runs, read

pytestmark = pytest.mark.kernel

CAPTURE = Capture(CENTER_HZ, 250_000)


def run(folder, air, receiver="dongle", gain_db=30, **options):
    return air.heard(floors=FloorMemory(folder, lambda: receiver, gain_db), **options)


def noise(change_db=0, seconds=1.5, **options):
    return Air(seconds, noise_lsb=2.5, **options).louder(change_db)


def settle(folder):
    floors = FloorMemory(folder, lambda: "dongle", 30)
    floor = floors.read(floors.store, CAPTURE, 32)
    floors.write(floors.store, CAPTURE, replace(floor, settled=True))


@pytest.fixture
def folder(tmp_path):
    """A state directory that remembers a quiet band."""
    run(tmp_path / "state", noise())
    return tmp_path / "state"


@pytest.mark.parametrize(("slot_ms", "count"), [(1, 8), (0.25, 8), (10, 200)])
@pytest.mark.parametrize("rise_db", [6, 20])
def test_a_jammer_is_known_from_the_start(folder, rise_db, slot_ms, count, caplog):
    air = noise(0, 3.5, seed=1, count=count).louder(rise_db, 0, 3)
    cells, status = run(folder, air, slot_ms=slot_ms)
    end, after = round(3000 / slot_ms), round(3200 / slot_ms)
    assert IDLE not in cells[:end]
    assert set(status[:end]) == {Status.WARMUP, Status.JAMMED}
    assert (status[after:] == Status.OK).all()
    assert (cells[after:] == IDLE).mean() > 0.99
    assert f"the noise is {rise_db - 31} dBFS, and the quiet floor is -31 dBFS" in caplog.text
    assert "run `lullwatch doctor`" in caplog.text


def test_so_is_one_that_fills_most_of_the_capture(folder):
    cells, status = run(folder, noise(0, 3, seed=1).band(-112e3, 112e3, 7))
    assert (status[500:] == Status.JAMMED).all()
    assert (cells[500:] == BUSY).all()


def test_restarts_under_a_jammer_teach_nothing(folder):
    (path,) = folder.iterdir()
    before = path.read_bytes()
    for rise_db in (3, 6, 9):
        _, status = run(folder, noise(rise_db, seed=1))
        assert status[-1] == (Status.OK if rise_db == 3 else Status.JAMMED)
    assert path.read_bytes() == before


@pytest.mark.parametrize("settled", [False, True])
def test_a_lower_floor_is_remembered(folder, settled):
    if settled:
        settle(folder)
    assert run(folder, noise(-6, 2.2))[1][-1] == Status.OK
    assert run(folder, noise(0))[1][-1] == Status.JAMMED


def test_a_run_with_no_antenna_teaches_nothing(folder):
    settle(folder)
    cells, status = run(folder, noise(0, 3).louder(-10, 0, 2.5))
    assert IDLE not in cells[:2500]
    assert (status[200:2500] == Status.NO_ANTENNA).all()
    assert (status[2600:] == Status.OK).all()
    assert (run(folder, noise(1))[1][200:] == Status.OK).all()


def restart(folder, jammer_db, gain_db=30, rate_hz=250_000, shift_hz=0, receiver="dongle"):
    """With the noise that the gain and the rate give, through a filter that droops."""
    change_db = jammer_db + gain_db - 30 + 10 * np.log10(rate_hz / 250_000)
    air = noise(change_db, 1.2, rate_hz=rate_hz, seed=2).filter(lambda at: -5 * at**6)
    capture = Capture(CENTER_HZ + shift_hz, rate_hz)
    floors = FloorMemory(folder, lambda: receiver, gain_db)
    iq = Runs(capture, [Samples(0, air.iq())])
    return read(DetectedSource(iq, split_capture(capture, 8), slot_ms=1, floors=floors))


@pytest.mark.parametrize("settled", [False, True])
@pytest.mark.parametrize(
    "setting",
    [
        {"gain_db": 22},
        {"gain_db": 38},
        {"shift_hz": 150_000},
        {"rate_hz": 1_024_000, "shift_hz": -200_000},
        {"rate_hz": 100_000, "gain_db": 33},
    ],
    ids=str,
)
def test_the_floor_serves_any_gain_and_any_capture_that_overlaps(tmp_path, setting, settled):
    restart(tmp_path, 0)
    if settled:
        settle(tmp_path)
    cells, status = restart(tmp_path, 8, **setting)
    assert IDLE not in cells
    assert status[-1] == Status.JAMMED
    cells, status = restart(tmp_path, 0, **setting)
    assert (status[400:] == Status.OK).all()
    assert (cells[400:] == IDLE).mean(axis=0).min() > 0.99


@pytest.mark.parametrize("setting", [{"receiver": "other"}, {"shift_hz": 300_000}], ids=str)
def test_another_receiver_or_frequency_has_a_floor_of_its_own(folder, setting):
    assert restart(folder, 10, **setting)[1][-1] == Status.OK
    assert restart(folder, 10)[1][-1] == Status.JAMMED


def test_what_was_learnt_at_one_gain_mends_the_floor_of_another(tmp_path):
    restart(tmp_path, 12, gain_db=28)
    (first,) = tmp_path.iterdir()
    os.utime(first, (0, 0))
    restart(tmp_path, 0)
    assert restart(tmp_path, 12, gain_db=28)[1][-1] == Status.JAMMED


def test_the_converters_own_noise_is_no_jammer_at_a_far_lower_gain(folder):
    assert run(folder, Air(0.5, noise_lsb=0.7), gain_db=5)[1][-1] == Status.OK


def test_a_lost_antenna_is_known_with_another_plan(folder):
    settle(folder)
    assert restart(folder, -10, shift_hz=50_000)[1][-1] == Status.NO_ANTENNA


def test_a_start_beside_a_neighbour_that_sags_the_gain_teaches_nothing(folder):
    air = noise(0, 4)
    cells, status = run(folder, air.tone(air.offset_hz(6), 25, 0, 3).louder(-7, 0, 3))
    assert (status[200:] == Status.OK).all()
    assert (cells[200:, :6] == IDLE).mean() > 0.99


def test_a_harmless_rise_is_remembered_and_leaves_no_room_for_a_second(folder, monkeypatch):
    monkeypatch.setattr(noise_floor, "RENEWAL_S", 2.0)
    assert run(folder, noise(7, 5))[1][[500, -1]].tolist() == [Status.JAMMED, Status.OK]
    assert run(folder, noise(7))[1][500] == Status.OK
    assert run(folder, noise(14, 5))[1][-1] == Status.JAMMED


@pytest.mark.parametrize(("gain_db", "change_db", "warns"), [(30, 3, 0), (12, -8, 0), (12, 3, 1)])
def test_a_new_receiver_that_is_loud_for_its_gain_is_named(gain_db, change_db, warns, caplog):
    run(None, noise(change_db), gain_db=gain_db)
    assert caplog.text.count("A signal that fills the capture would read as idle") == warns


def test_a_centred_signal_at_too_low_a_gain_is_no_pass_band():
    air = noise(-20).filter(lambda at: 22.0 * (abs(at) < 0.7))
    assert IDLE not in run(None, air, gain_db=10)[0]


@pytest.mark.parametrize(("change_db", "words"), [(4, "can't be told from it"), (12, "is loud")])
def test_each_start_says_how_to_settle_the_floor_until_it_is(tmp_path, change_db, words, caplog):
    caplog.set_level("INFO")
    for _ in range(2):
        run(tmp_path, noise(change_db))
    settle(tmp_path)
    run(tmp_path, noise(change_db))
    assert caplog.text.count(words) == caplog.text.count("`lullwatch doctor` with the antenna") == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data.replace(b"-31.", b"-51."),
    ],
)
def test_a_damaged_file_is_named_and_replaced(folder, damage, caplog):
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert (run(folder, noise())[1][200:] == Status.OK).all()
    assert f"{path} is damaged" in caplog.text
    assert run(folder, noise(10))[1][-1] == Status.JAMMED


def test_a_folder_that_cannot_be_written_costs_one_warning(tmp_path, caplog):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file" / "state", noise(0, 4))[1][-1] == Status.OK
    assert caplog.text.count("is not saved") == 1


def test_a_floor_that_never_rests_is_written_about_once_an_hour(tmp_path, monkeypatch):
    writes, write = [], store.write_output
    monkeypatch.setattr(store, "write_output", lambda *all: writes.append(write(*all)))
    floors = FloorMemory(tmp_path, lambda: "dongle", 30)
    for second in range(0, 10 * 3600, 10):
        powers = np.full(4, 1 / (1 + second % 70))
        floors.note(CAPTURE, QuietFloor(powers, np.ones(4)), second)
        store.card.finish(None)
    floors.close()
    assert 10 <= len(writes) <= 24
    np.testing.assert_allclose(
        floors.read(store.Store(tmp_path), CAPTURE, 4).current, powers, rtol=0.26
    )
