import gzip
import json
import re
import subprocess
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from lullwatch_device.config.channels import Channels
from lullwatch_device.formats.events import tunings
from lullwatch_device.formats.events.reader import EventLog
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.support.recordings import events_text

# Sender 1 sends each packet again after 0.2 s, and rtl_433 reports the first one twice.
EVENTS = [(0, 1, 433.9), (0, 1, 433.9), (0.2, 1, 433.9), (3.52, 2, 433.94), (30, 1, 433.9)]
BUSY_SLOTS = [0, 1, 2, 3, 4, 70, 600]
SENT = [(0, 0, "Nexus-TH id 1"), (70, 0, "Nexus-TH id 2"), (600, 0, "Nexus-TH id 1")]
CLEAN = events_text(EVENTS)
ROWS = CLEAN.splitlines(keepends=True)
STATISTICS = (
    '{"time" : "2024-02-01T12:%s", "frames" : {"count" : 7}, "stats" : [{"device" : 19}]}\n'
)
SYSLOG = "<165>1 2024-02-01T11:00:00Z pi rtl_433 - - - "


def as_csv(columns="time,msg,freq,freq1,model,id,humidity", rows=ROWS):
    names = columns.split(",")
    lines = (",".join(str(json.loads(row).get(name, "")) for name in names) for row in rows)
    return "\n".join([columns, *lines]) + "\n"


def timed(spell):
    return re.sub(r"2024-02-01T12:00:([\d.]+)", lambda time: spell(time[1]), CLEAN)


