"""Opens a text file by what its first lines say it is: a trace, a sweep log or an event log."""

from pathlib import Path

from lullwatch_device.agent.sources.opener import Opened, Opener
from lullwatch_device.agent.sources.selection import ChannelSelection
from lullwatch_device.formats.events.reader import EventLog
from lullwatch_device.formats.events.rows import is_event_log
from lullwatch_device.formats.rows.reader import RowReader
from lullwatch_device.formats.sweep.decision import DEFAULT_THRESHOLD_DB
from lullwatch_device.formats.sweep.reader import SweepLog
from lullwatch_device.formats.sweep.sweeps import is_sweep_log
from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_models.errors import InputError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def open_text(opener: Opener, path: Path) -> Opened:
    reader = _reader(opener, path)
    # A trace brings its own channels, and the others are read into the plan's.
    picked = None if reader.channels else opener.planned_channels(opener.settings.center_hz)
    return Opened(
        ChannelSelection(reader, picked, str(path)) if picked else reader,
        channels=reader.channels or picked,
        share_read=reader.text.share_read,
        takes_levels=isinstance(reader, SweepLog),
        start_time=reader.start_time,
        frame_slots=reader.frame_slots,
        caveat=reader.caveat,
        evidence=reader.evidence,
    )


def _reader(opener: Opener, path: Path) -> RowReader:
    is_json = path.name.lower().removesuffix(".gz").endswith(JSON_SUFFIXES)
    if not path.is_file():  # Only a trace is read in one pass, as a pipe must be.
        if is_json and path.is_fifo():
            raise InputError(f"{path} is a pipe, and a log is read twice.", "Save it first.")
        return _trace(opener, path)
    if is_json or is_event_log(path):
        return _event_log(opener, path)
    return _sweep_log(opener, path) if is_sweep_log(path) else _trace(opener, path)


def _event_log(opener: Opener, path: Path) -> EventLog:
    settings = opener.settings
    source = EventLog(
        path,
        opener.planned_channels(settings.center_hz) or settings.channels,
        slot_ms=settings.slot_ms,
        center_hz=settings.center_hz,
        duration_s=settings.duration_s,
    )
    if settings.slot_ms and settings.slot_ms < source.band.slot_ms:
        source.close()
        raise InputError(
            f"The times in {path} allow no slot under {source.band.slot_ms:g} ms.",
            "Drop `--slot-ms`. For finer times, run rtl_433 with `-M time:usec`.",
        )
    return source


def _sweep_log(opener: Opener, path: Path) -> SweepLog:
    settings = opener.settings
    if settings.slot_ms:
        raise InputError(f"In {path}, each sweep is one slot.", "Drop `--slot-ms`.")
    return SweepLog(
        path,
        opener.planned_channels(settings.center_hz) or settings.channels,
        threshold_db=settings.threshold_db or DEFAULT_THRESHOLD_DB,
        floor_db=settings.floor_db,
        packet_ms=settings.packet_ms,
    )


def _trace(opener: Opener, path: Path) -> TraceSource:
    return TraceSource(path, slot_ms=opener.timing.plan.slot_ms)
