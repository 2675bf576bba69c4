"""What a host can ask of an agent. Each request is repeated until it is answered."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import msgspec
from smp.error import MGMT_ERR, ErrorV1
from smpclient import SMPClient
from smpclient.exceptions import SMPClientException
from smpclient.generics import success
from smpclient.requests.image_management import ImageStatesWrite, ImageUploadWrite

from lullwatch_device.services.health import AgentStatus
from lullwatch_device.services.management.responder import BUFFER_BYTES, MAX_CHUNK_BYTES
from lullwatch_device.services.recent_slots import MAX_BYTES, Past
from lullwatch_device.system.device import Device
from lullwatch_device.wire.advice_lines import wire_s
from lullwatch_host.display.terminal import printable
from lullwatch_host.remote.messages import HistoryRead, SaveWrite, StatusRead
from lullwatch_host.remote.ports import PortOptions, SocketDevice, went_away
from lullwatch_host.remote.transport import LineTransport
from lullwatch_models.bundle.archive import Bundle
from lullwatch_models.errors import InputError, LullwatchError, RunError

FIRST_PATIENCE_S = 6.0
PATIENCE_S = 45.0
"""Once it has answered, an agent may be busy testing a bundle or packing its history."""
TURNAROUND_S = 0.25
WIRE_BYTES_PER_BYTE = 3.5
"""Base64, line marks, and the share of the link that advice takes."""
OVERHEAD_BYTES = 80
STATUS_BYTES = 1600
CHUNK_BYTES = (96, MAX_CHUNK_BYTES)
"""Chunks halve after a loss and grow after a success, between these sizes."""
MAX_UPLOAD_BYTES = BUFFER_BYTES - 64
"""With its header, this fits the buffer that the agent announces."""
MAX_RESTARTS = 5

OnProgress = Callable[[int, int], None]
"""Takes the bytes done, and the total."""


class Remote:
    def __init__(self, name: str, device: Device, baud: int, runner: asyncio.Runner) -> None:
        self._name = name
        self._baud = baud
        self._runner = runner
        self._transport = LineTransport(device)
        self._client = SMPClient(self._transport, name)
        self._device = device
        self._is_local = isinstance(device, SocketDevice)
        self._patience_s = PATIENCE_S if self._is_local else FIRST_PATIENCE_S
        self._chunk_bytes = MAX_UPLOAD_BYTES

    def status(self) -> AgentStatus:
        request = StatusRead()
        try:
            return msgspec.convert(self._ask(lambda: request, STATUS_BYTES).status, AgentStatus)
        except msgspec.ValidationError as error:
            raise self._stranger() from error

    def save_history(self) -> None:
        self._ask(SaveWrite)

    def upload(self, bundle: Bundle, progress: OnProgress) -> None:
        """Goes on from where an earlier try stopped. The agent tests the bundle at the end."""
        size, offset, restarts = len(bundle.data), 0, 0

        def chunk() -> ImageUploadWrite:
            data = bundle.data[offset : offset + min(self._chunk_bytes, MAX_UPLOAD_BYTES)]
            if offset:
                return ImageUploadWrite(off=offset, data=data)
            return ImageUploadWrite(off=0, data=data, len=size, sha=bytes.fromhex(bundle.id))

        while offset < size:
            before, offset = offset, self._ask(chunk).off or 0
            restarts += offset <= before
            if restarts > MAX_RESTARTS:
                raise RunError(
                    "The agent keeps losing the upload.", "Check its log, and its power."
                )
            progress(offset, size)

    def set_state(self, bundle_id: str, confirm: bool) -> None:
        request = ImageStatesWrite(hash=bytes.fromhex(bundle_id), confirm=confirm)
        self._ask(lambda: request, answer_bytes=300)

    def history(self, progress: OnProgress) -> Past:
        token, data, total = secrets.randbits(32), bytearray(), 1

        def chunk() -> HistoryRead:
            return HistoryRead(token=token, off=len(data), size=self._chunk_bytes)

        while len(data) < total:
            part = self._ask(chunk)
            if not part.data or part.total > MAX_BYTES:
                raise self._stranger()
            data += part.data
            progress(len(data), total := part.total)
        return Past.decode(bytes(data))

    def _ask(self, make_request: Callable[[], Any], answer_bytes: int | None = None) -> Any:
        """Without `answer_bytes`, the request or its answer carries one chunk."""
        give_up_s = time.monotonic() + self._patience_s
        while time.monotonic() < give_up_s:
            size = (answer_bytes or self._chunk_bytes) + OVERHEAD_BYTES
            timeout_s = TURNAROUND_S + WIRE_BYTES_PER_BYTE * wire_s(size, self._baud)
            if self._is_local:  # Nothing gets lost, but another command may have the agent busy.
                timeout_s = PATIENCE_S
            try:
                answer = self._runner.run(self._client.request(make_request(), timeout_s))
            except TimeoutError:
                self._chunk_bytes = max(self._chunk_bytes // 2, CHUNK_BYTES[0])
                continue
            except SMPClientException as error:
                raise self._stranger() from error
            except OSError as error:
                raise went_away(self._name, self._device) from error
            self._patience_s = PATIENCE_S
            self._chunk_bytes = min(self._chunk_bytes * 17 // 16 + 16, CHUNK_BYTES[1])
            if success(answer):
                return answer
            raise self._refusal(answer)
        raise self._silence()

    def _refusal(self, answer: Any) -> LullwatchError:
        if not isinstance(answer, ErrorV1) or not answer.rsn:
            return self._stranger()
        problem, _, fix = answer.rsn.partition("\n")
        kind = InputError if answer.rc == MGMT_ERR.EINVAL else RunError
        return kind(f"The agent refused. {printable(problem)}", printable(fix))

    def _stranger(self) -> RunError:
        return RunError(
            f"The device on {self._name} answers, but not as a lullwatch agent of this version.",
            "Check the port, or upgrade lullwatch at both ends.",
        )

    def _silence(self) -> RunError:
        if self._is_local:
            return RunError(f"The agent on {self._name} does not answer.", "Check its log.")
        if self._transport.heard_advice:
            return RunError(
                f"Advice comes from {self._name}, but requests get no answer.",
                "Use the agent's `--serial` port, not its `--radio`, and check its RX wire.",
            )
        return RunError(
            f"No agent answers on {self._name} at {self._baud} baud.",
            "Check that it runs with `--serial` at the far end, and check the wiring and `--baud`.",
        )


@contextmanager
def connected(options: PortOptions) -> Iterator[Remote]:
    logging.getLogger("smpclient").setLevel(logging.CRITICAL)  # It logs each timeout as an error.
    name, device = options.open()
    with closing(device), asyncio.Runner() as runner:
        yield Remote(name, device, options.baud, runner)
