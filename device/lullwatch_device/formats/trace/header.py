"""What comes before a trace's rows: metadata, perhaps a title, and the line of channels."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from lullwatch_device.formats.rows.fields import number, one_line, quoted, split
from lullwatch_device.formats.rows.text_file import MAX_PREAMBLE_CHARS, TextFile
from lullwatch_device.values.stream import Evidence
from lullwatch_models.errors import InputError
from lullwatch_models.horizon import MAX_FRAME_SLOTS
from lullwatch_models.occupancy import MAX_CHANNELS

FORMAT_VERSION = 1
VERSION_KEY = "format_version"
SLOT_KEY = "slot_ms"
FRAME_KEY = "frame_slots"
START_KEY = "start_time"
CAVEAT_KEY = "caveat"
EVIDENCE_KEY = "evidence"
TIME_COLUMN = "time_s"
EXAMPLE = f"{TIME_COLUMN},446006250,446018750"
MAX_BARE_MHZ = 10_000
MAX_HZ = 10**18

MIN_SLOT_MS = 0.001  # With MAX_SLOT_MS, wide enough for any radio and for a log of slow sweeps.
MAX_SLOT_MS = 3_600_000

# pandas saves its row numbers first: with no name, or with one that it made up on the way.
_HEADER = re.compile(
    r"""(?P<index>([ "]*+(index|unnamed: \d+(\.\d+)?)?[ "]*+[,;\t|]){0,4})"""
    r"""[ "]*time[_ -]?s[ "]*(?P<delimiter>[,;\t|]|$)""",
    re.IGNORECASE,
)
_MISPLACED_TIME = re.compile(rf"""[,;\t|][ "]*{TIME_COLUMN}\b""", re.IGNORECASE)
# A spreadsheet may put a comment in quotes, and pad it with empty columns.
_METADATA = re.compile(r"""[ "]*#\s*(\w+)\s*[:=]\s*(.*)""")
_PADDING = '",;| \t\r'
_UNITS_HZ = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_UNIT = re.compile(r"(?P<prefix>[kmg]?)hz$|(?P<alone>[kmg])$", re.IGNORECASE)
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([,.'\u2019_\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_THREE_DECIMALS = re.compile(r"[-+]?\d{1,3}[.,]\d{3}")
_ALL_DIGITS = f"Write each channel's centre in Hz with all its digits, as in {EXAMPLE}."


@dataclass(frozen=True)
class TraceHeader:
    """What may be None is so unless the metadata states it."""

    channels_hz: tuple[int, ...]
    delimiter: str
    index_columns: int
    """How many stand before the time."""
    slot_ms: float | None
    frame_slots: int | None
    start_time: datetime | None
    caveat: str | None
    evidence: Evidence


def read_header(text: TextFile) -> TraceHeader:
    """Reads up to the first row, and no further."""
    slot_ms = misplaced_at = None
    notes: dict[str, str] = {}
    for line_number, line in text.opening():
        if header := _HEADER.match(line):
            delimiter = header["delimiter"] or ","
            index_columns = header["index"].count(delimiter)
            try:
                channels_hz = _channels_in(split(line, delimiter)[index_columns + 1 :])
            except InputError as error:
                raise text.error(line_number, error.problem, error.fix) from None
            frame_slots, start_time = _frame_slots(text, notes), _start_time(text, notes)
            caveat = one_line(notes.get(CAVEAT_KEY, "")) or None
            return TraceHeader(
                channels_hz,
                delimiter,
                index_columns,
                slot_ms,
                frame_slots,
                start_time,
                caveat,
                next((one for one in Evidence if one == notes.get(EVIDENCE_KEY)), Evidence.LOSS),
            )
        if metadata := _METADATA.match(line):
            key, value = metadata[1].lower(), metadata[2].rstrip(_PADDING)
            notes[key] = value
            if key == VERSION_KEY:
                _check_version(text, value)
            elif key == SLOT_KEY:
                slot_ms = _slot_ms(text, value)
        elif misplaced_at is None and _MISPLACED_TIME.search(line):
            misplaced_at = line_number
    if misplaced_at is not None:
        raise text.error(
            misplaced_at,
            f"{TIME_COLUMN} is not the first column.",
            f"Remove or move the columns before it, as in {EXAMPLE}.",
        )
    where = f" in its first {MAX_PREAMBLE_CHARS:,} characters" if text.read(1) else ""
    raise InputError(
        f"{text.path} is not a trace: no line{where} starts with the column {TIME_COLUMN}. "
        "Nor is it a sweep log, whose rows start with a date and a time, or a log of rtl_433's.",
        f"All are text, saved as UTF-8. A trace has a header such as {EXAMPLE}.",
    )


def _check_version(text: TextFile, value: str) -> None:
    if number(value) != FORMAT_VERSION:
        raise text.error(
            text.lines_read,
            f"the trace has format version {quoted(value)}, "
            f"and this lullwatch reads version {FORMAT_VERSION}.",
            "Upgrade lullwatch to read a newer trace.",
        )


def _slot_ms(text: TextFile, value: str) -> float:
    slot_ms = number(value)
    if slot_ms is None or not MIN_SLOT_MS <= float(slot_ms) <= MAX_SLOT_MS:
        raise text.error(
            text.lines_read,
            f"{SLOT_KEY} is {quoted(value)}, not a number from {MIN_SLOT_MS} to {MAX_SLOT_MS:,}.",
            "Correct it, or remove the line so that the times give the slot length.",
        )
    return float(slot_ms)


def _frame_slots(text: TextFile, notes: dict[str, str]) -> int | None:
    if FRAME_KEY not in notes:
        return None
    slots = number(notes[FRAME_KEY])
    if slots is not None and slots == int(slots) and 1 <= slots <= MAX_FRAME_SLOTS:
        return int(slots)
    message = "In %s, %s is not a whole number from 1 to %d, and is left out."
    text.warn(message, text.path, FRAME_KEY, MAX_FRAME_SLOTS)
    return None


def _start_time(text: TextFile, notes: dict[str, str]) -> datetime | None:
    try:
        return datetime.fromisoformat(notes[START_KEY]) if START_KEY in notes else None
    except ValueError:
        message = "In %s, %s is not written like 2024-02-01T16:54:26Z, and is left out."
        text.warn(message, text.path, START_KEY)
        return None


def _channels_in(fields: list[str]) -> tuple[int, ...]:
    while fields and not fields[-1]:
        fields.pop()
    if not 1 <= len(fields) <= MAX_CHANNELS:
        raise InputError(
            f"the header names {len(fields):,} channels.",
            f"A trace has 1 to {MAX_CHANNELS:,}, as in {EXAMPLE}.",
        )
    is_cut_up = all(len(one.lstrip("-")) <= 3 for one in fields)
    if is_cut_up and any(len(one) == 3 and one[0] == "0" and one.isdigit() for one in fields[1:]):
        raise InputError(
            "thousands separators seem to have cut the frequencies into columns.", _ALL_DIGITS
        )
    # Nobody's channels are a fraction of a hertz apart, and only offsets can be zero or less.
    plain = [number(field) for field in fields]
    in_mhz = all(one and 0 < one < MAX_BARE_MHZ for one in plain) and any(
        one and one != int(one) for one in plain
    )
    channels_hz = tuple(_channel_hz(field, in_mhz) for field in fields)
    [(commonest_hz, count)] = Counter(channels_hz).most_common(1)
    if count > 1:
        raise InputError(
            f"{count} columns are for {commonest_hz} Hz.", "Give each channel one column."
        )
    return channels_hz


def _channel_hz(field: str, in_mhz: bool) -> int:
    unit = _UNIT.search(field)
    digits = field[: unit.start()].rstrip(" _") if unit else field
    scale = _UNITS_HZ[(unit["prefix"] or unit["alone"] or "").lower() if unit else "m" * in_mhz]
    is_decimal = scale > 1 and _THREE_DECIMALS.fullmatch(digits)
    if not is_decimal and (grouped := _GROUPED.fullmatch(digits)):
        digits = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    value = number(digits)
    hz = None if value is None else value * scale
    # A spreadsheet saves 446006250 as 4.46E+08, which is another channel.
    if hz is None or hz != int(hz) or int(hz.as_tuple().exponent) > 0 or abs(hz) > MAX_HZ:
        raise InputError(
            f"the column {quoted(field)} is not a frequency to the nearest Hz.", _ALL_DIGITS
        )
    return int(hz)
