"""The contenders. Each gives CPU milliseconds per million samples, without its start-up."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.speed.workload import CAPTURE, MILLIONS, Workload
from lullwatch_models.fft import import_fftw

STEP, FFT_SIZE, BATCH = 2400, 3072, 16
SYSTEM_PYTHON = "/usr/bin/python3"

# The cheapest graph that does the job's first half: no window overlap, floor or decisions.
GNU_RADIO = """
import sys, time
from gnuradio import blocks, fft, gr
graph = gr.top_block()
chain = [
    blocks.file_source(1, sys.argv[1]),
    blocks.uchar_to_float(),
    blocks.add_const_ff(-127.5),
    blocks.stream_to_vector(gr.sizeof_float, 2 * 2400),
    fft.fft_vcc(2400, True, []),
    blocks.complex_to_mag_squared(2400),
]
for block, items in zip(chain, [2**20, 2**18, 2**18, 64, 64, 64]):
    block.set_min_output_buffer(items)
graph.connect(*chain, blocks.null_sink(gr.sizeof_float * 2400))
started_s = time.process_time()
graph.run()
print(time.process_time() - started_s)
"""


def bare_fftw(_: Workload) -> float:
    """The transforms alone, with the best plan that FFTW can measure: the limit."""
    fftw = import_fftw()
    source, target = (fftw.zeros_aligned((BATCH, FFT_SIZE), np.complex64) for _ in range(2))
    plan = fftw.FFTW(source, target, flags=("FFTW_MEASURE",))
    fftw.forget_wisdom()  # Or the detector's plans would gain from this measurement.
    started_s = time.process_time()
    for _ in range(round(MILLIONS * 1e6 / STEP / BATCH)):
        plan.execute()
    return 1e3 * (time.process_time() - started_s) / MILLIONS


def _rtl_power(workload: Workload) -> list[str]:
    if not shutil.which("rtl_power"):
        raise SystemExit("The ratios need rtl_power: `sudo apt install rtl-sdr`.")
    low_hz, high_hz = (CAPTURE.center_hz + side * CAPTURE.sample_rate_hz // 2 for side in (-1, 1))
    return [
        "rtl_power",
        "-f",
        f"{low_hz}:{high_hz}:1200",
        "-i",
        "1",
        str(workload.folder / "power.csv"),
    ]


@contextmanager
def live_rtl_power(workload: Workload) -> Iterator[int]:
    """Gives its process number."""
    with subprocess.Popen(_rtl_power(workload), stderr=subprocess.DEVNULL) as child:
        try:
            yield child.pid
            if child.poll() is not None:
                raise SystemExit("rtl_power failed")
        finally:
            child.kill()


def rtl_power(workload: Workload) -> float:
    """Flat out: the stand-in delivers samples as fast as they are taken."""
    *command, log = _rtl_power(workload)
    child = subprocess.Popen(
        [*command, "-e", "2", log],
        env=os.environ | {"STANDIN_PACED": "0"},
        stderr=subprocess.DEVNULL,
    )
    usage = os.wait4(child.pid, 0)[2]
    # The sixth column counts the transforms of 2048 samples that went into a row.
    transforms = sum(int(row.split(",")[5]) for row in Path(log).read_text().splitlines())
    return 1e3 * (usage.ru_utime + usage.ru_stime) / (transforms * 2048 / 1e6)


def gnu_radio(workload: Workload) -> float | None:
    if not os.path.exists(SYSTEM_PYTHON):  # noqa: PTH110
        return None
    done = subprocess.run([SYSTEM_PYTHON, "-c", GNU_RADIO, workload.iq], capture_output=True)
    return None if done.returncode else 1e3 * float(done.stdout.split()[-1]) / MILLIONS


def welch(workload: Workload) -> float:
    """What tutorials do: pyrtlsdr's conversion to complex128, then scipy's Welch for each slot."""
    from scipy import signal

    raw, started_s = np.fromfile(workload.iq, np.uint8, 2 * STEP * 500), time.process_time()
    for slot in raw.reshape(-1, 2 * STEP):
        samples = slot.astype(np.float64).view(np.complex128) / 127.5 - (1 + 1j)
        signal.welch(samples, CAPTURE.sample_rate_hz, nperseg=256, return_onesided=False)
    return 1e3 * (time.process_time() - started_s) / (len(raw) / 2e6)
