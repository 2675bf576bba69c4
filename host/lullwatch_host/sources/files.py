"""Opens a file, or standard input, by what its name and first lines say it is."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from lullwatch_device.sensing.sweeps import DEFAULT_THRESHOLD_DB
from lullwatch_device.sources.base import IqSource
from lullwatch_device.sources.detected import SampleTap
from lullwatch_device.sources.iq_file import IqFile, StandardInput
from lullwatch_device.sources.iq_names import format_in_name
from lullwatch_device.sources.retuned import Retuned, split_visits
from lullwatch_device.sources.selection import Selection
from lullwatch_device.sources.sweep_log import SweepLog
from lullwatch_device.sources.sweep_rows import is_sweep_log
from lullwatch_device.sources.trace import TraceSource
from lullwatch_device.sources.wav_file import WavFile
from lullwatch_host.options import SOURCE_HELP
from lullwatch_host.sources.opener import DEFAULT_CHANNELS, Opened, Opener
from lullwatch_models.errors import InputError

TRACE_SUFFIXES = (".csv", ".gz", ".tsv", ".txt")
STANDARD_INPUT = "-"

_SIGMF_SUFFIX = re.compile(r"\.sigmf(-meta|-data|\.gz|\.xz|\.zip)?$", re.IGNORECASE)


def open_file(opener: Opener, name: str) -> Opened:
    # A plan's rate says how to set a dongle. It is no evidence of how a file was recorded.
    path, rate_hz, center_hz = Path(name), opener.options.sample_rate_hz, opener.options.center_hz
    suffix, format = path.suffix.lower(), opener.options.format
    if name == STANDARD_INPUT:
        iq = StandardInput(sample_rate_hz=rate_hz, center_hz=center_hz, format=format)
        return _recorded(opener, iq)
    if not path.exists() and (":" in name or not suffix):
        raise InputError(f"{name!r} is no file, and no kind of source.", f"Give {SOURCE_HELP}")
    if format is None:
        if _SIGMF_SUFFIX.search(name):
            return _sigmf(opener, path)
        if suffix in (".wav", ".rf64"):
            return _recorded(opener, WavFile(path, sample_rate_hz=rate_hz, center_hz=center_hz))
        if suffix in (*TRACE_SUFFIXES, ".log") and not format_in_name(path):
            return _sweep_log(opener, path) if is_sweep_log(path) else _trace(opener, path)
    iq_file = IqFile(path, sample_rate_hz=rate_hz, center_hz=center_hz, format=format)
    return _recorded(opener, iq_file)


def _recorded(opener: Opener, iq: IqSource) -> Opened:
    with ExitStack() as on_failure:
        on_failure.callback(iq.close)
        channels = opener.planned_channels(iq.capture.center_hz) or opener.split(iq.capture)
        opened = opener.detected(iq, channels)
        on_failure.pop_all()
    return opened


def _sigmf(opener: Opener, path: Path) -> Opened:
    # The sigmf library and its schema checker would slow every start down.
    from lullwatch_device.sources.sigmf_file import SigmfFile

    options, table = opener.options, opener.timing.plan.channels
    iq = SigmfFile(path, sample_rate_hz=options.sample_rate_hz, center_hz=options.center_hz)
    if len(iq.visits) == 1:
        return replace(_recorded(opener, iq), files=iq.paths)
    with ExitStack() as on_failure:
        on_failure.callback(iq.close)
        if options.center_hz is not None and not (table and table.around_center):
            raise InputError(f"{path} has several centre frequencies.", "Drop `--center`.")
        channels = opener.planned_channels(options.center_hz)
        channels = channels or split_visits(iq.visits, options.channels or DEFAULT_CHANNELS)
        taps: list[SampleTap] = []
        source = Retuned(iq.visits, channels, opener.detect, taps, iq.close)
        on_failure.pop_all()
    captures = tuple(dict.fromkeys(visit.iq.capture for visit in iq.visits))
    return Opened(source, iq, channels=channels, captures=captures, taps=taps, files=iq.paths)


def _sweep_log(opener: Opener, path: Path) -> Opened:
    options = opener.options
    if options.slot_ms:
        raise InputError(f"In {path}, each sweep is one slot.", "Drop `--slot-ms`.")
    source = SweepLog(
        path,
        opener.planned_channels(options.center_hz) or options.channels,
        threshold_db=options.threshold_db or DEFAULT_THRESHOLD_DB,
        floor_db=options.floor_db,
    )
    return Opened(source, channels=source.channels, share_read=source.share_read)


def _trace(opener: Opener, path: Path) -> Opened:
    channels = opener.planned_channels(opener.options.center_hz)
    trace = TraceSource(path, slot_ms=opener.timing.plan.slot_ms)
    source = Selection(trace, channels, str(path)) if channels else trace
    return Opened(source, channels=channels, share_read=trace.share_read)
