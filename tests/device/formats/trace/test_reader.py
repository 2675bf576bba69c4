import gzip
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lullwatch_device.formats.rows.reader import BLOCK_SLOTS
from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Band

CLEAN = """\
time_s,446006250,446018750
0.000,0,1
0.001,0,
0.002,1,1
0.004,,0
"""
BAND = Band((446_006_250, 446_018_750), 1.0)
CELLS = [[IDLE, BUSY], [IDLE, UNKNOWN], [BUSY, BUSY], [UNKNOWN, UNKNOWN], [UNKNOWN, IDLE]]


def read(path, **options):
    with closing(TraceSource(path, **options)) as source:
        return source.band, np.concatenate([block.cells for block in source.blocks()])


@pytest.fixture
def parse(tmp_path):
    def parse(content, name="trace.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        band, cells = read(tmp_path / name, **options)
        return band, cells.tolist()

    return parse


def busy_at(times_s, decimals=7):
    return "time_s,1000\n" + "".join(f"{time_s:.{decimals}f},1\n" for time_s in times_s)


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


PANDAS = """\
,time_s,446006250,446018750
0,0.0,False,True
1,0.001,False,
2,0.002,True,True
3,0.004,,False
"""
AS_SAVED = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Roof, 3 May\n\n" + CLEAN,
    "title in another encoding": "Süd\n".encode("cp1252") + CLEAN.encode(),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "upper case": CLEAN.upper(),
    "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces": each_line(lambda line: " " + line.replace(",", " , ")),
    "trailing separator": each_line(lambda line: line + ","),
    "floats": CLEAN.replace(",1", ",1.0").replace("750", "750.0"),
    "remark between rows": CLEAN.replace("0.002", "# antenna moved\n0.002"),
    "metadata": "# format_version: 1\n# slot_ms: 1\n# gain_db: 30\n" + CLEAN,
    "metadata through a spreadsheet": '"# SLOT_MS: 1,0",,\n' + CLEAN,
    "times since 1970": CLEAN.replace("0.0", "1767225600.5"),
    "pandas": PANDAS,
    "pandas, twice": ",Unnamed: 0" + PANDAS.replace("\n", "\n9,")[:-2],
    "pandas, cut off": PANDAS + "4,0.005,True,Fal",
    "nan": CLEAN.replace(",\n", ",NaN\n").replace(",,", ",<NA>,"),
    **{
        f"header {names}": CLEAN.replace("446006250,446018750", names)
        for names in (
            "446.00625,446.01875",
            "446.00625 MHz,446.01875MHz",
            '"446,00625 MHz",446018.75 kHz',
            '"446,006,250","446,018,750.00"',
            "446.006.250,446 018 750 Hz",
            "446'006'250,446\u202f018\u202f750",
        )
    },
    "last row cut off": CLEAN + "0.005,1",
    "last time cut off": CLEAN + "0.",
    "zeros after a power cut": CLEAN + "0.005,1" + "\0" * 500,
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_trace_reads_the_same_however_it_was_saved(parse, form):
    assert parse(AS_SAVED[form]) == (BAND, CELLS)


REFUSED = {
    "is empty": "",
    "is not a trace": "2026-05-03, 12:00:00, 430000000, 432000000, 1000.0, 8, -31.5\n",
    "encoded as UTF-16": CLEAN.encode("utf-16"),
    "as UTF-16, and lullwatch reads UTF-8": CLEAN.encode("utf-16-be"),
    "line 1: thousands separators": CLEAN.replace("446006250,446018750", "446,006,250,446,018,750"),
    "header but no rows": "time_s,1000\n\n",
    "slot length is unknown": "time_s,1000\n0,1\n",
    "line 1: .* version '2'.* Upgrade": "# format_version: 2\n" + CLEAN,
    "line 1: slot_ms is 'fast'": "# slot_ms: fast\n" + CLEAN,
    "line 1: time_s is not the first column": each_line(lambda line: "x," + line),
    "line 1: the header names 0 channels": "time_s\n0\n",
    "line 1: the header names 1,025 channels": "time_s," + ",".join(map(str, range(1025))),
    "line 1: 2 columns are for 446006250 Hz": CLEAN.replace("18750", "06250"),
    "line 1: the column '446.00625'": CLEAN.replace("446006250", "446.00625"),
    r"line 1: the column '4.46E\+08'": CLEAN.replace("446006250", "4.46E+08"),
    "line 2: a cell holds '0.5'": CLEAN.replace("0,0,1", "0,0,0.5"),
    "line 2: a cell holds '10'": CLEAN.replace("0,0,1", "0,0,10"),
    "line 2: a cell holds '-1'": CLEAN.replace("0,0,1", "0,0,-1"),
    "line 2: a cell holds 'µ'": CLEAN.replace("0,0,1", "0,0,µ"),
    "line 2: a cell holds '✓'": CLEAN.replace("0,0,1", "0,0,✓"),
    "line 2: the row has 4 fields": CLEAN.replace(".", ","),
    "line 3: the row has 2 fields": CLEAN.replace("0.001,0,", "0.001,0"),
    "line 3: the time 'nan'": CLEAN.replace("0.001", "nan"),
    "line 3: the time '1e308'": CLEAN.replace("0.001", "1e308"),
    "line 4: the time 0.001 s is not a slot later": CLEAN.replace("0.002", "0.001"),
    "line 5: the time 0 s is not a slot later": "# slot_ms: 1\n" + CLEAN.replace("0.002", "0"),
    "line 6: the time 'time_s'": CLEAN + CLEAN,
    "line 52: .* between two slots": busy_at(sorted([*np.arange(99) / 1000, 0.0495])),
    "line 5: .* between two slots of 1 ms": "# slot_ms: 1\n" + busy_at(np.arange(9) * 0.0012),
    "line 5: .* over 10,000,000 slots": CLEAN.replace("0.004", "40000"),
    "line 1: .* limit of 16,384 characters": "x" * 100_000,
    "first 65,536 characters": "# note\n" * 10_000 + CLEAN,
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause_and_line(parse, message):
    with pytest.raises(InputError, match=message):
        parse(REFUSED[message])


@pytest.mark.parametrize(
    ("names", "channels_hz"),
    [
        ("433.920,434", (433_920_000, 434_000_000)),
        ('"-62,500","62,500"', (-62_500, 62_500)),
        ("868,869", (868, 869)),
    ],
)
def test_three_digits_after_a_separator(parse, names, channels_hz):
    assert parse(CLEAN.replace("446006250,446018750", names))[0].channels_hz == channels_hz


@pytest.mark.parametrize(
    ("text", "start"),
    [
        (CLEAN, None),
        ("# start_time: noon\n" + CLEAN, None),
        ("# start_time: 2026-01-01T00:00:00+00:00\n" + CLEAN.replace("0.0", "7.0"), 7),
        (CLEAN.replace("0.0", "1767225609.0"), 9),
    ],
)
def test_the_start_time(tmp_path, text, start):
    (tmp_path / "a.csv").write_text(text)
    with closing(TraceSource(tmp_path / "a.csv")) as source:
        assert source.start_time == (start and datetime(2026, 1, 1, 0, 0, start, tzinfo=UTC))


@pytest.mark.parametrize("padding", [b"\n", b"\r\n", bytes(70_000)], ids=len)
def test_padding_after_and_between_gzip_streams(parse, padding):
    halves = CLEAN[:40].encode(), CLEAN[40:].rstrip().encode()
    stored = b"".join(gzip.compress(half) + padding for half in halves)
    assert parse(stored, "trace.csv.gz") == (BAND, CELLS)


@pytest.mark.parametrize("filler", ["\n" * 300, "# " + "x" * 2560 + "\n"], ids=["blank", "remark"])
def test_endless_filler_is_refused(parse, monkeypatch, filler):
    monkeypatch.setattr("lullwatch_device.formats.rows.text_file.MAX_SKIPPED_LINES", 1000)
    rows = [f"{slot},1\n{filler}" for slot in range(200)]
    with pytest.raises(InputError, match="blank lines and remarks outnumber the data"):
        parse("time_s,1000\n" + "".join(rows))
    assert len(parse(busy_at(range(2000)).replace("\n", "\n\n"))[1]) == 2000


@given(
    steps=st.lists(st.sampled_from([1, 2, 5, 16_384, 16_385, 50_001]), min_size=1, max_size=6),
    count=st.sampled_from([1, 2, 3, 7, 20_000]),
)
def test_long_gaps_merge_as_their_slots_would(tmp_path_factory, steps, count):
    slots = np.cumsum([0, *steps])
    cells = np.full(slots[-1] + 1, UNKNOWN)
    cells[slots] = slots % 2
    path = tmp_path_factory.getbasetemp() / "gaps.csv"
    rows = "".join(f"{slot / 1000},{slot % 2}\n" for slot in slots)
    path.write_text(f"# slot_ms: 1\ntime_s,1000\n{rows}")
    with closing(TraceSource(path, slot_ms=count)) as source:
        blocks = list(source.blocks())
    assert [one.first_slot for one in blocks] == [0, *(one.end_slot for one in blocks)][:-1]
    groups = cells[: len(cells) // count * count].reshape(-1, count)
    merged = np.where((groups == BUSY).any(axis=1), BUSY, groups.min(axis=1))
    np.testing.assert_array_equal(np.concatenate([[], *(b.cells[:, 0] for b in blocks)]), merged)


def test_line_numbers_hold_deep_into_a_file(parse):
    with pytest.raises(InputError, match="line 9003: a cell holds 'x'"):
        parse(busy_at(np.arange(9000) / 1000) + "\n9.0,x\n")


def test_gzip_in_any_letter_case(parse):
    assert parse(gzip.compress(CLEAN.encode()), "TRACE.CSV.GZ") == (BAND, CELLS)


def test_a_cut_off_gzip_is_read_up_to_the_cut_with_a_warning(parse, caplog):
    whole = gzip.compress(busy_at(np.arange(10_000) / 1000).encode())
    _, cells = parse(whole[: len(whole) // 2], "trace.csv.gz")
    assert 4000 < len(cells) < 6000
    assert f"cut off after line {len(cells) + 1}," in caplog.text


@pytest.mark.parametrize("byte", [0, 12, -6], ids=["magic", "data", "checksum"])
def test_a_damaged_gzip_is_named(parse, byte):
    data = bytearray(gzip.compress(CLEAN.encode()))
    data[byte] ^= 0xFF
    with pytest.raises(InputError, match="gzip data is damaged"):
        parse(bytes(data), "trace.csv.gz")


def test_rounded_times_do_not_drift_over_ten_hours(tmp_path):
    slot_s = 0.1 / 111
    slots = np.concatenate([hour * 3_996_000 + np.arange(5000) for hour in range(11)])
    (tmp_path / "long.csv").write_text(busy_at(slots * slot_s))
    tracemalloc.start()
    with closing(TraceSource(tmp_path / "long.csv")) as source:
        busy = []
        for block in source.blocks():
            if not block.is_long_gap:
                assert len(block.cells) <= BLOCK_SLOTS
                busy.append(block.first_slot + np.flatnonzero(block.cells == BUSY))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(np.concatenate(busy), slots)
    assert source.band.slot_ms * slots[-1] == pytest.approx(slots[-1] * slot_s * 1000, abs=0.1)
    assert peak_bytes < 10e6


@pytest.mark.parametrize(("slot_ms", "decimals"), [(1.25, 4), (0.9009009, 4), (15, 3), (1 / 3, 6)])
def test_the_slot_is_found_among_missing_rows(parse, slot_ms, decimals):
    present = np.random.default_rng(0).random(30_000) < 0.3
    present[[0, -1]] = True
    band, cells = parse(busy_at(np.flatnonzero(present) * slot_ms / 1000, decimals))
    assert band.slot_ms == pytest.approx(slot_ms, rel=1e-5)
    np.testing.assert_array_equal(np.ravel(cells) == BUSY, present)


def test_merged_slots_are_busy_before_unknown_before_idle(parse):
    pairs = ["0", "0", "0", "1", "", "1", "0", "", "1"]
    text = "time_s,1000\n" + "".join(f"{n / 1000},{cell}\n" for n, cell in enumerate(pairs))
    assert parse(text, slot_ms=2) == (Band((1000,), 2.0), [[IDLE], [BUSY], [BUSY], [UNKNOWN]])


def test_merging_carries_across_blocks(parse):
    slots = np.arange(0, 21_000, 7)
    _, cells = parse("# slot_ms: 1\n" + busy_at(slots / 1000), slot_ms=3)
    np.testing.assert_array_equal(np.flatnonzero(np.ravel(cells) == BUSY), slots // 3)


@pytest.mark.parametrize("slot_ms", [1.5, 0.5, 0, -1, float("nan")])
def test_a_slot_that_is_no_multiple_is_refused(parse, slot_ms):
    with pytest.raises(InputError, match=r"slots of 1 ms.*whole multiple"):
        parse(CLEAN, slot_ms=slot_ms)


@pytest.mark.parametrize(
    ("name", "slot_ms", "shape"),
    [
        ("ble_connection", 0.9009009, (70_374, 1)),
        ("ble_hopping", 1.25, (120_000, 1)),
        ("periodic_interferers", 0.9009009, (67_488, 1)),
        ("tsch_network", 15, (120_000, 4)),
        ("wifi_library", 1, (120_000, 1)),
    ],
)
def test_real_traces(recordings, name, slot_ms, shape):
    band, cells = read(recordings / "traces" / f"{name}.csv.gz")
    assert (band.slot_ms, cells.shape) == (slot_ms, shape)
