"""Answers SMP (mcumgr) requests: a message in, a message out, and no I/O."""

import hashlib
import struct
from collections.abc import Callable
from enum import IntEnum
from typing import Annotated, Any, Final, TypeAlias

import cbor2
import msgspec

from lullwatch_device.services.management.bundles import Bundles
from lullwatch_device.wire.smp_packets import MAX_MESSAGE_BYTES
from lullwatch_models.bundle.archive import MAX_BUNDLE_BYTES, Bundle
from lullwatch_models.errors import InputError, LullwatchError

HEADER: Final = struct.Struct(">BBHHBB")
"""Version and operation, flags, the payload's length, group, sequence number, command."""
READ, WRITE = 0, 2
OS_GROUP, IMAGE_GROUP, LULLWATCH_GROUP = 0, 1, 64
STATUS_COMMAND, HISTORY_COMMAND, SAVE_COMMAND = 0, 1, 2
SPARE_FIELDS = ("history_trouble", "trouble", "link")
"""Of a status that would not fit in a message, these are left out in turn."""

BUFFER_BYTES: Final = 1024
MAX_CHUNK_BYTES: Final = 1984

Reply: TypeAlias = dict[str, Any]
Count = Annotated[int, msgspec.Meta(ge=0)]


class Code(IntEnum):
    UNKNOWN = 1
    INVALID = 3
    NOT_SUPPORTED = 8


class _Empty(msgspec.Struct):
    pass


class _Echo(msgspec.Struct):
    d: Annotated[str, msgspec.Meta(max_length=MAX_MESSAGE_BYTES)]


class _Upload(msgspec.Struct):
    off: Count
    data: bytes
    size: Count | None = msgspec.field(default=None, name="len")
    sha: bytes | None = None


class _SetState(msgspec.Struct):
    hash: bytes | None = None
    confirm: bool = False


class _Pull(msgspec.Struct):
    token: Count
    off: Count
    size: Annotated[int, msgspec.Meta(ge=1, le=MAX_CHUNK_BYTES)] = 512


