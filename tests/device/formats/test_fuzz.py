"""Seeded mutations of the other tests' files must be read or refused, and never crash.

For a long run, set LULLWATCH_FUZZ_ROUNDS to the mutations of each file, and add `--timeout 0`.
"""

import gzip
import io
import json
import os
import random
import re
import tarfile
import zipfile
from contextlib import closing, suppress
from types import SimpleNamespace

import numpy as np
import pytest

from lullwatch_device.agent.sources.listening import open_listening
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.formats.iq.raw import IqFile
from lullwatch_device.formats.iq.sdriq import SdriqFile
from lullwatch_device.formats.iq.wav import WavFile
from lullwatch_device.formats.sigmf.reader import SigmfFile
from lullwatch_models.errors import InputError
from tests.device.formats.events import test_reader as events
from tests.device.formats.iq import test_wav as wav
from tests.device.formats.sweep import test_reader as sweep
from tests.device.formats.trace import test_reader as trace
from tests.support.recordings import hackrf_text, sdriq_bytes, wav_bytes

ROUNDS = int(os.environ.get("LULLWATCH_FUZZ_ROUNDS", "30"))
NUMBERS = [
    "0",
    "-1",
    "1e99",
    "1e-99",
    "1e400",
    "nan",
    "-inf",
    "9" * 19,
    "9" * 400,
    "0.0001",
    "9999",
]
WORDS = [
    *NUMBERS,
    *',;\t"#{[.:@\n\r\0\\',
    "null",
    "true",
    "[]",
    "{}",
    "\ufeff",
    "²",
    "٣",
    "\\ud800",
]
BINARY_WORDS = [b"\xff" * 4, b"\xff\xff\xff\x7f", bytes(4), b"\xff" * 8]

META = json.dumps(
    {
        "global": {"core:datatype": "ci16_le", "core:sample_rate": 1000, "core:offset": 0},
        "captures": [
            {
                "core:sample_start": 0,
                "core:frequency": 4e8,
                "core:datetime": "2024-02-01T12:00:00Z",
            },
            {
                "core:sample_start": 5,
                "core:header_bytes": 4,
                "core:datetime": "2024-02-01T12:00:09Z",
            },
            {"core:sample_start": 9, "core:global_index": 99, "sdrangel:sample_rate": 1000},
        ],
    }
).encode()
PAIR = {"x.sigmf-meta": META, "x.sigmf-data": bytes(range(100))}


def packed(kind):
    stored = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(stored, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in PAIR.items():
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return stored.getvalue()
    with tarfile.open(fileobj=stored, mode=f"w:{kind}") as archive:
        for name, data in PAIR.items():
            info = tarfile.TarInfo(f"{'long' * 30}/{name}")
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return stored.getvalue()[:6000]


def read_text(path):
    with open_listening(str(path), SourceSettings()) as listening:
        assert listening.band.slot_ms > 0
        listening.metadata()
        end_slot = 0
        for block in listening.blocks(None):
            assert block.first_slot == end_slot
            assert block.cells.shape[1] == len(listening.band.channels_hz)
            assert block.is_long_gap or np.isin(block.cells, (-1, 0, 1)).all()
            end_slot = block.end_slot


def read_iq(kind):
    def read(path):
        with closing(kind(path)) as source:
            for visit in getattr(source, "visits", [SimpleNamespace(iq=source)]):
                assert all(run.iq.shape[1] == 2 for run in visit.iq.samples())

    return read


NOTES = "# slot_ms: 1\n# frame_slots: 20\n# start_time: 2024-02-01T12:00:00Z\n"
SEEDS = {
    "trace.csv": (read_text, (NOTES + trace.CLEAN).encode()),
    "pandas.csv": (read_text, trace.PANDAS.replace("446006250", "446.00625 MHz").encode()),
    "trace.csv.gz": (read_text, gzip.compress(trace.CLEAN.encode(), mtime=0)),
    "rtl_power.csv": (read_text, "".join(sweep.ROWS[4:8]).encode()),
    "hackrf.csv": (read_text, hackrf_text(np.full((5, 40), -70.0), 2_120_000_000).encode()),
    "fftw.txt": (read_text, sweep.fftw_text(sweep.LEVELS_DB[:3, :6], 10**8, 25_000).encode()),
    "events.json": (read_text, events.FORMS["statistics"].encode()),
    "unix.json": (read_text, events.FORMS["unix with a zone"].encode()),
    "events.csv": (read_text, events.FORMS["csv, restarted"].encode()),
    "auxi.wav": (read_iq(WavFile), wav_bytes(wav.PCM16, 250_000, 16, before=wav.WRAPPED)),
    "rf64.wav": (read_iq(WavFile), wav.FORMS["RF64"]),
    "x.sdriq": (read_iq(SdriqFile), sdriq_bytes(bytes(16), 250_000, 10**9, 24)),
    "x_250k.cu8.gz": (read_iq(IqFile), gzip.compress(bytes(range(99)), mtime=0)),
    "x.sigmf-meta": (read_iq(SigmfFile), META),
    "x.sigmf": (read_iq(SigmfFile), packed("")),
    "x.sigmf.xz": (read_iq(SigmfFile), packed("xz")),
    "x.sigmf.zip": (read_iq(SigmfFile), packed("zip")),
}


def mutated(data, dice):
    for _ in range(dice.choice([1, 1, 2, 5])):
        at = dice.randrange(len(data) + 1)
        end = at + dice.choice([0, 1, 1, 4, 40])
        match dice.randrange(7):
            case 0:
                data = data[:at] + dice.randbytes(1) + data[at + 1 :]
            case 1:
                data = data[:at] + dice.choice(WORDS).encode() + data[end:]
            case 2:
                word = dice.choice(BINARY_WORDS)
                data = data[:at] + word + data[at + len(word) :]
            case 3:
                data = data[:at] + data[dice.choice([end, len(data)]) :]
            case 4:
                lines = data.splitlines(keepends=True) or [b""]
                lines.insert(dice.randrange(len(lines)), dice.choice(lines) * dice.choice([1, 9]))
                data = b"".join(lines)
            case _:
                pattern = dice.choice([rb"-?[\d.]+", rb"\d+"])
                if numbers := list(re.finditer(pattern, data)):
                    at, end = dice.choice(numbers).span()
                    data = data[:at] + dice.choice(NUMBERS).encode() + data[end:]
    return data


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("name", SEEDS)
def test_a_mutated_file_is_read_or_refused(tmp_path, name):
    read, seed = SEEDS[name]
    (tmp_path / "x.sigmf-data").write_bytes(PAIR["x.sigmf-data"])
    (tmp_path / name).write_bytes(seed)
    read(tmp_path / name)
    for number in range(ROUNDS):
        # After a failure, the file that caused it is still in the test's folder.
        (tmp_path / name).write_bytes(mutated(seed, random.Random(f"{name} {number}")))
        with suppress(InputError):
            read(tmp_path / name)
