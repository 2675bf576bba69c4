"""Wide plans, through real pyrtlsdr over the stand-in, and through the simulator."""

import time
from contextlib import ExitStack, contextmanager
from itertools import pairwise

import numpy as np
import pytest

from lullwatch_device.agent.assembly import AgentSettings, AssembledAgent
from lullwatch_device.values.advice import Pin
from lullwatch_device.values.status import Status
from lullwatch_host.cli.listening import SCHEMES, listen
from lullwatch_host.cli.options import ListenOptions
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN
from tests.support import live
from tests.support.command import assert_refused, report, run

RATE_HZ = 1_024_000
CENTERS_HZ = (903_000_000, 908_000_000, 913_000_000)
OFFSETS_HZ = (-300_000, -100_000, 100_000, 300_000)
SENDERS = (0, 5, 10)
"""Each has another place in its segment, so a stale sample would light up a silent channel."""
SILENT = [n for n in range(12) if n not in SENDERS]

every_kind = pytest.mark.parametrize("kind", ["rtlsdr", "soapy"])


def write_tone(path, rate_hz, offset_hz, seed, noise_lsb=3.0, duty=1.0):
    """About half a second of noise, with a tone that is keyed every 8 ms."""
    time_s = np.arange(rate_hz // 2 + 1237) / rate_hz
    noise = np.random.default_rng(seed).normal(127.5, noise_lsb, (len(time_s), 2))
    tone = 1.5 * noise_lsb * np.exp(2j * np.pi * offset_hz * time_s) * (time_s / 0.008 % 1 < duty)
    np.round(noise + tone.view(np.float64).reshape(-1, 2)).astype(np.uint8).tofile(path)


def write_plan(folder, **keys):
    hz = [center + offset for center in CENTERS_HZ for offset in OFFSETS_HZ]
    keys |= {"sample_rate_hz": RATE_HZ, "false_alarm_rate": 1e-9}
    lines = [f"{key} = {value}" for key, value in keys.items()]
    path = folder / "plan.toml"
    path.write_text("\n".join([*lines, "[channels]", f"hz = {hz}", "width_hz = 50_000"]))
    return str(path)


@pytest.fixture
def air(standin, tmp_path):
    """Three segments whose floors lie 6 dB apart, and a tuner that is slow to let go."""
    for n, center_hz in enumerate(CENTERS_HZ):
        write_tone(tmp_path / f"{center_hz}.cu8", RATE_HZ, OFFSETS_HZ[n], n, 2.0 * 2**n, duty=0.6)
    standin.configure(iq_dir=tmp_path, tune_ms=10, settle_ms=5, stale_bytes=4096)
    return standin


def scan(source, folder, duration_s, **plan):
    with listen(source, ListenOptions(plan=write_plan(folder, **plan), ppm=0)) as listening:
        return np.concatenate([block.cells for block in listening.blocks(duration_s)])


@contextmanager
def scanning(source, folder):
    with listen(source, ListenOptions(plan=write_plan(folder, revisit_ms=300), ppm=0)) as listening:
        yield listening.blocks(None)


def until(blocks, condition):
    deadline_s, taken = time.monotonic() + 60, []
    while not taken or not condition(taken[-1]):
        assert time.monotonic() < deadline_s
        taken.append(next(blocks))
    return taken


def hearing(channel):
    return lambda block: (block.cells[:, channel] == BUSY).any()


@pytest.mark.realtime
@every_kind
def test_no_burst_is_credited_to_the_wrong_segment(kind, air, tmp_path):
    cells = scan(air.source(kind), tmp_path, 3, revisit_ms=300)
    assert len(air.calls("set_center_freq")) > 15
    assert not (cells[:, SILENT] == BUSY).any()
    heard = cells[:, SENDERS] != UNKNOWN
    assert heard.sum(axis=1).max() == 1
    assert heard.sum(axis=0).min() > 200
    # A visit is heard without a break, or no frame longer than a block could be learnt from.
    assert (np.diff(heard.astype(int), axis=0) == 1).sum() <= len(air.calls("set_center_freq"))
    assert ((cells[:, SENDERS] == BUSY).sum(axis=0) > 0.55 * heard.sum(axis=0)).all()


@pytest.mark.realtime
@pytest.mark.parametrize(("retune_ms", "misplaced"), [(15, True), (90, False)])
def test_a_tuner_that_settles_slowly_needs_a_longer_retune(air, tmp_path, retune_ms, misplaced):
    air.configure(settle_ms=70)
    cells = scan("rtlsdr:", tmp_path, 2.2, retune_ms=retune_ms, revisit_ms=700)[:, SILENT]
    assert (cells == IDLE).any(axis=0).all()
    assert (cells == BUSY).any() == misplaced


@pytest.mark.realtime
def test_the_agents_status_holds_through_retunes(air, tmp_path):
    with live.advising("rtlsdr:", "--plan", write_plan(tmp_path), *live.LONG_LEAD) as radio:
        live.until(radio, "OK")
        tunings = len(air.calls("set_center_freq"))
        # A retune that showed would spoil a tenth of them.
        lines, _ = live.steady_frames(radio, 250)
    assert {int(fields[live.Field.CHANNEL]) for fields in lines} <= set(SILENT)
    assert set(air.calls("set_center_freq")[tunings:]) == set(CENTERS_HZ)


@pytest.mark.realtime
@pytest.mark.parametrize(
    ("fault", "status"), [("unplug", Status.NO_SDR), ("no_lock", Status.NO_LOCK)]
)
@every_kind
def test_a_fault_is_named_and_the_scan_then_goes_on(kind, air, tmp_path, fault, status):
    with scanning(air.source(kind), tmp_path) as blocks:
        until(blocks, hearing(10))
        air.inject(fault)
        until(blocks, lambda block: block.fault == status)
        air.heal()
        taken = [block for sender in SENDERS for block in until(blocks, hearing(sender))]
    assert all(a.end_slot == b.first_slot for a, b in pairwise(taken))
    # A tuner that loses its lock goes quiet and takes the floor with it, so all then reads busy.
    if status != Status.NO_LOCK:
        assert not any((block.cells[:, SILENT] == BUSY).any() for block in taken)


def test_rtl_tcp_refuses_a_wide_plan(standin):
    done = run("agent", standin.start_rtl_tcp(), "--plan", "us915")
    assert_refused(done, 2, "8 tunings", "marks no retune", "rtlsdr:")


@pytest.mark.realtime
@pytest.mark.parametrize("ppm", [0, 50, None])
def test_a_tuner_50_ppm_off_reads_two_channels_off_only_if_it_is_said_to_be_exact(
    standin, tmp_path, ppm
):
    # Channel 8 is at 446,106,250 Hz, and pmr446 is tuned 50 kHz under its lowest edge.
    write_tone(tmp_path / "carrier.cu8", 2_400_000, 446_106_250 - 445_950_000, 0, noise_lsb=1.5)
    standin.play(tmp_path / "carrier.cu8", tuner_ppm=50, center_hz=445_950_000)
    with listen("rtlsdr:", ListenOptions(plan="pmr446", ppm=ppm)) as listening:
        cells = np.concatenate([block.cells for block in listening.blocks(0.7)])
    shares = (cells == BUSY).sum(axis=0) / (cells != UNKNOWN).sum(axis=0)
    busy = np.flatnonzero(shares > 0.5).tolist()
    assert 8 in busy if ppm is None else busy == [{0: 6, 50: 8}[ppm]]


@pytest.fixture
def scenario(tmp_path):
    """The same senders, always on, behind a tuner that takes 15 ms."""
    always = '{{ kind = "periodic", channel = {}, period_ms = 10, busy_ms = 10 }}'
    path = tmp_path / "three.toml"
    emitters = ", ".join(map(always.format, SENDERS))
    path.write_text(
        f"retune_ms = 15\nemitters = [{emitters}]\n[channels]\nhz = [1e6]\nwidth_hz = 1e4"
    )
    return f"sim:{path}"


@pytest.mark.parametrize(("plan", "misplaced"), [({}, False), ({"retune_ms": 5}, True)])
def test_simulated_samples_are_stale_until_the_tuner_has_settled(
    scenario, tmp_path, plan, misplaced
):
    options = ListenOptions(plan=write_plan(tmp_path, revisit_ms=300, **plan), iq=True)
    with listen(scenario, options) as listening:
        cells = np.concatenate([block.cells for block in listening.blocks(1.5)])
    assert (cells[:, SILENT] == BUSY).any() == misplaced
    assert (cells[:, SENDERS] == BUSY).sum(axis=0).min() > 150


def test_floors_outlast_visits_and_our_own_transmission_is_not_heard(scenario, tmp_path):
    options = ListenOptions(plan=write_plan(tmp_path, revisit_ms=300), iq=True)
    with listen(scenario, options) as listening:
        listening.on_air.add(700, 1100)
        blocks = list(listening.blocks(2))
    heard = (np.concatenate([block.cells for block in blocks]) != UNKNOWN).any(axis=1)
    assert not heard[700:1100].any()
    # A warm-up at each visit would take the whole of it.
    assert heard[1100:].mean() > 0.75
    assert not any(block.status.any() for block in blocks if block.status is not None)


def test_the_agent_listens_mostly_where_the_radio_is(scenario, tmp_path):
    blocks = []
    with ExitStack() as stack:
        options = ListenOptions(plan=write_plan(tmp_path))
        runtime = AssembledAgent(scenario, options.settings(), AgentSettings(), stack, SCHEMES)
        runtime.agent.obey(Pin(9))
        runtime.agent.listeners.append(blocks.append)
        runtime.agent.run(runtime.listening.blocks(4))
    heard = np.concatenate([block.cells for block in blocks])[1000:] != UNKNOWN
    assert heard[:, 9].mean() > 0.8
    assert heard.any(axis=0).all()


def test_survey_hears_every_segment_alike_and_finds_their_loads():
    channels = sorted(
        report("survey", "sim:wide", "--duration", 10)["channels"], key=lambda one: one["channel"]
    )
    duties = np.reshape([one["duty"] for one in channels], (8, 8)).mean(axis=1)
    assert duties == pytest.approx(
        0.95 * np.array([55, 75, 25, 65, 85, 15, 45, 35]) / 100, abs=0.08
    )


def test_eval_puts_predictive_scanning_beside_round_robin(scenario, tmp_path):
    scans = report("eval", scenario, "--plan", write_plan(tmp_path), "--duration", 3, "--seeds", 1)[
        "scans"
    ]
    # In every segment three channels of four are idle, and a second holds 100 frames.
    for name in ("predictive", "round-robin"):
        assert scans[name]["idle_frames_per_s"] == pytest.approx(290, abs=15)