@pytest.fixture
def read(tmp_path):
    def read(content, channels=None, name="log.json", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        sent = []
        with closing(EventLog(tmp_path / name, channels, **options)) as log:
            log.taps.append(lambda *transmission: sent.append(transmission))
            blocks = list(log.blocks())
        assert [one.first_slot for one in blocks[1:]] == [one.end_slot for one in blocks[:-1]]
        assert blocks[-1].end_slot * log.band.slot_ms / 1000 == pytest.approx(log.duration_s)
        return log, np.concatenate([block.cells for block in blocks]), sent

    return read


FORMS = {
    "iso": CLEAN,
    "local": CLEAN.replace("01T", "01 "),
    "utc": timed("2024-02-01T11:00:{}Z".format),
    "zone": timed("2024-02-01 12:00:{}+0100".format),
    "unix": timed("17067888{}".format),
    "unix with a zone": timed("17067888{}+0100".format),
    "unix as a number": re.sub(r'"(17[\d.]+)"', r"\1", timed("17067888{}".format)),
    "relative": timed("@{}s".format),
    "through a spreadsheet": timed("2/1/2024 12:00:{} PM".format),
    "fsk": re.sub(r'"freq" : ([\d.]+)', r'"freq1" : \1, "freq2" : 433.92', CLEAN),
    "statistics": STATISTICS % "00:00" + "".join([*ROWS[:4], STATISTICS % "00:09", ROWS[4]]),
    "messages": "rtl_433 version 22.11\n" + CLEAN.replace("\n", "\nTuned to 433.920MHz.\n\n"),
    "from MQTT": CLEAN.replace("{", "rtl_433/pi/events {"),
    "an array": "[\n" + ",\n".join(CLEAN.splitlines()) + "\n]\n",
    "an array on one line": "[" + ",".join(CLEAN.splitlines()) + "]",
    "syslog with no line ends": CLEAN.replace("\n", "").replace("{", SYSLOG + "{"),
    "a frequency of 0": ROWS[0].replace("433.9", "0") + "".join(ROWS[1:]),
    "an offset from no tuning": ROWS[0].replace("433.9", "-0.021") + "".join(ROWS[1:]),
    "a little out of order": "".join(ROWS[n] for n in (3, 0, 1, 2, 4)),
    "cut off": CLEAN + ROWS[4][:-9],
    "cut off, then restarted": "".join([*ROWS[:3], ROWS[3][:50], *ROWS[3:]]),
    "csv": as_csv(),
    "csv, restarted": as_csv(rows=ROWS[:3]) + as_csv("time,model,id,freq", ROWS[3:]),
    "csv, cut off": as_csv() + "2024-02-01T12:00:40.000000,,433.9,,Nexus-TH,1",
    "csv with an escaped comma": as_csv().replace(",,433", r",a\,b,433"),
    "csv with semicolons": "\ufeffRoof\r\n" + as_csv().replace(",", ";").replace(".", ","),
    "csv in quotes": re.sub(r"[^,\n]+", r'"\g<0>"', as_csv()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_log(read, form):
    log, cells, sent = read(FORMS[form])
    assert (log.band.channels_hz, log.band.slot_ms) == ((433_920_000,), 50)
    assert np.flatnonzero(cells != IDLE).tolist() == BUSY_SLOTS
    assert (len(cells), cells.min(), sent) == (601, IDLE, SENT)
    assert "Undecoded traffic is missing" in log.caveat


@pytest.mark.parametrize(
    ("form", "start"),
    [
        ("a little out of order", datetime(2024, 2, 1, 12)),
        ("zone", datetime(2024, 2, 1, 11, tzinfo=UTC)),
        ("unix", datetime(2024, 2, 1, 12, tzinfo=UTC)),
        ("relative", None),
        ("through a spreadsheet", None),
    ],
)
def test_the_start_time(read, form, start):
    assert read(FORMS[form])[0].start_time == start


@pytest.mark.parametrize("form", ["iso", "zone", "unix", "csv"])
def test_whole_seconds_give_slots_of_a_second(read, form):
    log, cells, sent = read(re.sub(r"\.\d{6}", "", FORMS[form]))
    assert (log.band.slot_ms, np.flatnonzero(cells).tolist()) == (1000, [0, 3, 30])
    assert [slot for slot, *_ in sent] == [0, 3, 30]


def test_with_no_frequencies_there_is_one_channel_and_the_caveat_says_where(read):
    text = re.sub(r', "freq" : [\d.]+', "", CLEAN)
    log, cells, _ = read(gzip.compress(text.encode()), name="log.json.gz", center_hz=868_300_000)
    assert (log.band.channels_hz, np.flatnonzero(cells).tolist()) == ((868_300_000,), BUSY_SLOTS)
    assert "868.3 MHz" in log.caveat


def test_a_plan_s_channels_are_unknown_outside_what_the_receiver_surely_heard(read):
    _, cells, _ = read(
        CLEAN, Channels((433_900_000, 433_920_000, 433_940_000, 434_500_000), 20_000)
    )
    assert (cells == BUSY).sum(axis=0).tolist() == [6, 0, 1, 0]
    assert (cells == UNKNOWN).mean(axis=0).tolist() == [0, 0, 0, 1]
    with pytest.raises(InputError, match=r"No channel of the plan .* 433\.9 to 433\.94 MHz"):
        read(CLEAN, Channels((868_100_000,), 125_000))


def test_an_outage_is_unknown_unless_statistics_show_that_the_receiver_ran(read):
    before, after = (events_text((t + 30 * n, 1, 433.9) for n in range(20)) for t in (0, 3000))
    cells = read(before + after, slot_ms=1000)[1]
    assert np.flatnonzero(cells == UNKNOWN).tolist() == list(range(571, 3000))
    statistics = "".join(STATISTICS % f"{minute}:00" for minute in (10, 20, 30, 40))
    assert (read(before + statistics + after)[1] != UNKNOWN).all()


def test_a_receiver_that_hops_is_deaf_to_the_band_that_it_left(read):
    events = [(t, t % 3, 868.3 if t // 600 % 2 else 433.92) for t in range(0, 2400, 10)]
    log, cells, _ = read(events_text(events), slot_ms=10_000)
    assert log.band.channels_hz == (433_920_000, 868_300_000)
    assert cells.tolist() == ([[BUSY, UNKNOWN]] * 60 + [[UNKNOWN, BUSY]] * 60) * 2


def random_times(count=600, duration_s=1800, seed=0):
    return np.sort(np.random.default_rng(seed).uniform(0, duration_s, count)).tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("mhz", "dwell_s"),
    [
        ((433.92, 868.3), 10),
        ((433.92, 868.3), 30),
        ((433.92, 434.3), 60),
        ((433.92, 434.9), 600),
        ((315, 433.92, 868.3), 45),
    ],
)
def test_each_band_of_a_hopping_receiver_is_heard_only_in_its_turn(read, mhz, dwell_s, seed):
    times_s = random_times(seed=seed)
    events = [(t, n % 7, mhz[int(t // dwell_s) % len(mhz)]) for n, t in enumerate(times_s)]
    log, cells, _ = read(events_text(events))
    turns = (times_s[0] + np.arange(len(cells)) / 20) // dwell_s % len(mhz)
    is_tuned, is_heard = turns[:, None] == np.arange(len(mhz)), cells != UNKNOWN
    assert "hopped" in log.caveat
    assert is_heard[is_tuned].mean() > 1 - 4 / dwell_s - 0.03  # A silence is 3 s, on average.
    assert is_tuned[is_heard].mean() > 0.9


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("mhz", [434.3, 868.3])
@pytest.mark.parametrize("in_clumps", [False, True])
def test_bands_that_are_heard_at_once_are_no_hops(read, mhz, in_clumps, seed):
    others_s = random_times(100, seed=seed + 9)
    if in_clumps:  # As from the tyres of passing cars.
        others_s = [t + 2 * n for t in others_s[::10] for n in range(10)]
    events = [(t, 1, 433.92) for t in random_times(200, seed=seed)] + [
        (t, 2, mhz) for t in others_s
    ]
    log, cells, _ = read(events_text(sorted(events)), slot_ms=1000)
    assert "hopped" not in log.caveat
    assert (cells[:, 0] != UNKNOWN).mean() > 0.95


def test_a_hop_that_the_log_announces_counts_even_if_the_other_band_is_silent(read):
    hop = '{"time" : "2024-02-01T12:%s", "center_frequency" : %d}\n'
    text = events_text([(0, 1, 433.9)]) + hop % ("00:30", 868_300_000) + STATISTICS % "00:40"
    text += hop % ("01:00", 433_920_000) + events_text([(70, 1, 433.9)])
    cells = read(text, slot_ms=1000)[1]
    assert np.flatnonzero(cells == UNKNOWN).tolist() == list(range(30, 60))


def test_datagrams_on_one_line_may_be_longer_than_any_row(read, caplog):
    text = events_text((n, n, 433.9) for n in range(5000)).replace("{", SYSLOG + "{")
    assert (len(read(text.replace("\n", ""), slot_ms=1000)[2]), caplog.text) == (5000, "")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("apart_s", [-20, 120, 3600, -7200, -1.7e9])
@pytest.mark.parametrize("every", [2, 50, 400])
def test_two_clocks_in_one_log_are_read_as_one(read, apart_s, every, seed):
    times_s = random_times(seed=seed)
    events = [(t + apart_s * (n % every == 1), n, 433.9) for n, t in enumerate(times_s)]
    log, _, sent = read(events_text(events), slot_ms=1000)
    read_s = {name: slot for slot, _, name in sent}
    errors_s = [read_s[f"Nexus-TH id {n}"] - t + times_s[0] for n, t in enumerate(times_s)]
    assert max(np.abs(errors_s)) < 22
    assert "two clocks" in log.caveat


def test_a_length_that_the_log_gives_is_used_and_a_guess_is_named(read):
    text = events_text((10 * n, 1, 433.9) for n in range(30))
    log = read(text)[0]
    assert (log.evidence, "is a guess" in log.caveat) == ("bursts", True)
    for length_s in (0.02, 0.94):
        log, cells, _ = read(text.replace("}", f', "duration" : {1e6 * length_s:.0f}}}'))
        assert (log.evidence, "guess" in log.caveat) == ("loss", False)
        assert (cells == BUSY).mean() == pytest.approx(length_s / 10, rel=0.05)


def test_the_end_of_summer_time_keeps_each_sender_s_period(read, caplog):
    times_s = [0, 60, 120, 180 - 3600, 240 - 3600]
    sent = read(events_text((t, 1, 433.9) for t in times_s), slot_ms=1000)[2]
    assert ([slot for slot, *_ in sent], caplog.text) == ([0, 60, 120, 180, 240], "")


def test_a_clock_that_is_set_back_loses_no_event(read, caplog):
    assert len(read(events_text((t, t, 433.9) for t in [0, 60, 120, -9000, -8940]))[2]) == 5
    assert "clock goes back 1 time" in caplog.text


def test_a_sender_s_name_stays_one_short_line(read):
    name = read(CLEAN.replace("Nexus-TH", "\\u001b[2J\\n" + "x" * 999))[2][0][2]
    assert (name[:6], len(name)) == (" [2J x", 80)


REFUSED = {
    "line 1: the event has no time.*-M time": re.sub(r'"time" : "\S+", ', "", CLEAN),
    "line 4: 'soon' is not a date": CLEAN.replace("2024-02-01T12:00:03.520000", "soon"),
    "line 4: 'high' is not a frequency": CLEAN.replace("433.94", '"high"'),
    "line 6: .* over 366 days": CLEAN + ROWS[0].replace("2024", "2042"),
    "run backwards": events_text((-60 * n, 1, 433.9) for n in range(9)),
    "several clocks": events_text((10 * n + 4000 * (n % 3), n, 433.9) for n in range(60)),
    "line 1: the line reaches the limit": "{" * 300_000,
    "holds no event": json.dumps(json.loads(ROWS[0]), indent=1),
    "limit of 20,000 rows in 5 s": ROWS[0] * 20_001,
    "limit of 32 separate bands": events_text((n, 1, 300 + 5 * n) for n in range(33)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(read, message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


def test_memory_does_not_grow_with_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(tunings, "MAX_TIMES", 500)

    def peak_bytes(events):
        # Each day ends early, and no sender is ever heard twice.
        rows = ((n // 500 * 86_400 + n % 500 * 10, n, 433.9) for n in range(events))
        (tmp_path / "log.json").write_text(events_text(rows))
        tracemalloc.start()
        with closing(EventLog(tmp_path / "log.json")) as log:
            heard = (block.cells for block in log.blocks() if not block.is_long_gap)
            assert sum((cells == BUSY).sum() for cells in heard) == events
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(3000) < peak_bytes(600) + 50_000


@pytest.mark.parametrize("format", ["json", "csv"])
def test_what_rtl_433_writes_lies_where_it_found_the_bursts(read, program, recordings, format):
    path = recordings / "iq" / "f007th_five_sensors_433.92M_250k.cu8"
    command = [program("rtl_433"), "-r", path, "-F", format, "-M", "level", "-M", "stats"]
    log, _, sent = read(subprocess.run(command, capture_output=True, check=True).stdout)
    bursts = np.genfromtxt(path.with_suffix(".bursts.csv"), delimiter=",", names=True)
    starts_s = bursts["start_s"][bursts["decoded"] == 1]
    assert [slot / 20 for slot, *_ in sent] == pytest.approx(starts_s - starts_s[0], abs=0.05)
    assert sent[0][2] == "Ambientweather-F007TH id 37 channel 5"
    assert log.band.channels_hz == (pytest.approx(433.92e6, abs=125e3),)


def test_a_real_log(read, recordings):
    log, cells, sent = read((recordings / "files" / "rtl_433_events.json").read_bytes())
    assert (log.duration_s, cells.min()) == (pytest.approx(255, abs=1), IDLE)
    assert {"Acurite-606TX id 1", "inFactory-TH id 2"} <= {name for *_, name in sent}
