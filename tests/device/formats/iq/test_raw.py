from contextlib import closing

import numpy as np
import pytest

from lullwatch_device.formats.iq.raw import IqFile
from lullwatch_device.formats.iq.signs import has_wrong_sign
from lullwatch_device.formats.iq.stored import BLOCK_SAMPLES
from lullwatch_device.values.stream import Capture, SampleFormat
from lullwatch_models.errors import InputError
from tests.support.recordings import bursty_iq


def capture_of(folder, name, **options):
    (folder / name).write_bytes(bytes(16))
    with closing(IqFile(folder / name, **options)) as source:
        return source.capture


@pytest.mark.parametrize("format", SampleFormat)
def test_each_format_streams_back_what_was_stored(tmp_path, format):
    iq = np.random.default_rng(0).integers(0, 127, (2 * BLOCK_SAMPLES + 5, 2)).astype(format.dtype)
    path = tmp_path / f"x_433.92M_250k.{format.name}"
    path.write_bytes(iq.tobytes() + b"\x01")  # The recorder was killed inside a sample.
    with closing(IqFile(path)) as source:
        runs = list(source.samples())
    assert source.capture == Capture(433_920_000, 250_000, format)
    assert source.duration_s == len(iq) / 250_000
    assert source.delay_s is None
    assert [run.first_sample for run in runs] == [0, BLOCK_SAMPLES, 2 * BLOCK_SAMPLES]
    np.testing.assert_array_equal(np.concatenate([run.iq for run in runs]), iq, strict=True)


@pytest.mark.parametrize(
    ("name", "center_hz", "rate_hz"),
    [
        ("g001_868.3M_1024k.cu8", 868_300_000, 1_024_000),
        ("G001_868,3M_1024K.CU8", 868_300_000, 1_024_000),
        ("acurite_5n1_433.92M_250k (copy).cu8", 433_920_000, 250_000),
        ("roof-446.1MHz-2.4Msps.cs16", 446_100_000, 2_400_000),
        ("x_f868.625M_s1.6M.cu8", 868_625_000, 1_600_000),
        ("x-f4.339200e+08-s2.500000e+05-t20240201120000.cfile", 433_920_000, 250_000),
        ("2024-02-01_12-00-00_2400000SPS_137100000Hz.s16", 137_100_000, 2_400_000),
        ("f2_s16_2024-02-28_433MHz_250k.u8", 433_000_000, 250_000),
        ("take_2_433p92MHz_250k.cu8", 433_920_000, 250_000),
        ("take_2_433MHz_250k.cu8", 433_000_000, 250_000),
        ("ec3k_250k.cu8", 0, 250_000),
        ("gqrx_20230806_151838_428000000_200000_fc.raw", 428_000_000, 200_000),
        ("RTL-SDR-20240105_101500-433_920MHz-1MSps-1MHz.complex16s", 433_920_000, 1_000_000),
        ("HackRF-2_405GHz-2_500MSps-1_750MHz.complex", 2_405_000_000, 2_500_000),
        ("RTL-SDR-868,3MHz-250KSps-250KHz.complex16u", 868_300_000, 250_000),
    ],
)
def test_the_name_gives_the_tuning(tmp_path, name, center_hz, rate_hz):
    capture = capture_of(tmp_path, name)
    assert (capture.center_hz, capture.sample_rate_hz) == (center_hz, rate_hz)


