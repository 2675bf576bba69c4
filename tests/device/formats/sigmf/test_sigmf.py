import gzip
import hashlib
import json
import tarfile
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest
import sigmf

from lullwatch_device.config.channels import Channels
from lullwatch_device.formats.sigmf.metadata import MAX_CAPTURES, MAX_META_BYTES
from lullwatch_device.formats.sigmf.reader import SigmfFile
from lullwatch_device.formats.sigmf.writer import SigmfWriter
from lullwatch_device.values.stream import Capture, Samples
from lullwatch_models.errors import InputError, RunError
from tests.support.recordings import write_sigmf

VALUES = np.random.default_rng(0).uniform(-0.9, 0.9, (300, 2))
BYTES = np.arange(200, dtype=np.uint8)
AT_433 = {"sample_start": 0, "frequency": 433.92e6}


@pytest.fixture
def meta(tmp_path):
    return tmp_path / "x.sigmf-meta"


def runs_of(path):
    with closing(SigmfFile(path)) as source:
        return source.capture, list(source.samples())


@pytest.mark.parametrize(
    ("datatype", "stored"),
    [
        ("cf32_le", VALUES.astype("<f4")),
        ("cf32_be", VALUES.astype(">f4")),
        ("cf64_le", VALUES),
        ("ci32_le", (VALUES * 2**31).astype("<i4")),
        ("ci16_be", (VALUES * 2**15).astype(">i2")),
        ("cu16_le", ((VALUES + 1) * 2**15).astype("<u2")),
        ("cu32_be", ((VALUES + 1) * 2**31).astype(">u4")),
        ("ci8", (VALUES * 128).astype("i1")),
        ("cu8", ((VALUES + 1) * 128).astype("u1")),
    ],
)
def test_every_datatype_gives_the_same_samples(meta, datatype, stored):
    capture, [run] = runs_of(write_sigmf(meta, stored.tobytes(), datatype, 1e6, [AT_433]))
    assert (capture.center_hz, capture.sample_rate_hz) == (433_920_000, 1_000_000)
    assert run.iq.dtype == capture.format.dtype
    scaled = (run.iq - capture.format.zero) / capture.format.full_scale
    np.testing.assert_allclose(scaled, VALUES, atol=0.02)


