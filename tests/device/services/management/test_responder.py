"""The responder, with requests made and answers read by smpclient's message classes."""

import hashlib
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from smpclient.requests.image_management import (
    ImageErase,
    ImageStatesRead,
    ImageStatesWrite,
    ImageUploadWrite,
)
from smpclient.requests.os_management import EchoWrite, MCUMgrParametersRead, ResetWrite

from lullwatch_device.services.management.bundle_slots import StoredBundles
from lullwatch_device.services.management.bundles import BundleActions, Bundles
from lullwatch_device.services.management.responder import HEADER, Responder
from lullwatch_device.services.management.vetting import vet
from lullwatch_models.bundle.archive import BundleError, sha256, unpack
from lullwatch_models.errors import RunError
from lullwatch_models.horizon import Horizon
from tests.support.bands import band
from tests.support.bundles import BAD, GOOD, with_seed

NEW = with_seed(1)
OLD_ID, NEW_ID = GOOD.id, sha256(NEW)


class Rig:
    def __init__(self, vet=lambda bundle: None, save=None):
        self.now_s, self.ran, self.saved = 0.0, [], []
        hooks = BundleActions(
            vet,
            run=lambda bundle: self.ran.append(bundle.id),
            save=save or (lambda active, previous: self.saved.append((active.id, previous.id))),
            now_s=lambda: self.now_s,
        )
        self.bundles = Bundles(StoredBundles(GOOD), hooks)
        self.responder = Responder(self.bundles, dict, bytes, list)

    def ask(self, request):
        answer = self.responder.answer(request.BYTES)
        with suppress(ValidationError):
            return request._Response.loads(answer)
        return request._ErrorV1.loads(answer)

    def upload(self, data, stop_at=None, sha=None):
        sha = sha or hashlib.sha256(data).digest()
        answer = self.ask(ImageUploadWrite(off=0, data=data[:700], len=len(data), sha=sha))
        while (offset := getattr(answer, "off", None)) and offset < (stop_at or len(data)):
            answer = self.ask(ImageUploadWrite(off=offset, data=data[offset : offset + 700]))
        return answer

    def set(self, bundle_id, confirm=False):
        return self.ask(
            ImageStatesWrite(hash=bundle_id and bytes.fromhex(bundle_id), confirm=confirm)
        )

    def images(self):
        return [(i.hash.hex(), i.active, i.confirmed) for i in self.ask(ImageStatesRead()).images]


def test_echo_parameters_and_an_unknown_command():
    rig = Rig()
    assert rig.ask(EchoWrite(d="héllo")).r == "héllo"
    assert rig.ask(MCUMgrParametersRead()).buf_size == 1024
    assert rig.ask(ImageErase()).rc.name == "ENOTSUP"


def test_upload_test_confirm_and_roll_back():
    rig = Rig()
    assert rig.upload(NEW).match
    assert (rig.images(), rig.ran) == ([(OLD_ID, True, True), (NEW_ID, False, False)], [])
    for _ in range(2):
        rig.set(NEW_ID)
    assert (rig.images(), rig.saved) == ([(NEW_ID, True, False), (OLD_ID, False, True)], [])
    for _ in range(2):
        rig.set(None, confirm=True)
    assert rig.images() == [(NEW_ID, True, True), (OLD_ID, False, False)]
    rig.set(OLD_ID, confirm=True)
    assert (rig.ran, rig.saved) == ([NEW_ID, OLD_ID], [(NEW_ID, OLD_ID), (OLD_ID, NEW_ID)])


def test_a_trial_lapses_after_a_minute():
    rig = Rig()
    rig.upload(NEW)
    rig.set(NEW_ID)
    for rig.now_s, running in ((59, NEW_ID), (61, OLD_ID)):
        rig.bundles.revert_if_due()
        assert rig.bundles.running.id == running
    assert rig.saved == []


def test_a_trial_survives_the_reset_that_mcumgr_tools_send_and_not_a_second():
    rig = Rig()
    rig.upload(NEW)
    rig.set(NEW_ID)
    for running in (NEW_ID, OLD_ID):
        rig.ask(ResetWrite())
        assert rig.bundles.running.id == running


def test_a_bundle_that_cannot_be_stored_is_not_confirmed():
    def full(*_):
        raise RunError("The disk is full.", "Free some.")

    rig = Rig(save=full)
    rig.upload(NEW)
    assert "disk is full" in rig.set(NEW_ID, confirm=True).rsn
    assert rig.bundles.confirmed.id == OLD_ID


def test_an_upload_resumes_and_shrugs_off_repeats():
    rig = Rig()
    rig.upload(NEW, stop_at=5000)
    assert rig.upload(NEW, stop_at=1).off == 5600
    assert rig.ask(ImageUploadWrite(off=4900, data=NEW[4900:5600])).off == 5600
    assert rig.upload(NEW).off == len(NEW)
    assert rig.upload(with_seed(2), stop_at=1).off == 700


def test_an_upload_with_the_wrong_hash_is_refused():
    rig = Rig()
    assert "damaged on the way" in rig.upload(NEW, sha=bytes(32)).rsn
    assert "Upload it first" in rig.set(NEW_ID).rsn


@pytest.mark.parametrize("case", BAD)
def test_a_bad_bundle_is_refused_with_the_reason_and_the_old_one_runs_on(case):
    rig = Rig(vet=lambda bundle: vet(bundle, band(2), Horizon(10, 20)))
    make, words = BAD[case]
    assert ("is empty" if case == "empty" else words) in rig.upload(make()).rsn
    assert (rig.images(), rig.ran) == ([(OLD_ID, True, True)], [])


def test_a_bundle_that_crashes_the_runtime_is_only_refused(monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(BundleError, match="crashed its test"):
        vet(unpack(NEW, "b"), band(2), Horizon(10, 20))


def test_our_own_answer_is_not_answered():
    rig = Rig()
    assert rig.responder.answer(rig.responder.answer(EchoWrite(d="x").BYTES)) is None


@given(
    st.builds(
        SimpleNamespace, op=st.sampled_from([0, 2, 8, 10]), group=st.sampled_from([0, 1, 64])
    ),
    st.integers(0, 6),
    st.binary(max_size=60)
    | st.sampled_from([b"\x9f" * 2000, b"\xa1\x63off\x3b" + b"\xff" * 8, b"\x5b" + b"\x7f" * 8]),
)
def test_any_request_gets_a_well_formed_answer(head, command, payload):
    rig = Rig()
    answer = rig.responder.answer(
        HEADER.pack(head.op, 0, len(payload), head.group, 9, command) + payload
    )
    assert HEADER.unpack_from(answer) == (head.op + 1, 0, len(answer) - 8, head.group, 9, command)
    assert rig.bundles.running is GOOD
