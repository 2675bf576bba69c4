"""What every `Source` promises. To cover another source, add an entry to `SOURCES`."""

import io
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest

from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.agent.sources.retuned import RetunedSource
from lullwatch_device.config.channels import Channels
from lullwatch_device.formats.iq.raw import IqFile, StandardInput
from lullwatch_device.formats.iq.wav import WavFile
from lullwatch_device.formats.sigmf.reader import SigmfFile
from lullwatch_device.formats.sweep.reader import SweepLog
from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_device.formats.trace.writer import TraceWriter
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, Source
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Band
from lullwatch_sim.emitters import Periodic
from lullwatch_sim.scenario import Scenario
from lullwatch_sim.source import SimSource, Simulation, WithTruth
from tests.device.receivers.listening import supervised
from tests.support.recordings import sweep_text, wav_bytes, write_sigmf

# Every source carries one scene: for a second (looped, if live), in slots of 1 ms, the channel
# BURSTY is on for 20 slots in every 100, and the other channel is silent.
CAPTURE = Capture(446_000_000, 1_024_000)
CHANNELS = Channels((445_800_000, 446_200_000), 25_000)
BURSTY, SILENT = 0, 1
SLOTS = 1000
ON_AIR = np.arange(SLOTS) % 100 >= 80


@dataclass(frozen=True)
class Scene:
    trace: Path
    iq: Path
    request: pytest.FixtureRequest

    def on_standin(self):
        standin = self.request.getfixturevalue("standin")
        standin.play(self.iq)
        return standin


def detected(iq_source):
    return DetectedSource(iq_source, CHANNELS, slot_ms=1)


def open_live(kind, scene):
    return detected(supervised(scene.on_standin().source(kind), CAPTURE, ppm=0).thing)


def open_standard_input(scene):
    piped = io.TextIOWrapper(io.BytesIO(scene.iq.read_bytes()))
    scene.request.getfixturevalue("monkeypatch").setattr("sys.stdin", piped)
    return detected(StandardInput(sample_rate_hz=1_024_000, center_hz=CAPTURE.center_hz))


def open_wav(scene):
    path = scene.iq.with_suffix(".wav")
    path.write_bytes(wav_bytes(scene.iq.read_bytes(), CAPTURE.sample_rate_hz, bits=8))
    return detected(WavFile(path))


def sigmf_file(scene, *retunes):
    path, captures = scene.iq.with_suffix(".sigmf-meta"), [{"frequency": 446e6}, *retunes]
    return SigmfFile(write_sigmf(path, scene.iq.read_bytes(), "cu8", 1_024_000, captures))


def open_retuned(scene):
    iq = sigmf_file(scene, {"sample_start": 256_000, "frequency": 446e6 + 100})
    return RetunedSource(iq.visits, CHANNELS, lambda visit, *_: detected(visit), [], iq.close)


def open_sweep_log(scene):
    levels_db, path = np.full((SLOTS, 20), -30.0), scene.trace.with_name("sweeps.csv")
    levels_db[ON_AIR, 0] = -10
    path.write_text(sweep_text(levels_db, 445_787_500, 25_000, times_s=np.arange(SLOTS) / 1000))
    return SweepLog(path, CHANNELS)


def simulation():
    emitter = Periodic(period_ms=100, busy_ms=20, channel=BURSTY)
    scenario = Scenario((emitter,), false_alarm_rate=0, miss_rate=0)
    return Simulation(scenario, channels=CHANNELS)


def open_simulated_iq(_):
    return WithTruth(detected(simulation().iq(CAPTURE)), simulation())


@dataclass(frozen=True)
class Entry:
    open: Callable[[Scene], Source]
    live: bool = False
    """Endless, and paced by the clock."""
    recorded: bool = False


SOURCES = {
    "trace": Entry(lambda scene: TraceSource(scene.trace), recorded=True),
    "iq_file": Entry(lambda scene: detected(IqFile(scene.iq)), recorded=True),
    "standard_input": Entry(open_standard_input, recorded=True),
    "wav": Entry(open_wav, recorded=True),
    "sigmf": Entry(lambda scene: detected(sigmf_file(scene)), recorded=True),
    "retuned_sigmf": Entry(open_retuned, recorded=True),
    "sweep_log": Entry(open_sweep_log, recorded=True),
    "sim": Entry(lambda _: SimSource(simulation())),
    "sim_iq": Entry(open_simulated_iq),
    **{kind: Entry(partial(open_live, kind), live=True) for kind in ("rtlsdr", "rtl_tcp", "soapy")},
}


