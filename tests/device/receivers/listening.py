"""Listens to a live source over the stand-in, and checks its timing against the truth."""

import time
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lullwatch_device.receivers.dongle.source import dongle
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.remote.rtl_tcp import RtlTcp
from lullwatch_device.receivers.soapy.source import SoapyDevice
from lullwatch_device.receivers.supervisor import Supervisor
from lullwatch_device.values.stream import Capture

CAPTURE = Capture(center_hz=446_100_000, sample_rate_hz=2_400_000)
RATE_HZ = CAPTURE.sample_rate_hz
TIME_TOLERANCE_S = 0.03  # A loaded machine's delay; a misplaced gap would be ten times as much.


def supervised(where="", capture=CAPTURE, state_dir=None, block_s=0.04, **settings):
    """A dongle's selector or any receiver's SOURCE, as a source that closes."""
    front_end = FrontEnd(**{"gain_db": 30} | settings)
    if where.startswith("rtl_tcp:"):
        receiver = RtlTcp(where, capture, front_end, block_s)
    elif where.startswith("soapy:"):
        device = SoapyDevice(where.removeprefix("soapy:"))
        receiver = device.receiver([device.capture(capture)], front_end, block_s)
    else:
        receiver = dongle(where.removeprefix("rtlsdr:"), [capture], front_end, block_s)
    return closing(Supervisor(receiver, state_dir))


class Air:
    """A loop of random bytes, in which any few samples show when they were sent."""

    LOOP_SAMPLES = 3_000_017

    def __init__(self, path):
        self.path = path
        loop = np.random.default_rng(0).bytes(2 * self.LOOP_SAMPLES)
        path.write_bytes(loop)
        self._wrapped = _upper_bits(np.frombuffer(loop + loop[:16], np.uint8))

    def position(self, run):
        """Where in the loop a run starts. Raises ValueError if it is not from the loop."""
        return self._wrapped.index(_as_sent(run.iq[:8])) // 2

    def holds(self, run):
        """Whether the run is one unbroken stretch of the loop."""
        return _as_sent(run.iq) in self._wrapped[:-16] * 2

    def time_error_s(self, run):
        """How much later the source dates a run than it was really on the air."""
        claimed = run.origin_s * RATE_HZ + run.first_sample
        half = self.LOOP_SAMPLES / 2
        return ((claimed - self.position(run) + half) % self.LOOP_SAMPLES - half) / RATE_HZ


def _as_sent(iq):
    """SoapySDR's module turns a dongle's bytes into signed ones."""
    return _upper_bits(iq.view(np.uint8) ^ (128 if iq.dtype == np.int8 else 0))


def _upper_bits(codes):
    """The stand-in varies the lowest from round to round."""
    return (codes >> 1).tobytes()


class Listener:
    def __init__(self, source):
        self.source = source
        self.runs = []
        """Those with samples."""
        self.faults = []
        self._stream = source.samples()

    def until(self, condition, within_s=30):
        """Pulls until a run or heartbeat meets `condition`. Returns the seconds that took."""
        start_s = time.monotonic()
        for run in self._stream:
            if len(run.iq):
                self.runs.append(replace(run, iq=run.iq.copy()))
            elif run.fault is not None:
                self.faults.append(run.fault)
            elapsed_s = time.monotonic() - start_s
            assert elapsed_s < within_s, f"still waiting, after faults {set(self.faults)}"
            if condition(run):
                return elapsed_s
        raise AssertionError("the source ended")

    def until_fault(self, status=None):
        return self.until(lambda run: run.fault is not None and status in (None, run.fault))

    def until_fresh(self):
        """Pulls until samples come that were on the air after this call."""
        now_s = time.monotonic()
        rate_hz = self.source.capture.sample_rate_hz
        return self.until(
            lambda run: len(run.iq) and run.origin_s + run.first_sample / rate_hz > now_s
        )

    def wait(self, seconds):
        end_s = time.monotonic() + seconds
        self.until(lambda _: time.monotonic() >= end_s)

    @property
    def gaps_s(self):
        steps = (b.first_sample - a.first_sample - len(a.iq) for a, b in pairwise(self.runs))
        return [step / RATE_HZ for step in steps if step]


def assert_true_time(listener, air):
    assert max(abs(air.time_error_s(run)) for run in listener.runs) < TIME_TOLERANCE_S


def eventually(condition, within_s=30):
    deadline_s = time.monotonic() + within_s
    while not condition():
        if time.monotonic() > deadline_s:
            return False
        time.sleep(0.01)
    return True
