"""lullwatch's own SMP group, as smpclient requests."""

from enum import IntEnum
from typing import Any

from smp import error, message

from lullwatch_device.services.management.responder import (
    HISTORY_COMMAND,
    LULLWATCH_GROUP,
    SAVE_COMMAND,
    STATUS_COMMAND,
)


class _ErrorV1(error.ErrorV1):
    _GROUP_ID = LULLWATCH_GROUP


class _ErrorV2(error.ErrorV2[IntEnum]):
    _GROUP_ID = LULLWATCH_GROUP


class StatusResponse(message.ReadResponse):
    _GROUP_ID = LULLWATCH_GROUP
    _COMMAND_ID = STATUS_COMMAND

    status: dict[str, Any]


class HistoryResponse(message.ReadResponse):
    _GROUP_ID = LULLWATCH_GROUP
    _COMMAND_ID = HISTORY_COMMAND

    total: int
    data: bytes


class SaveResponse(message.WriteResponse):
    _GROUP_ID = LULLWATCH_GROUP
    _COMMAND_ID = SAVE_COMMAND


class _ErrorAnswers:
    _ErrorV1 = _ErrorV1
    _ErrorV2 = _ErrorV2


class _StatusAnswers(_ErrorAnswers):
    _Response = StatusResponse


class _HistoryAnswers(_ErrorAnswers):
    _Response = HistoryResponse


class _SaveAnswers(_ErrorAnswers):
    _Response = SaveResponse


class SaveWrite(message.WriteRequest, _SaveAnswers):
    _GROUP_ID = LULLWATCH_GROUP
    _COMMAND_ID = SAVE_COMMAND


class StatusRead(message.ReadRequest, _StatusAnswers):
    _GROUP_ID = LULLWATCH_GROUP
    _COMMAND_ID = STATUS_COMMAND


class HistoryRead(message.ReadRequest, _HistoryAnswers):
    _GROUP_ID = LULLWATCH_GROUP
    _COMMAND_ID = HISTORY_COMMAND

    token: int
    off: int
    size: int
