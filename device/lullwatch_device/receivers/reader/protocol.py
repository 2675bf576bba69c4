"""What passes between a reader and its parent, on the socket that is the reader's standard input.

The parent sends a `Request` as one line, and gets a `ReaderReply` after its length. Once a receiver
is open, the parent sends the number of the segment that it wants, as a line. The first starts the
blocks, which go on until either side closes the socket. A later one makes a scan retune.

A block is a head and then the samples, padded to a fixed size, so that one call can receive it.
"""

import json
import struct
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.values.status import Status

REPLY_HEAD = struct.Struct("=I")
BLOCK_HEAD = struct.Struct("=ddIh?x")
"""`Arrival.at_s` and `late_s`, the padding's length in bytes, `Visit.segment` and `ends`."""
NO_SEGMENT = -1
"""In the head of every block, unless the reader scans."""


@dataclass(frozen=True)
class Request:
    selector: str
    """Which device, in its driver's own terms."""
    front_end: FrontEnd | None = None
    """None only asks the driver what it has to offer."""
    centers_hz: Sequence[int] = ()
    """One for each segment. With several, the reader scans."""
    sample_rate_hz: int = 0
    block_s: float = 0.0
    """The driver's blocks are to come as near to this as they can, from below."""
    retune_s: float = 0.0
    """In a scan, no sample is kept until this long after a retune began."""
    queue_s: float = 0.0
    """How much signal may wait for the parent."""
    min_devices: int = 1
    """With fewer plugged in, an index may have passed to another device."""

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"

    @classmethod
    def decode(cls, line: bytes) -> Self:
        fields = json.loads(line)
        front_end = fields.pop("front_end")
        return cls(**fields, front_end=front_end and FrontEnd(**front_end))


@dataclass(frozen=True)
class ReaderReply:
    problem: str = ""
    """Empty on success."""
    fix: str = ""
    status: int = Status.NO_SDR
    bad_input: bool = False
    reusable: bool = False
    """The reader holds no device, and waits for another request."""
    device: str = ""
    """Once it was found: its lasting name."""
    selector: str = ""
    """With `min_devices`: how to find the same one again."""
    min_devices: int = 1
    block_bytes: int = 0
    gains_db: Sequence[float] = ()
    """The ends of its range, and maybe the steps between."""
    capabilities: dict[str, Any] = field(default_factory=dict)

    def encode(self) -> bytes:
        text = json.dumps(asdict(self)).encode()
        return REPLY_HEAD.pack(len(text)) + text

    @classmethod
    def decode(cls, text: bytes) -> Self:
        return cls(**json.loads(text))