@pytest.mark.parametrize("suffix", [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"])
def test_it_reads_the_archives_that_the_library_writes(tmp_path, suffix):
    recording = sigmf.fromarray(VALUES.astype("<f4").view(np.complex64).ravel())
    recording.set_global_field("core:sample_rate", 1e6)
    recording.tofile(tmp_path / f"x{suffix}")
    _, [run] = runs_of(tmp_path / f"x{suffix}")
    np.testing.assert_array_equal(run.iq, VALUES.astype("<f4"))


@pytest.mark.parametrize(
    ("first", "second", "resumes_at"),
    [
        ({}, {}, 40),
        ({}, {"global_index": 1000}, 1000),
        ({"global_index": 5000}, {"global_index": 5100}, 100),
        ({"datetime": "2024-02-01T23:59:59.5Z"}, {"datetime": "2024-02-02T00:00:01Z"}, 1500),
        ({"datetime": "2024-02-01T00:00:00.5Z"}, {"datetime": "2024-02-01T00:00:00.55Z"}, 40),
    ],
)
def test_a_later_capture_keeps_its_true_time(meta, first, second, resumes_at):
    captures = [AT_433 | first, {"sample_start": 40} | second]
    _, runs = runs_of(write_sigmf(meta, BYTES, "cu8", 1000, captures))
    assert [(run.first_sample, len(run.iq)) for run in runs] == [(0, 40), (resumes_at, 60)]


def test_headers_trailers_and_an_offset_are_left_out(meta):
    captures = [{"sample_start": 500, "header_bytes": 4}, {"sample_start": 510, "header_bytes": 6}]
    write_sigmf(meta, BYTES, "cu8", 1000, captures, offset=500, trailing_bytes=10, dataset="y.bin")
    meta.with_suffix(".sigmf-data").rename(meta.with_name("y.bin"))
    values = np.concatenate([run.iq for run in runs_of(meta)[1]]).ravel()
    assert values.tolist() == [*range(4, 24), *range(30, 190)]


@pytest.mark.parametrize(
    ("message", "changes"),
    [
        ("not IQ", {"datatype": "ri16_le"}),
        ("core:datatype", {"datatype": "complex"}),
        ("interleaves 2", {"num_channels": 2}),
        ("rate of .* is unknown.*--rate", {"rate_hz": None}),
        ("shorter than one sample", {"data": b"1"}),
        ("out of order", {"captures": [{"sample_start": 9}, {"sample_start": 0}]}),
        ("length <= 10000", {"captures": [AT_433] * (MAX_CAPTURES + 1)}),
        ("limit of 86,400 s", {"captures": [AT_433, {"sample_start": 9, "global_index": 10**12}]}),
        ("is damaged: .* core:sha512", {"sha512": hashlib.sha512(BYTES[1:]).hexdigest()}),
        ("limit of 32 MiB", {"description": "x" * MAX_META_BYTES}),
    ],
)
def test_bad_metadata_is_refused(meta, message, changes):
    good = {"data": BYTES, "datatype": "cu8", "rate_hz": 1000, "captures": [AT_433]}
    with pytest.raises(InputError, match=message):
        SigmfFile(write_sigmf(meta, **good | changes))


@pytest.mark.parametrize(("given", "lost"), [("meta", "data"), ("data", "meta")])
def test_the_missing_half_of_a_pair_is_named(meta, given, lost):
    write_sigmf(meta, BYTES, "cu8", 1000, [AT_433]).with_suffix(f".sigmf-{lost}").unlink()
    with pytest.raises(InputError, match=rf"x\.sigmf-{lost}.* missing"):
        SigmfFile(meta.with_suffix(f".sigmf-{given}"))


def test_a_bad_archive_is_refused(meta):
    archive = write_sigmf(meta, BYTES, "cu8", 1000, [AT_433]).with_suffix(".sigmf")
    with tarfile.open(archive, "w") as tar:
        tar.add(meta, "x/x.sigmf-meta")
    with pytest.raises(InputError, match=r"lacks the file 'x\.sigmf-data'"):
        SigmfFile(archive)
    archive.write_bytes(BYTES.tobytes())
    with pytest.raises(InputError, match="can't be read"):
        SigmfFile(archive)


def test_a_hash_that_matches_and_the_start_time(meta):
    captures = [AT_433 | {"datetime": "2024-02-01T12:00:00Z"}]
    write_sigmf(
        meta, BYTES, "cu8", 1000, captures, sha512=hashlib.sha512(BYTES).hexdigest().upper()
    )
    with closing(SigmfFile(meta)) as source:
        assert next(source.samples()).iq.tobytes() == BYTES.tobytes()
        assert source.start_time == datetime(2024, 2, 1, 12, tzinfo=UTC)


def test_sdrangel_s_rates(meta):
    def with_rates(*rates_hz):
        captures = [AT_433 | {"sample_start": 9 * n, "rate": hz} for n, hz in enumerate(rates_hz)]
        text = write_sigmf(meta, BYTES, "cu8", 1000, captures).read_text()
        meta.write_text(text.replace("core:rate", "sdrangel:sample_rate"))
        return meta

    assert runs_of(with_rates(2000, 0, 2000))[0].sample_rate_hz == 2000
    with pytest.raises(InputError, match="changes to 2000 Hz at sample 9 "):
        SigmfFile(with_rates(0, 2000))


@pytest.mark.parametrize(
    ("kind", "size", "count", "message"),
    [
        (tarfile.XHDTYPE, 2**32, 1, "tar header over the limit of 64 KiB"),
        (tarfile.GNUTYPE_LONGNAME, 2**32, 1, "tar header over the limit of 64 KiB"),
        (tarfile.GNUTYPE_LONGNAME, 0, 999, "tar header over the limit of 64 KiB"),
        (tarfile.REGTYPE, 2**32, 1, "100 times its size"),
        (tarfile.DIRTYPE, 0, 1001, "limit of 1,000 files"),
    ],
)
def test_an_archive_that_would_be_long_work_is_refused_unread(tmp_path, kind, size, count, message):
    header = tarfile.TarInfo("x.sigmf-meta")
    header.type, header.size = kind, size
    (tmp_path / "x.sigmf.gz").write_bytes(gzip.compress(header.tobuf(tarfile.GNU_FORMAT) * count))
    with pytest.raises(InputError, match=message):
        SigmfFile(tmp_path / "x.sigmf.gz")


def test_a_recording_stops_at_the_most_captures_that_can_be_read(meta):
    capture, iq = Capture(433_920_000, 1000), BYTES.reshape(-1, 2)[:1]
    with closing(SigmfWriter(meta, capture, Channels((433_920_100,), 200), {})) as writer:
        for number in range(MAX_CAPTURES):
            writer.write(capture, Samples(2 * number, iq))
        with pytest.raises(RunError, match="limit of 10,000 captures"):
            writer.write(capture, Samples(2 * MAX_CAPTURES, iq))
    assert [run.first_sample for run in runs_of(meta)[1]] == list(range(0, 2 * MAX_CAPTURES, 2))


def test_a_gap_is_written_as_a_capture_and_bursts_point_at_their_samples(meta):
    capture, iq = Capture(433_920_000, 1000), BYTES.reshape(-1, 2)
    writer = SigmfWriter(meta, capture, Channels((433_920_100, 433_920_300), 200), {})
    writer.write(capture, Samples(0, iq[:40]))
    assert sigmf.fromfile(meta).get_captures(), "A recording that is killed must still open."
    writer.write(capture, Samples(500, iq[40:]))
    writer.annotate(1, 0.51, 0.53)
    writer.annotate(0, 0.005, 0.02)
    writer.close()

    sigmf.fromfile(meta).validate()
    keys = ("sample_start", "sample_count", "freq_lower_edge", "freq_upper_edge")
    annotations = json.loads(meta.read_text())["annotations"]
    assert [[one[f"core:{key}"] for key in keys] for one in annotations] == [
        [5, 15, 433_920_000, 433_920_200],
        [50, 20, 433_920_200, 433_920_400],
    ]
    read_capture, runs = runs_of(meta)
    assert (read_capture, [run.first_sample for run in runs]) == (capture, [0, 500])
    np.testing.assert_array_equal(np.concatenate([run.iq for run in runs]), iq)
