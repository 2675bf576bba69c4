"""Runs the agent for a long time, and fails if it grows, leaks or loses count.

python -m benchmarks.soak [day] [faults]
"""

import argparse
import os
import random
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.processes import family, private_mb
from benchmarks.results import publish
from lullwatch_device.wire.sentences import SEQ_MODULUS, AdviceLine, SentenceReader
from tests.support.standin import build

LULLWATCH = Path(sys.executable).with_name("lullwatch")
MOST_GROWTH_MB = 5
WARM_UP_SHARE = 0.1
SAMPLE_EVERY_S = 5
LASTING_FAULTS = ("hang", "unplug", "vanish", "repeat", "constant")
OTHER_FAULTS = ("late 300", "lose 300", "chatter")
NOTICE_S = 0.5
"""A fault has shown by then, even with advice in flight on a busy machine."""


class Watched:
    """An agent whose lines are read from a pty, and whose resources are sampled."""

    def __init__(self, *arguments: object) -> None:
        self._near, self._far = os.openpty()
        command = [LULLWATCH, "agent", *map(str, arguments), "--serial", os.ttyname(self._far)]
        self.agent = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.samples: list[tuple[float, int, int, int]] = []
        self.lines = self.breaks = self.wraps = 0
        self._reader, self._seq, self._sample_at_s = SentenceReader(), -1, 0.0

    def read(self, seconds: float, steady: bool = True) -> Iterator[AdviceLine]:
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            if not select.select([self._near], [], [], 0.2)[0]:
                if self.agent.poll() is not None:
                    return
                continue
            for line in self._reader.feed(os.read(self._near, 65_536)):
                self.lines += 1
                self.breaks += line.seq != (self._seq + 1) % SEQ_MODULUS
                self.wraps += line.seq < self._seq
                self._seq = line.seq
                yield line
            if steady and time.monotonic() > self._sample_at_s:
                self._sample()

    def _sample(self) -> None:
        self._sample_at_s = time.monotonic() + SAMPLE_EVERY_S
        try:
            processes = family(self.agent.pid)
            threads, descriptors = (
                sum(len(list((one / kind).iterdir())) for one in processes)
                for kind in ("task", "fd")
            )
            self.samples.append((private_mb(processes), len(processes), threads, descriptors))
        except OSError:
            pass  # It has just ended.

    def verdict(self, section: str, summary: str) -> list[str]:
        """Publishes what was measured, and gives what is wrong."""
        self.agent.terminate()
        log = self.agent.communicate()[1].splitlines()
        settled = self.samples[int(WARM_UP_SHARE * len(self.samples)) : -1]
        tenth = max(len(settled) // 10, 1)
        first, last = (
            [*map(statistics.median, zip(*part, strict=True))]
            for part in (settled[:tenth], settled[-tenth:])
        )
        memory_mb = [sample[0] for sample in settled]
        print(f"  {len(log)} lines of log; private memory at most {max(memory_mb):.1f} MB")
        publish(section, f"{summary}\nPrivate memory went from {first[0]:.1f} to {last[0]:.1f} MB.")
        print(f"  processes, threads, descriptors: {first[1:]} → {last[1:]}")
        checks = {
            "memory grew": last[0] - first[0] > MOST_GROWTH_MB,
            "something leaked": any(b > a for a, b in zip(first[1:], last[1:], strict=True)),
            "the agent failed": self.agent.returncode or any("Traceback" in line for line in log),
        }
        return [name for name, failed in checks.items() if failed]


def day(folder: Path, hours: float, slot_ms: float) -> list[str]:
    print(
        f"{hours:g} simulated hours of sim:three on 16 channels, {slot_ms:g} ms slots:", flush=True
    )
    source = "sim:three", "--channels", 16, "--slot-ms", slot_ms, "--duration", 3600 * hours
    watched = Watched(*source, "--state-dir", folder / "day")
    frames, early, late = round(360_000 * hours / slot_ms), Counter(), Counter()
    for line in watched.read(float("inf")):
        (early if watched.lines < frames / 2 else late)[line.mode] += 1
    shares = [modes["TR"] / modes.total() for modes in (early, late)]
    print(f"  TR in {shares[0]:.1%} of the first half, and {shares[1]:.1%} of the second")
    wrong = watched.verdict(
        "soak-day",
        f"{hours:g} simulated hours on 16 channels gave {watched.lines:,} lines, with "
        f"{watched.breaks} breaks, through {watched.wraps} wraps of `seq`.",
    )
    if watched.breaks or watched.lines != frames:
        wrong.append("lines were lost")
    return wrong + ["the advice drifted"] * (abs(shares[0] - shares[1]) > 0.03)


def faults(folder: Path, minutes: float) -> list[str]:
    print(f"{minutes:g} minutes of pmr446 on the stand-in dongle, with random faults:", flush=True)
    fault_file, iq = folder / "fault", folder / "band.sigmf-meta"
    simulated = "sim:three", "--plan", "pmr446", "--iq", "--duration", "7.3"
    subprocess.run([LULLWATCH, "record", *simulated, "-o", iq], check=True, capture_output=True)
    os.environ["LD_LIBRARY_PATH"] = str(build(folder))
    os.environ["STANDIN_IQ"] = str(iq.with_suffix(".sigmf-data"))
    os.environ["STANDIN_FAULT_FILE"] = str(fault_file)
    recording = "--record", folder / "heard.csv", "--record-mb", 5
    watched = Watched("rtlsdr:", "--plan", "pmr446", "--state-dir", folder / "live", *recording)

    rng, end_s = random.Random(0), time.monotonic() + 60 * minutes
    count = blind_advice = slowest_s = 0
    while time.monotonic() < end_s and watched.agent.poll() is None:
        sum(1 for _ in watched.read(rng.uniform(5, 15)))
        fault, count = rng.choice(LASTING_FAULTS + OTHER_FAULTS), count + 1
        fault_file.write_text(fault)
        sum(1 for _ in watched.read(NOTICE_S, steady=False))
        during = [line.mode for line in watched.read(rng.uniform(1, 10), steady=False)]
        blind_advice += fault in LASTING_FAULTS and set(during) != {"WAIT"}
        fault_file.unlink(missing_ok=True)
        healed_s = time.monotonic()
        any(line.status == "OK" for line in watched.read(30, steady=False))
        slowest_s = max(slowest_s, time.monotonic() - healed_s)
    wrong = watched.verdict(
        "soak-faults",
        f"{minutes:g} minutes on the stand-in had {count} random faults. The agent advised while "
        f"blind in {blind_advice}, and was back within {slowest_s:.1f} s of each one's end.",
    )
    return wrong + ["it advised while blind"] * blind_advice + ["slow"] * (slowest_s > 5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["day", "faults"])
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--slot-ms", type=float, default=1)
    parser.add_argument("--minutes", type=float, default=20)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        problems = day(Path(scratch), given.hours, given.slot_ms) if "day" in given.parts else []
        problems += faults(Path(scratch), given.minutes) if "faults" in given.parts else []
    sys.exit("; ".join(problems) or 0)
