"""The whole agent against the clock, read from this process through a pty."""

import signal
from contextlib import contextmanager
from itertools import repeat

import numpy as np
import pytest

from lullwatch_device.plan import load_plan
from lullwatch_device.sensing.tuning import tune
from lullwatch_device.sources.trace import TraceSource
from lullwatch_sim.receiver import Receiver, SimulatedIq
from tests.support.command import Radio, start, succeed

pytestmark = pytest.mark.realtime

FREE = (4, 11)
SEQ, CHANNEL, MODE, START_MS, BEST, STATUS = 0, 1, 3, 4, 8, 9


@pytest.fixture(scope="module")
def pmr446(tmp_path_factory):
    """A second of PMR446 at 2.4 MS/s, with all but the `FREE` channels on the air."""
    channels = load_plan("pmr446").channels.resolve()
    truth = np.tile(~np.isin(range(16), FREE), (1003, 1))
    iq = SimulatedIq(
        repeat(truth, 1),
        slot_ms=1,
        channels=channels,
        snr_db=[12] * 16,
        capture=tune(channels),
        receiver=Receiver(),
        seed=0,
    )
    path = tmp_path_factory.mktemp("live") / "pmr446.cu8"
    np.concatenate([run.iq for run in iq.samples()]).tofile(path)
    return path


@pytest.fixture(params=["rtlsdr", "rtl_tcp"])
def source(request, standin, pmr446):
    standin.play(pmr446)
    return "rtlsdr:" if request.param == "rtlsdr" else standin.start_rtl_tcp()


@contextmanager
def advising(*arguments):
    with Radio() as radio:
        agent = start("agent", *arguments, "--serial", radio.port)
        try:
            yield radio
        finally:
            agent.send_signal(signal.SIGINT)
            errors = agent.communicate(timeout=20)[1]
        assert agent.returncode == 0, errors


def test_a_radio_gets_a_timely_line_for_each_frame_that_keeps_off_busy_channels(source):
    with advising(source, "--plan", "pmr446") as radio:
        radio.listen(1.5)
        lines = radio.listen(4)
    frames = int(lines[-1][SEQ]) - int(lines[0][SEQ]) + 1
    # A shared machine may stall us for a frame or two, and late advice is then rightly dropped.
    assert len(lines) >= 0.97 * frames >= 0.97 * 190
    advised = [fields for fields in lines if fields[STATUS] == "OK"]
    assert len(advised) >= 0.97 * frames
    assert {int(fields[CHANNEL]) for fields in advised} <= set(FREE)
    assert all(0 <= int(fields[START_MS]) <= 110 for fields in advised)
    assert "TR" in {fields[MODE] for fields in advised}


def test_no_slot_is_lost(source, tmp_path):
    succeed("record", source, "--plan", "pmr446", "--duration", 3, "-o", tmp_path / "a.csv")
    cells = np.concatenate([block.cells for block in TraceSource(tmp_path / "a.csv").blocks()])
    assert cells.shape == (3000, 16)
    assert (cells[500:] >= 0).all()
    assert np.flatnonzero(cells[500:].mean(axis=0) < 0.5).tolist() == list(FREE)


def test_the_radios_orders_are_obeyed(standin, pmr446):
    standin.play(pmr446)
    with advising("rtlsdr:", "--plan", "pmr446") as radio:
        here = int(radio.listen(2)[-1][CHANNEL])
        radio.say(f"PLWV,{here},60000")
        assert int(radio.listen(0.3)[-1][CHANNEL]) == sum(FREE) - here

        radio.say("PLWC,0")
        last = radio.listen(0.3)[-1]
        assert (last[CHANNEL], last[MODE], int(last[BEST])) == ("0", "WAIT", sum(FREE) - here)

        radio.say("PLWT,1500")
        assert radio.listen(0.7)[-1][STATUS] == "OK"
        assert radio.listen(0.55)[-1][STATUS] == "STALE"
        assert radio.listen(0.7)[-1][STATUS] == "OK"


def test_a_paced_scenario_takes_its_real_time():
    with advising("sim:three", "--realtime") as radio:
        lines = radio.listen(2)
    assert int(lines[-1][SEQ]) - int(lines[0][SEQ]) == pytest.approx(200, abs=15)
