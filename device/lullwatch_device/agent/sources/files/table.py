"""Finds the kind of a file from its name."""

from collections.abc import Callable
from pathlib import Path

from lullwatch_device.agent.sources.opener import (
    SOURCE_HELP,
    STANDARD_INPUT,
    Opened,
    Opener,
)
from lullwatch_device.formats.input_file import open_binary
from lullwatch_device.formats.iq.names import format_in_name
from lullwatch_device.system.lazy import lazy
from lullwatch_models.errors import InputError

TRACE_SUFFIXES = (".csv", ".gz", ".tsv", ".txt")

_open_standard_input = lazy(f"{__package__}.iq:open_standard_input")
_open_raw = lazy(f"{__package__}.iq:open_raw")
_open_wav = lazy(f"{__package__}.iq:open_wav")
_open_text = lazy(f"{__package__}.text:open_text")
OPENERS: dict[tuple[str, ...], Callable[[Opener, Path], Opened]] = {
    (".sigmf", ".sigmf-meta", ".sigmf-data", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"): lazy(
        f"{__package__}.sigmf:open_sigmf"
    ),
    (".wav", ".rf64"): _open_wav,
    (".sdriq",): lazy(f"{__package__}.iq:open_sdriq"),
    (*TRACE_SUFFIXES, ".log", ".json", ".jsonl", ".ndjson"): _open_text,
}
"""By how the name ends. The first that fits is taken, and any other file is raw IQ."""


def open_file(opener: Opener, name: str) -> Opened:
    if name == STANDARD_INPUT:
        piped: Opened = _open_standard_input(opener)
        return piped
    path = Path(name)
    if not path.exists() and (":" in name or not path.suffix):
        raise InputError(f"{name!r} is no file, and no kind of source.", f"Give {SOURCE_HELP}")
    fitting = (one for endings, one in OPENERS.items() if name.lower().endswith(endings))
    open_kind = next(fitting, _open_raw)
    is_told_raw = opener.settings.format and open_kind is not _open_wav
    if is_told_raw or (open_kind is _open_text and format_in_name(path)):
        open_kind = _open_raw
    elif open_kind is _open_raw and not format_in_name(path) and _starts_with_a_remark(path):
        open_kind = _open_text
    return open_kind(opener, path)


def _starts_with_a_remark(path: Path) -> bool:
    """As the logs of rtl_power_fftw do, which have no usual ending."""
    if not path.is_file():
        return False
    with open_binary(path) as file:
        return file.read(2) == b"# "
