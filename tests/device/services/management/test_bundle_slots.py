import itertools
import os
import shutil
from pathlib import Path

import pytest

from lullwatch_device.services.management.bundle_slots import BundleSlots
from lullwatch_device.system.store import Store
from lullwatch_models.bundle.archive import BundleError, unpack
from lullwatch_models.errors import RunError
from tests.support.bundles import GOOD, flipped, with_seed

A, B, C = (unpack(with_seed(seed), f"bundle {seed}") for seed in (1, 2, 3))


def slots(folder, *given, **named):
    return BundleSlots(Store(folder), *given, **named)


def load(folder, base=GOOD, chosen=False, vet=lambda bundle: None):
    stored = slots(folder, base, chosen).load(vet)
    return stored.active.id, stored.previous and stored.previous.id, stored.trouble


@pytest.fixture
def folder(tmp_path):
    """A was flashed, and then B."""
    slots(tmp_path, GOOD).save(A, GOOD)
    slots(tmp_path, GOOD).save(B, A)
    return tmp_path


def damage(path):
    path.write_bytes(flipped(path.read_bytes(), 0))


def test_an_empty_store_runs_the_base_bundle_and_is_not_written(tmp_path):
    assert load(tmp_path) == (GOOD.id, None, None)
    assert not list(tmp_path.iterdir())


def test_each_save_keeps_the_bundle_before_it(folder):
    assert load(folder) == (B.id, A.id, None)
    for active, previous in ((C, B), (B, C), (GOOD, B), (A, GOOD)):
        slots(folder, GOOD).save(active, previous)
        assert load(folder) == (active.id, previous.id, None)


def test_damage_falls_back_to_the_other_slot_and_then_to_the_base(folder, caplog):
    damage(folder / "slot-b.lull")
    active, _, trouble = load(folder)
    assert active == A.id
    assert "slot-b.lull is damaged" in trouble
    assert "other slot" in caplog.text

    damage(folder / "slot-a.lull")
    active, _, trouble = load(folder)
    assert (active, "base bundle" in trouble) == (GOOD.id, True)


def test_a_damaged_spare_slot_changes_nothing_that_runs(folder):
    damage(folder / "slot-a.lull")
    assert load(folder) == (B.id, GOOD.id, None)


@pytest.mark.parametrize("content", [b"", b"\xff" * 100, b'{"active": 3}'])
def test_with_a_damaged_note_the_newest_bundle_runs(folder, content):
    (folder / "state.json").write_bytes(content)
    os.utime(folder / "slot-a.lull", (0, 0))
    active, _, trouble = load(folder)
    assert (active, "state.json is damaged" in trouble) == (B.id, True)


def test_a_bundle_that_no_longer_passes_is_passed_over(folder):
    def vet(bundle):
        if bundle.id == B.id:
            raise BundleError("b", "is for slots of 15 ms")

    active, _, trouble = load(folder, vet=vet)
    assert (active, "15 ms" in trouble) == (A.id, True)


def test_of_a_flash_and_a_chosen_bundle_the_later_wins(folder):
    assert load(folder, base=C, chosen=True) == (C.id, B.id, None)
    slots(folder, C, base_is_chosen=True).save(B, C)
    assert load(folder, base=C, chosen=True) == (B.id, C.id, None)


def test_a_new_shipped_bundle_replaces_the_old_one_but_not_a_flashed_one(folder):
    assert load(folder, base=C) == (B.id, A.id, None)
    slots(folder, GOOD).save(GOOD, B)
    assert load(folder, base=C) == (C.id, B.id, None)


def test_a_store_from_a_newer_version_is_left_alone(folder):
    state = folder / "state.json"
    state.write_text(state.read_text().replace('"format_version":1', '"format_version":2'))
    before = {path: path.read_bytes() for path in folder.iterdir()}
    active, previous, trouble = load(folder)
    assert (active, previous, "newer lullwatch" in trouble) == (GOOD.id, None, True)
    with pytest.raises(RunError, match="newer lullwatch"):
        slots(folder, GOOD).save(C, GOOD)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


class PowerCut(BaseException):
    pass


def test_a_cut_at_every_step_of_a_save_leaves_the_old_bundle_or_the_new(folder, tmp_path_factory):
    outcomes = []
    for cut_at in itertools.count():
        copy = shutil.copytree(folder, tmp_path_factory.mktemp("cut"), dirs_exist_ok=True)
        steps = itertools.count()

        def cutting(real, steps=steps, cut_at=cut_at, copy=copy):
            def step(*arguments):
                if next(steps) == cut_at:
                    for draft in copy.glob(".*.draft"):
                        draft.write_bytes(b"half")  # What was not synced may be lost.
                    raise PowerCut
                return real(*arguments)

            return step

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", cutting(os.fsync))
            patch.setattr(Path, "replace", cutting(Path.replace))
            try:
                slots(copy, GOOD).save(C, B)
                break
            except PowerCut:
                outcomes.append(load(copy)[::2])
    assert outcomes == [(B.id, None)] * 5 + [(C.id, None)]


def test_another_program_s_state_file_is_kept(tmp_path):
    (tmp_path / "state.json").write_text('{"precious": true}')
    slots(tmp_path, GOOD).save(B, GOOD)
    assert load(tmp_path)[0] == B.id
    assert [path.read_text() for path in tmp_path.glob("state.json.*")] == ['{"precious": true}']
