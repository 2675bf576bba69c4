"""The follower over a pty, against a live agent on the stand-in dongle, beside `link`'s figures."""

import os
import select
import time

import numpy as np
import pytest

from lullwatch_device.config.plan import load_plan
from lullwatch_device.follower.steps import Role
from lullwatch_device.sensing.tuning import tune
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.network import Network
from lullwatch_sim.link.radios import Radios
from lullwatch_sim.link.schemes import CSMA, OURS, play
from lullwatch_sim.link.traffic import LinkSettings
from tests.sim.link.bands import periodic, recording_of, score, shipped_agent
from tests.support.live import advising
from tests.support.standin import standin, standin_library  # noqa: F401

pytestmark = pytest.mark.realtime

RATE_HZ = 250_000
BUSY = periodic(49 * 73, 49, 8) | periodic(49 * 73, 73, 5)
"""One loop of the air, by the millisecond."""
SAMPLES = len(BUSY) * RATE_HZ // 1000 + 1  # An odd number, or it would pass for a stuck receiver.
CHANNEL_HZ = 433_950_000
PLAN = f"sample_rate_hz={RATE_HZ}\nchannels={{first_hz={CHANNEL_HZ}, spacing_hz=25_000, count=1}}"
BYTE_MS = 1000 / 11_520
LINK = LinkSettings(10, 0.15, 200)
RUN_MS, LEARNING_MS = 11_000, 4000


class LiveAgent:
    """Holds the simulated radios to the clock, and gives a pty's lines a UART's delay."""

    def __init__(self, fd, zero_s):
        self._fd, self._zero_s, self._rest, self._lines = fd, zero_s, b"", []

    def tell(self, line, time_ms):
        os.write(self._fd, line)

    def lines_by(self, time_ms):
        while select.select([self._fd], [], [], max(time_ms - self._now_ms(), 0) / 1000)[0]:
            *whole, self._rest = (self._rest + os.read(self._fd, 4096)).split(b"\n")
            self._lines += [(one + b"\n", self._now_ms() + BYTE_MS * len(one)) for one in whole]
        while self._lines and self._lines[0][1] <= time_ms:
            yield self._lines.pop(0)

    def _now_ms(self):
        return 1000 * (time.monotonic() - self._zero_s)


def test_a_live_link_does_as_the_simulated_one_does(standin, tmp_path):  # noqa: F811
    (tmp_path / "plan.toml").write_text(PLAN)
    capture = tune(load_plan(str(tmp_path / "plan.toml")).channels.resolve(), RATE_HZ)
    offset_hz = CHANNEL_HZ - capture.center_hz
    samples = np.arange(SAMPLES)
    tone = (
        15
        * BUSY[samples * len(BUSY) // SAMPLES]
        * np.exp(2j * np.pi * offset_hz / RATE_HZ * samples)
    )
    iq = np.random.default_rng(0).normal(127.5 + tone.view(float), 4)
    np.rint(iq).astype(np.uint8).tofile(tmp_path / "air.cu8")
    standin.play(tmp_path / "air.cu8")

    with advising("rtlsdr:", "--plan", tmp_path / "plan.toml") as radio:
        next(fields for fields in radio.lines() if fields[9] == "OK")
        # The stand-in plays sample t × rate at time t, so the truth owes nothing to the agent.
        zero_ms = int(time.monotonic() * RATE_HZ) % SAMPLES * 1000 / RATE_HZ
        zero_s = time.monotonic() - zero_ms % 1 / 1000
        band = recording_of(np.resize(np.roll(BUSY, -int(zero_ms)), RUN_MS))
        log = Radios(Network(Air(band), LINK, 0), LiveAgent(radio.fd, zero_s), Role.STAY, 0).play()

    logs = play(Air(band), LINK, shipped_agent(), 0)
    live, simulated, csma = (
        score(one, band, LINK, LEARNING_MS) for one in (log, logs[OURS], logs[CSMA])
    )
    assert live.totals["tries"] > 80
    assert live.ratio(csma, "collisions_per_try").value < 0.3
    for name, tolerance in {"collisions_per_try": 0.08, "delivered": 0.03, "delay_ms": 12}.items():
        print(name, live.figure(name), simulated.figure(name), csma.figure(name))
        assert live.figure(name).value == pytest.approx(simulated.figure(name).value, abs=tolerance)
