"""SigMF metadata: where each capture lies in the data file, in time and in frequency."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Annotated

import msgspec
from sigmf.sigmffile import dtype_info

from lullwatch_device.formats.iq.stored import Encoding, SampleRange, whole_samples
from lullwatch_models.errors import InputError

MAX_META_BYTES = 32 * 2**20  # Room for all the annotations that `record` writes.
MAX_CAPTURES = 10_000
MAX_PAUSES_S = 86_400  # In all. Unknown slots take time too, and a wrong date means years of them.
CLOCK_SLACK_S = 0.05  # A computer's clock and a receiver's may disagree this much with no loss.

log = logging.getLogger(__name__)

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Datatype = Annotated[str, msgspec.Meta(pattern=r"^[cr](f(16|32|64)|[iu](8|16|32))(_[lb]e)?$")]


class _Core(msgspec.Struct, frozen=True, rename="core:{}".format):
    """Only these fields are decoded, so annotations and extensions cost no memory."""


class Global(_Core, frozen=True):
    datatype: Datatype
    sample_rate: float | None = None
    num_channels: int = 1
    offset: Count = 0
    dataset: str | None = None
    trailing_bytes: Count = 0
    sha512: str | None = None


class CaptureSegment(_Core, frozen=True):
    sample_start: Count = 0
    frequency: Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)] | None = None
    global_index: Count | None = None
    datetime: str | None = None
    header_bytes: Count = 0
    sample_rate: float = msgspec.field(default=0, name="sdrangel:sample_rate")
    """0 is the same as before."""


class Metadata(msgspec.Struct, frozen=True):
    info: Global = msgspec.field(name="global")
    captures: Annotated[tuple[CaptureSegment, ...], msgspec.Meta(max_length=MAX_CAPTURES)] = ()


@dataclass(frozen=True)
class PlacedCapture:
    center_hz: int | None
    stretch: SampleRange
    start_time: datetime | None


def read_metadata(name: object, file: IO[bytes]) -> Metadata:
    data = file.read(MAX_META_BYTES + 1)
    if len(data) > MAX_META_BYTES:
        raise InputError(
            f"The metadata of {name} is over the limit of {MAX_META_BYTES >> 20} MiB.",
            "Remove its annotations, which lullwatch does not use.",
        )
    try:
        return msgspec.json.decode(data.decode("utf-8-sig"), type=Metadata, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"The metadata of {name} can't be used: {error}.", "Check it with `sigmf_validate`."
        ) from error


def encoding_in(name: object, info: Global) -> Encoding:
    stored = dtype_info(info.datatype)
    if not stored["is_complex"]:
        raise InputError(
            f"{name} is not IQ: its samples are real-valued ({info.datatype}).",
            "Use a recording whose core:datatype starts with c, such as cf32_le.",
        )
    if info.num_channels != 1:
        raise InputError(
            f"{name} interleaves {info.num_channels} receivers, and lullwatch reads one.",
            "Save one of them as a recording of its own.",
        )
    return Encoding.of(stored["component_dtype"])


def rate_in(name: object, metadata: Metadata) -> float | None:
    """The standard has one rate for a recording, but SDRangel notes one for each capture."""
    first_hz = metadata.captures and metadata.captures[0].sample_rate
    rate_hz = first_hz or metadata.info.sample_rate
    for segment in metadata.captures:
        if segment.sample_rate not in (0, rate_hz):
            raise InputError(
                f"The sample rate of {name} changes to {segment.sample_rate:.10g} Hz at sample "
                f"{segment.sample_start:,} (sdrangel:sample_rate), and lullwatch reads one rate.",
                "Save each rate as a recording of its own.",
            )
    return rate_hz


def place_captures(
    name: object, metadata: Metadata, encoding: Encoding, rate_hz: int, data_bytes: int
) -> list[PlacedCapture]:
    """The captures that hold samples, with time counted from the first."""
    segments = metadata.captures or (CaptureSegment(),)
    starts = [segment.sample_start for segment in segments]
    if starts != sorted(starts):
        raise InputError(
            f"The captures of {name} are out of order.", "Sort them by core:sample_start."
        )
    # The standard counts from core:offset, but some recorders count from the file's start.
    origin = metadata.info.offset if starts[0] >= metadata.info.offset else 0
    end_byte = data_bytes - metadata.info.trailing_bytes
    byte = (starts[0] - origin) * encoding.sample_bytes
    whole_samples(name, end_byte - byte - segments[0].header_bytes, encoding)

    placed: list[PlacedCapture] = []
    sample, center_hz = 0, None
    for segment, following in zip(segments, [*segments[1:], None], strict=True):
        byte += segment.header_bytes
        present = (end_byte - byte) // encoding.sample_bytes
        if present <= 0:
            log.warning("The data of %s ends before sample %d.", name, segment.sample_start)
            break
        count = following.sample_start - segment.sample_start if following else present
        center_hz = center_hz if segment.frequency is None else round(segment.frequency)
        if count:
            stretch = SampleRange(byte, sample, min(count, present))
            placed.append(PlacedCapture(center_hz, stretch, _moment(segment)))
        byte += count * encoding.sample_bytes
        sample += count + (_lost_samples(segment, following, rate_hz) if following else 0)
    if not placed:
        raise InputError(f"The captures of {name} hold no samples.", "Record or copy it again.")
    if sample - end_byte // encoding.sample_bytes > MAX_PAUSES_S * rate_hz:
        raise InputError(
            f"The pauses between the captures of {name} pass the limit of {MAX_PAUSES_S:,} s.",
            "Correct their core:datetime and core:global_index, or remove those to join them.",
        )
    return placed


def _lost_samples(before: CaptureSegment, after: CaptureSegment, rate_hz: int) -> int:
    stored = after.sample_start - before.sample_start
    if after.global_index is not None:
        first = before.sample_start if before.global_index is None else before.global_index
        return max(after.global_index - first - stored, 0)
    began, resumed = _moment(before), _moment(after)
    if began is None or resumed is None:
        return 0
    pause_s = (resumed - began).total_seconds() - stored / rate_hz
    slack_s = CLOCK_SLACK_S if began.microsecond or resumed.microsecond else 1 - CLOCK_SLACK_S
    return round(pause_s * rate_hz) if pause_s > slack_s else 0


def _moment(segment: CaptureSegment) -> datetime | None:
    try:
        moment = datetime.fromisoformat(segment.datetime or "")
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