@pytest.fixture(scope="module")
def scene_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    trace, iq = folder / "scene.csv", folder / "scene_446M_1024k.cu8"
    cells = np.full((SLOTS, len(CHANNELS)), IDLE, np.int8)
    cells[ON_AIR, BURSTY] = BUSY
    with TraceWriter(trace, Band(CHANNELS.centers_hz, 1), metadata={}) as writer:
        writer.write(cells)

    envelope = 12 * np.repeat(ON_AIR, CAPTURE.sample_rate_hz // 1000)
    offset_hz = CHANNELS.centers_hz[BURSTY] - CAPTURE.center_hz
    phase = 2 * np.pi * offset_hz / CAPTURE.sample_rate_hz * np.arange(len(envelope))
    tone = envelope[:, None] * np.stack([np.cos(phase), np.sin(phase)], axis=1)
    np.rint(np.random.default_rng(0).normal(127.5 + tone, 4)).astype(np.uint8).tofile(iq)
    return trace, iq


@pytest.fixture(
    params=[
        pytest.param(entry, id=name, marks=[pytest.mark.realtime] if entry.live else [])
        for name, entry in SOURCES.items()
    ]
)
def entry(request):
    return request.param


@pytest.fixture
def open_source(entry, scene_files, request):
    def open_source():
        source = entry.open(Scene(*scene_files, request))
        request.addfinalizer(source.close)
        return source

    return open_source


def first_second(source):
    blocks = []
    deadline_s = time.monotonic() + 15
    for block in source.blocks():
        assert time.monotonic() < deadline_s
        blocks.append(block)
        if block.end_slot >= SLOTS:
            break
    return blocks


def test_it_delivers_the_scene_in_well_formed_blocks(entry, open_source):
    source = open_source()
    started_s = time.monotonic()
    blocks = first_second(source)

    assert (source.band.channels_hz, source.band.slot_ms) == (CHANNELS.centers_hz, 1)
    assert source.duration_s in ((None,) if entry.live else (None, SLOTS / 1000))
    assert blocks[0].first_slot == 0
    assert all(a.end_slot == b.first_slot for a, b in pairwise(blocks))
    for block in blocks:
        assert_well_formed(block, entry.live)
    if entry.live:
        assert started_s - 0.3 < blocks[-1].origin_s < time.monotonic() - 0.99

    settled = np.concatenate([block.cells for block in blocks])[SLOTS // 2 : SLOTS]
    assert (settled[:, BURSTY] == BUSY).mean() == pytest.approx(0.2, abs=0.03)
    assert (settled[:, BURSTY] == IDLE).mean() == pytest.approx(0.8, abs=0.03)
    assert (settled[:, SILENT] == IDLE).mean() > 0.99


def assert_well_formed(block, live):
    assert block.cells.dtype == np.int8
    assert block.cells.shape[1:] == (len(CHANNELS),)
    assert np.isin(block.cells, [IDLE, BUSY, UNKNOWN]).all()
    if block.status is not None:
        assert block.status.shape == (len(block.cells),)
        assert not (block.cells[block.status != Status.OK] == IDLE).any()
    if block.truth is not None:
        assert block.truth.shape == block.cells.shape
    if len(block.cells):
        assert block.fault is None
        assert (block.origin_s is not None) == live


def test_closing_midway_or_twice_ends_the_blocks_and_leaves_no_thread(open_source):
    threads = set(threading.enumerate())
    source = open_source()
    blocks = source.blocks()
    next(blocks)
    source.close()
    source.close()
    assert sum(len(block.cells) for block in islice(blocks, 10 * SLOTS)) <= SLOTS
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize("entry", [n for n in SOURCES if SOURCES[n].recorded])
def test_a_recording_ends_and_replays_the_same(entry, scene_files, request):
    plays = []
    for _ in range(2):
        source = SOURCES[entry].open(Scene(*scene_files, request))
        plays.append(np.concatenate([block.cells for block in source.blocks()]))
        source.close()
    assert len(plays[0]) == SLOTS
    np.testing.assert_array_equal(*plays)