def test_options_override_the_name(tmp_path):
    capture = capture_of(tmp_path, "x_433M_2.4M_250k_10k.cu8", sample_rate_hz=10**6, center_hz=0)
    assert capture == Capture(0, 10**6)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x_250k.cu8", None, "does not exist"),
        ("x_250k.cu8", b"", "is empty"),
        ("x_250k.cf32", b"1234", "shorter than one sample"),
        ("x_250k.bin", b"12", r"\.cu8, \.cs8, \.cs16, \.cf32"),
        ("x_433.92M.cu8", b"12", "rate of .* is unknown.*--rate"),
        ("capture_433_92MHz_250k.cu8", b"12", "92,000,000 Hz or 433,920,000 Hz.*--center"),
        ("x_2-45GHz_250k.cu8", b"12", "2,450,000,000 Hz or 45,000,000,000 Hz"),
        ("x_868MHz_2_4Msps.cu8", b"12", "2,400,000 Hz or 4,000,000 Hz.*--rate"),
        ("BBD_0001.C16", b"1234", r"rate of .* is unknown.*\.TXT"),
        ("x_0k.cu8", b"12", "rate of 0 Hz"),
        ("x_10k_250k.cu8", b"12", "10,000 Hz or 250,000 Hz.*--rate"),
        ("x_433M_2.4M_250k.cu8", b"12", "2,400,000 Hz or 433,000,000 Hz.*--center"),
    ],
)
def test_a_bad_file_gives_one_clear_error(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        IqFile(tmp_path / name)


@pytest.mark.parametrize(
    ("suffix", "format"), [("C16", SampleFormat.CS16), ("C8", SampleFormat.CS8)]
)
def test_a_portapack_s_note_gives_the_tuning(tmp_path, suffix, format):
    (tmp_path / "BBD_0001.TXT").write_text("sample_rate=500000\r\ncenter_frequency=433920000\r\n")
    assert capture_of(tmp_path, f"BBD_0001.{suffix}") == Capture(433_920_000, 500_000, format)


def read_bytes(path, values, is_signed, **options):
    (np.clip(np.rint(values), -128, 127) + (0 if is_signed else 128)).astype(int).astype(
        "u1"
    ).tofile(path)
    with closing(IqFile(path, **options)) as source:
        return sum(len(run.iq) for run in source.samples())


@pytest.mark.parametrize("gain", [0.3, 1, 5])
@pytest.mark.parametrize(("suffix", "other"), [("cu8", "cs8"), ("cs8", "cu8")])
def test_bytes_of_the_other_sign_are_named(tmp_path, gain, suffix, other):
    values = gain * bursty_iq(250_000, np.arange(100) % 50 < 30, 40_000)
    path, is_signed = tmp_path / f"x_250k.{suffix}", other == "cs8"
    with pytest.raises(InputError, match=f"--format {other}"):
        read_bytes(path, values, is_signed)
    assert read_bytes(path, values, is_signed, format=other) == 25_000


@pytest.mark.parametrize("gain", [8, 12, 30, 1000])
@pytest.mark.parametrize("offset_hz", [0, 1000, 62_500])
def test_clipping_is_not_taken_for_the_other_sign(tmp_path, gain, offset_hz):
    clean, noisy = (bursty_iq(250_000, np.full(20, strength), offset_hz) for strength in (10, 1))
    for values in (clean * gain / 10, noisy * gain):
        assert read_bytes(tmp_path / "x_250k.cu8", values, is_signed=False) == 5000


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        IqFile(tmp_path)


def test_the_names_of_real_recordings(recordings):
    paths = sorted((recordings / "iq").glob("*.cu8"))
    assert paths
    for path in paths:
        with closing(IqFile(path)) as source:
            assert source.capture.sample_rate_hz == 250_000
            assert source.capture.center_hz in (433_920_000, 868_300_000)


def test_a_real_capture_that_clips_hard_has_the_right_sign(recordings):
    iq = np.fromfile(recordings / "files" / "ook_overshoot.complex16s", "i1").reshape(-1, 2)
    starts = range(0, len(iq), 4096)
    assert not any(has_wrong_sign(iq[at : at + 4096], SampleFormat.CS8) for at in starts)


def test_real_recordings_with_their_own_sign_and_the_other(recordings):
    noticed = []
    for path in (recordings / "iq").glob("*.cu8"):
        iq = np.fromfile(path, "u1", 2**19).reshape(-1, 2)
        starts = range(0, len(iq), 8192)
        assert not any(has_wrong_sign(iq[at : at + 8192], SampleFormat.CU8) for at in starts), path
        noticed.append(has_wrong_sign(iq.view("i1"), SampleFormat.CS8))
    assert np.mean(noticed) > 0.9  # One opens with a spur that is louder than its noise.
