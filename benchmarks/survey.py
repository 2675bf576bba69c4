"""Measures the memory and CPU time of `survey --html` on long files, at two sizes each.

    python -m benchmarks.survey [FOLDER]

It needs 2 GB free in FOLDER, or in the system's temporary folder, and cleans up after itself.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.results import machine, publish, table

LULLWATCH = Path(sys.executable).with_name("lullwatch")
RATE_HZ = 2_400_000


def write_iq(folder: Path, gigabytes: float) -> Path:
    """Noise, and a tone for 20 ms in every 100. One second of it, repeated."""
    # Made in tenths, because a child's peak memory starts from its parent's.
    samples, rng = np.arange(RATE_HZ // 10), np.random.default_rng(0)
    tone = 12 * (samples < RATE_HZ // 50) * np.exp(0.3j * np.pi * samples)
    tenths = (rng.normal(128 + tone.view(float), 4).astype(np.uint8) for _ in range(10))
    second = b"".join(tenth.tobytes() for tenth in tenths)
    path = folder / "long_433.92M_2400k.cu8"
    with path.open("wb") as file:
        for _ in range(round(gigabytes * 1e9 / len(second))):
            file.write(second)
    return path


def write_trace(folder: Path, hours: float) -> Path:
    """Eight busy channels in 1 ms slots."""
    path = folder / "long.csv"
    command = [LULLWATCH, "record", "sim:crowded", "--duration", str(hours * 3600), "-o", path]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


def write_wide_trace(folder: Path, minutes: float) -> Path:
    """128 channels in 1 ms slots, each with one periodic sender."""
    rng, scenario, path = np.random.default_rng(0), folder / "wide.toml", folder / "wide.csv"
    emitters = (
        f'[[emitters]]\nkind = "periodic"\nchannel = {channel}\n'
        f"period_ms = {rng.integers(60, 900)}\nbusy_ms = {rng.integers(3, 50)}\n"
        for channel in range(128)
    )
    channels = "[channels]\nfirst_hz = 433e6\nspacing_hz = 12.5e3\ncount = 128\n"
    scenario.write_text(channels + "".join(emitters))
    command = [LULLWATCH, "record", f"sim:{scenario}", "--duration", str(minutes * 60), "-o", path]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


def measure(path: Path) -> tuple[str, str]:
    """The peak memory, and the CPU time."""
    page = path.with_suffix(".html")
    command = [LULLWATCH, "survey", path, "--html", page, "--force"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The survey of {path} failed.")
    peak_mb, cpu_s = usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime
    path.unlink()
    return f"{peak_mb:.0f} MB", f"{cpu_s:.0f} s"


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as folder:
        for name, write, sizes, unit in (
            ("8-bit IQ at 2.4 MS/s, 8 channels", write_iq, (0.5, 2), "GB"),
            ("A trace of 8 busy channels in 1 ms slots", write_trace, (1, 4), "h"),
            ("A trace of 128 channels in 1 ms slots", write_wide_trace, (3, 12), "min"),
        ):
            runs = [(f"{size:g} {unit}", *measure(write(Path(folder), size))) for size in sizes]
            rows.append([name, *map(" / ".join, zip(*runs, strict=True))])
    publish("survey", table(["source", "size", "peak memory", "CPU time"], rows), machine())


if __name__ == "__main__":
    main()
