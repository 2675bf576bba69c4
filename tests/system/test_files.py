"""Other programs' files in, and SigMF out."""

import gzip
import io
import json
import subprocess
import sys
from datetime import datetime
from itertools import islice

import numpy as np
import pytest
import sigmf

from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.main import run as run_here
from lullwatch_host.cli.options import ListenOptions
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.support.command import advice_in, start, succeed
from tests.support.recordings import bursty_iq, events_text, sdriq_bytes, wav_bytes, write_sigmf

ON_AIR = np.arange(500) % 100 >= 70
IQ = np.rint(bursty_iq(250_000, ON_AIR, 62_500))


def heard(path, **options):
    with listen(str(path), ListenOptions(**options), read_ahead=True) as listening:
        return listening.band, np.concatenate([block.cells for block in listening.blocks(None)])


@pytest.fixture
def lullwatch(capsys):
    """Runs a command in this process, which saves its start-up."""

    def command(*arguments, status=0):
        assert run_here(list(map(str, arguments))) == status
        said = capsys.readouterr()
        return said.err if status else said.out

    return command


def assert_valid(meta):
    sigmf.fromfile(meta).validate()


FILES = {
    "g001_433.92M_250k.cu8.gz": gzip.compress((IQ + 128).astype("u1").tobytes()),
    "gqrx_20240201_120000_433920000_250000_fc.raw": (IQ / 128).astype("<f4").tobytes(),
    "RTL-SDR-20240201_120000-433_920MHz-250KSps-250KHz.complex16s": IQ.astype("i1").tobytes(),
    "HackRF-433_920MHz-250KSps.complex32u": (IQ * 256 + 2**15).astype("<u2").tobytes(),
    "x_f433.92M_s250k.s16": (IQ * 256).astype("<i2").tobytes(),
    "x.sdriq": sdriq_bytes((IQ * 2**16).astype("<i4").tobytes(), 250_000, 433_920_000, 24),
    "SDRSharp_20240201_120000Z_433920000Hz_IQ.WAV": wav_bytes(
        (IQ * 256).astype("<i2").tobytes(), 250_000, 16
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_each_program_s_file_needs_no_option(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    band, cells = heard(tmp_path / name)
    assert band.channels_hz[6] == 433_982_500
    assert (cells[:, 6] == ON_AIR).mean() > 0.98


def test_standard_input_gives_the_advice_of_the_file(iq_file, lullwatch, monkeypatch):
    with iq_file.open("rb") as samples:
        piped = succeed("agent", "-", "--rate=250k", "--center=433.92M", "--json", stdin=samples)
    assert advice_in(piped) == advice_in(succeed("agent", iq_file, "--json")) != []
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    assert "No samples came" in lullwatch("survey", "-", "--rate=250k", status=2)


def test_a_retuned_recording_is_unknown_where_it_was_not_tuned(tmp_path, lullwatch):
    captures = [
        {"sample_start": 0, "frequency": 868e6},
        {"sample_start": len(IQ), "frequency": 433e6},
    ]
    data = np.concatenate([IQ, IQ[:, ::-1]]).astype("i1").tobytes()  # Swapping mirrors the tone.
    meta = write_sigmf(tmp_path / "x.sigmf-meta", data, "ci8", 250_000, captures)
    band, cells = heard(meta)
    assert (band.channels_hz[1], band.channels_hz[14]) == (432_937_500, 868_062_500)
    assert (cells[:500, :8] == UNKNOWN).all()
    assert (cells[500:, 8:] == UNKNOWN).all()
    assert (np.array([cells[:500, 14], cells[500:, 1]]) == ON_AIR).mean() > 0.98

    copy = tmp_path / "copy.sigmf-meta"
    lullwatch("record", meta, "-o", copy)
    assert_valid(copy)
    np.testing.assert_array_equal(heard(copy)[1], cells)


def test_record_writes_valid_sigmf_with_the_bursts(iq_file, tmp_path, lullwatch):
    meta, data = tmp_path / "x.sigmf-meta", tmp_path / "x.sigmf-data"
    lullwatch("record", iq_file, "-o", meta, "--duration", 0.99)
    assert_valid(meta)
    assert data.read_bytes() == iq_file.read_bytes()[: 2 * 247_500]
    annotations = json.loads(meta.read_text())["annotations"]
    bursts = [one for one in annotations if one["core:sample_count"] > 1000]
    assert [one["core:sample_start"] for one in bursts] == list(range(17_500, 250_000, 25_000))
    assert {one["core:freq_lower_edge"] for one in bursts} == {433_970_000}

    assert "also the input" in lullwatch("record", data, "-o", meta, "--force", status=2)
    meta.unlink()
    assert "x.sigmf-data already exists" in lullwatch("record", iq_file, "-o", meta, status=2)
    assert "--iq" in lullwatch("record", "sim:tdma", "-o", tmp_path / "y.sigmf-meta", status=2)


def jumping_trace(folder):
    rows = "".join(f"{9000 * n},0,1\n{9000 * n}.001,0,0\n" for n in range(21))
    (folder / "x.csv").write_text(f"# slot_ms: 1\ntime_s,1000,2000\n{rows}")
    return folder / "x.csv", 180_000.002


def paused_sigmf(folder):
    captures = [
        {"sample_start": 0, "datetime": "2024-02-01T00:00:00Z"},
        {"sample_start": len(IQ), "datetime": "2024-02-01T22:00:00Z"},
    ]
    data = np.tile(IQ, (2, 1)).astype("i1").tobytes()
    return write_sigmf(folder / "x.sigmf-meta", data, "ci8", 250_000, captures), 79_200.5


@pytest.mark.parametrize("make", [jumping_trace, paused_sigmf])
def test_long_gaps_keep_their_time_and_make_no_work(tmp_path, lullwatch, make):
    source, duration_s = make(tmp_path)
    copy = tmp_path / "copy.csv"
    lullwatch("record", source, "-o", copy)
    assert len(copy.read_text().splitlines()) < 1100
    for path in (source, copy):
        assert json.loads(lullwatch("survey", path, "--json"))["duration_s"] == duration_s
    advice = advice_in(succeed("agent", source, "--json"))
    assert len(advice) < 200
    assert advice[-1]["slot"] / 1000 == pytest.approx(duration_s, abs=0.05)


def test_a_trace_remembers_its_frame_its_start_and_its_caveat(tmp_path, lullwatch):
    log, trace = tmp_path / "log.json", tmp_path / "trace.csv"
    log.write_text(events_text((time_s, 1, 433.9) for time_s in (0, 30)))
    lullwatch("record", log, "-o", trace, "--packet-ms", 1500)
    for options, frame_slots in [({}, 30), ({"slot_ms": 100}, 15), ({"frame_slots": 12}, 12)]:
        with listen(str(trace), ListenOptions(**options)) as listening:
            assert listening.horizon.frame_slots == frame_slots
            assert listening.opened.start_time == datetime(2024, 2, 1, 12)
            assert "Undecoded traffic" in listening.opened.caveat
            assert listening.opened.evidence == "bursts"


def test_no_command_gives_a_loss_that_its_source_cannot_show(tmp_path, lullwatch):
    log = tmp_path / "log.json"
    log.write_text(events_text((1.5 * n + n % 3 / 4, 1, 433.9) for n in range(200)))
    assert "can't show when bursts end" in lullwatch("link", log)
    assert json.loads(lullwatch("survey", log, "--json"))["channels"][0]["lbt_loss"] is None
    report = json.loads(lullwatch("eval", log, "--json"))
    assert (report["evidence"], set(report["modes"]["model"].values())) == ("bursts", {None})
    assert report["forecasts"]["model"]["brier_skill"] is not None
    assert "budget" not in report["verdict"]
    assert "collisions on" not in lullwatch("eval", log)


@pytest.mark.realtime
def test_a_dongle_is_recorded_as_sigmf_with_its_time(standin, iq_file, tmp_path):
    standin.play(iq_file)
    meta = tmp_path / "live.sigmf-meta"
    succeed("record", "rtlsdr:", "--rate=250k", "--center=433.92M", "--duration=1", "-o", meta)
    assert_valid(meta)
    first = json.loads(meta.read_text())["captures"][0]
    assert (first["core:frequency"], first["core:datetime"][-1]) == (433_920_000, "Z")
    assert (heard(meta)[1][:, 6] == BUSY).mean() == pytest.approx(0.3, abs=0.05)


@pytest.mark.realtime
def test_what_an_agent_records_and_what_is_pulled_keep_its_frame(tmp_path, lullwatch):
    recorded, pulled, state = tmp_path / "a.csv", tmp_path / "b.csv", f"--state-dir={tmp_path}"
    options = "--realtime", "--json", "--packet-ms=30", "--record", recorded, state
    with start("agent", "sim:three", *options) as agent:
        try:
            assert len(list(islice(agent.stdout, 5))) == 5
            lullwatch("pull", "-o", pulled, state)
        finally:
            agent.terminate()
            agent.communicate()
    for trace in (recorded, pulled):
        with listen(str(trace), ListenOptions()) as listening:
            assert listening.horizon.frame_slots * listening.band.slot_ms == 30


def test_the_agent_does_not_import_the_sigmf_library():
    check = "import sys, lullwatch_host.agent.command; sys.exit('sigmf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


@pytest.mark.parametrize(
    ("name", "rate_hz", "slots"),
    [
        ("rtl_power_no_final_newline.csv", None, 90),
        ("rtl_power_1bin_1000hops.csv.gz", None, 19),
        ("rtl_power_quicklook_small.csv", None, 30),
        ("hackrf_sweep.csv", None, 1),
        ("adsb_offair_2m.sigmf-meta", None, 200),
        ("adsb_offair_2m.sigmf-data", None, 200),
        ("ook_overshoot.complex16s", 1_000_000, 311),
        ("vdl2_model_16b_1050kHz.wav", 1_050_000, 376),
    ],
)
def test_real_files_are_read_to_their_end(recordings, name, rate_hz, slots):
    assert len(heard(recordings / "files" / name, sample_rate_hz=rate_hz)[1]) == slots


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("rtl_power_damaged_gzip.csv.gz", "gzip data is damaged .CRC"),
        ("sigmf_logo.sigmf-meta", "not IQ"),
        ("ntia_meta_only.sigmf-meta", r"ntia_meta_only\.sigmf-data is missing"),
        ("enocean.complex", "--rate"),
        ("vdl2_model_16b_1050kHz.wav", r"44\.1 kHz.*1050 kHz"),
    ],
)
def test_real_files_are_refused_with_their_cause(recordings, name, message):
    with pytest.raises(InputError, match=message):
        heard(recordings / "files" / name)


def test_real_stations_that_never_stop_read_busy(recordings):
    band, cells = heard(recordings / "files" / "fm_90_103MHz_2h.csv.gz", channels=128)
    column = {
        mhz: np.abs(np.array(band.channels_hz) - mhz * 1e6).argmin()
        for mhz in (90.4, 91.2, 93.5, 99.0, 101.7, 94.6)
    }
    assert len(cells) == 720
    assert (cells[:, column.pop(94.6)] == IDLE).all()
    assert (cells[:, list(column.values())] == BUSY).all()


def test_real_nans_are_unknown(recordings, tmp_path):
    plan = tmp_path / "one_bin.toml"
    plan.write_text("[channels]\nhz = [91_257_330]\nwidth_hz = 50_000\n")
    _, cells = heard(recordings / "files" / "rtl_power_nan.csv.gz", plan=str(plan))
    assert cells[0, 0] == UNKNOWN


def test_real_bursts_lie_where_urh_shows_them(recordings):
    _, cells = heard(recordings / "files" / "enocean.complex", sample_rate_hz=1_000_000)
    busy_ms = set(np.flatnonzero((cells[:, 3:5] == BUSY).all(axis=1)))
    assert {2, 3, 4, 21, 22, 23, 44, 45, 46, 47} <= busy_ms
    assert not busy_ms & {*range(8, 19), *range(26, 43)}
