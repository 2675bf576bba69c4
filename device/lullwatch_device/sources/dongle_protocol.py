"""What passes between a `Dongle` and its reader process.

The parent sends a `Request` as one line, and gets a `Report`. After a report of success come blocks
of samples, until either side closes the socket. A report or block is the payload of a frame.
"""

import json
import struct
from dataclasses import asdict, dataclass
from typing import Self

from lullwatch_device.status import Status

FRAME_HEAD = struct.Struct("=dI")
"""When the payload was ready, by `time.monotonic()`, and its length in bytes."""


@dataclass(frozen=True)
class _Message:
    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def decode(cls, line: bytes) -> Self:
        return cls(**json.loads(line))


@dataclass(frozen=True)
class Request(_Message):
    selector: str
    center_hz: int
    sample_rate_hz: int
    gain_db: float
    ppm: int
    block_bytes: int
    min_dongles: int = 1
    """With fewer plugged in, an index may have passed to another dongle."""


@dataclass(frozen=True)
class Report(_Message):
    problem: str = ""
    """Empty on success."""
    fix: str = ""
    status: int = Status.NO_SDR
    bad_input: bool = False
    reusable: bool = False
    """The reader has touched no dongle, and waits for another request."""
    selector: str = ""
    """On success, with `min_dongles`: how to find the same dongle again."""
    min_dongles: int = 1