class Responder:
    """Every request may be repeated, as a client will when an answer is lost."""

    def __init__(
        self,
        bundles: Bundles,
        status: Callable[[], msgspec.Struct],
        history: Callable[[], bytes],
        save_history: Callable[[], None],
    ) -> None:
        self._status, self._save_history = status, save_history
        self._bundles = bundles
        self._history = history
        self._upload = bytearray()
        self._upload_size = 0
        self._upload_sha: bytes | None = None
        self._refusal: LullwatchError | None = None
        self._pull: tuple[int, bytes] | None = None
        self._handlers: dict[tuple[int, int, int], tuple[type, Callable[[Any], Reply]]] = {
            (OS_GROUP, 0, READ): (_Echo, lambda echo: {"r": echo.d}),
            (OS_GROUP, 0, WRITE): (_Echo, lambda echo: {"r": echo.d}),
            (OS_GROUP, 5, WRITE): (_Empty, self._reset),
            (OS_GROUP, 6, READ): (_Empty, lambda _: {"buf_size": BUFFER_BYTES, "buf_count": 1}),
            (IMAGE_GROUP, 0, READ): (_Empty, self._list),
            (IMAGE_GROUP, 0, WRITE): (_SetState, self._set_state),
            (IMAGE_GROUP, 1, WRITE): (_Upload, self._take_chunk),
            (LULLWATCH_GROUP, STATUS_COMMAND, READ): (_Empty, self._give_status),
            (LULLWATCH_GROUP, SAVE_COMMAND, WRITE): (_Empty, self._save),
            (LULLWATCH_GROUP, HISTORY_COMMAND, READ): (_Pull, self._give_chunk),
        }

    def answer(self, message: bytes) -> bytes | None:
        """None for what is no request, such as our own answer on a line that echoes."""
        if len(message) < HEADER.size:
            return None
        first, _, _, group, sequence, command = HEADER.unpack_from(message)
        if first & 7 not in (READ, WRITE):
            return None
        payload = cbor2.dumps(self._reply((group, command, first & 7), message[HEADER.size :]))
        return HEADER.pack(first + 1, 0, len(payload), group, sequence, command) + payload

    def _reply(self, key: tuple[int, int, int], payload: bytes) -> Reply:
        if key not in self._handlers:
            return {"rc": int(Code.NOT_SUPPORTED)}
        kind, handler = self._handlers[key]
        try:
            request: object = msgspec.convert(cbor2.loads(payload) if payload else {}, kind)
        except Exception:  # cbor2 lets the errors of its many tag decoders through.
            return {"rc": int(Code.INVALID), "rsn": "The request is malformed."}
        try:
            return handler(request)
        except LullwatchError as error:
            code = Code.INVALID if isinstance(error, InputError) else Code.UNKNOWN
            return {"rc": int(code), "rsn": f"{error.problem[:500]}\n{error.fix}"}

    def _give_status(self, _: _Empty) -> Reply:
        reply = {"status": msgspec.to_builtins(self._status())}
        for name in SPARE_FIELDS:
            if HEADER.size + len(cbor2.dumps(reply)) > MAX_MESSAGE_BYTES:
                del reply["status"][name]
        return reply

    def _save(self, _: _Empty) -> Reply:
        self._save_history()
        return {}

    def _reset(self, _: _Empty) -> Reply:
        self._bundles.reset()
        return {}

    def _list(self, _: object) -> Reply:
        bundles = self._bundles
        spare = bundles.uploaded if bundles.uploaded is not bundles.running else None
        shown = filter(None, (bundles.running, spare or bundles.rollback))
        return {"images": [self._describe(slot, bundle) for slot, bundle in enumerate(shown)]}

    def _describe(self, slot: int, bundle: Bundle) -> Reply:
        return {
            "slot": slot,
            "version": f"{bundle.manifest.format_version}.{bundle.manifest.feature_version}.0",
            "hash": bytes.fromhex(bundle.id),
            "bootable": True,
            "pending": False,
            "confirmed": bundle is self._bundles.confirmed,
            "active": bundle is self._bundles.running,
            "permanent": False,
        }

    def _set_state(self, request: _SetState) -> Reply:
        if request.hash:
            self._bundles.test(request.hash.hex())
        elif not request.confirm:
            raise InputError("A test needs the bundle's hash.", "List the images to see it.")
        if request.confirm:
            self._bundles.confirm()
        return self._list(request)

    def _take_chunk(self, chunk: _Upload) -> Reply:
        if chunk.off == 0:
            self._begin_upload(chunk.size, chunk.sha)
        # Whatever the client sent, the offset in the answer tells it where to go on from.
        if chunk.off == len(self._upload) < self._upload_size:
            self._upload += chunk.data[: self._upload_size - chunk.off]
            if len(self._upload) == self._upload_size:
                self._finish_upload()
        if self._refusal:
            raise self._refusal.with_traceback(None)
        done = self._upload_sha and len(self._upload) == self._upload_size
        return {"off": len(self._upload)} | ({"match": True} if done else {})

    def _begin_upload(self, size: int | None, sha: bytes | None) -> None:
        if not size:
            raise InputError("The bundle is empty, or its length was not given.", "Check the file.")
        if size > MAX_BUNDLE_BYTES:
            problem = f"The bundle is over the size limit of {MAX_BUNDLE_BYTES // 1024} KiB."
            raise InputError(problem, "Check that it is the right file.")
        same = sha and (sha, size) == (self._upload_sha, self._upload_size)
        if not (same and (len(self._upload) < size or self._holds(sha))):
            self._upload, self._upload_size, self._upload_sha = bytearray(), size, sha
            self._refusal = None

    def _holds(self, sha: bytes | None) -> bool:
        uploaded = self._bundles.uploaded
        return uploaded is not None and bytes.fromhex(uploaded.id) == sha

    def _finish_upload(self) -> None:
        try:
            if not hashlib.sha256(self._upload).digest().startswith(self._upload_sha or b""):
                raise InputError("The bundle was damaged on the way.", "Flash it again.")
            self._bundles.receive(bytes(self._upload))
        except LullwatchError as error:
            self._refusal = error

    def _give_chunk(self, request: _Pull) -> Reply:
        if request.off == 0 and (self._pull is None or self._pull[0] != request.token):
            self._pull = request.token, self._history()
        if self._pull is None or self._pull[0] != request.token:
            raise LullwatchError("The agent restarted, or another pull began.", "Pull again.")
        data = self._pull[1]
        return {"total": len(data), "data": data[request.off : request.off + request.size]}
