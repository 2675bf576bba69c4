"""Measures the detector's figures, and publishes them if it is given recordings.

python -m benchmarks.detector [FOLDER]

FOLDER holds 250 kS/s `*.cu8` recordings, each beside a `*.bursts.csv` of `start_s,end_s,decoded`.
"""

import argparse
import csv
import logging
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.results import publish, table
from lullwatch_device.agent.sources.detected import DetectedSource
from lullwatch_device.config.channels import Channels
from lullwatch_device.sensing.tuning import split_capture
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, IqSource, Samples
from lullwatch_models.occupancy import BUSY, IDLE, UNKNOWN, Cells, Flags
from lullwatch_sim.receiver import OCCUPIED_FRACTION, Impairments, SimulatedIq

CAPTURE = Capture(446_000_000, 2_400_000)
STEP = 2400  # Samples in a slot of 1 ms.
WIDTH_HZ = 12_500
NOISE_LSB = 4.0
SETTLED = 500  # Slots: the most that warming up may take.
GUARD_S = 0.02  # Around a recording's bursts, whose ends are only roughly known.


@dataclass(frozen=True)
class Replay:
    """An `IqSource` over samples in memory."""

    capture: Capture
    iq: NDArray[Any]
    block: int = 10 * STEP
    delay_s: float | None = None
    duration_s: float | None = None

    def samples(self) -> Iterator[Samples]:
        for first in range(0, len(self.iq), self.block):
            yield Samples(first, self.iq[first : first + self.block])

    def close(self) -> None:
        """There is nothing to release."""


def detect(iq: IqSource, channels: Channels, **options: Any) -> Cells:
    source = DetectedSource(iq, channels, slot_ms=1, **options)
    return np.concatenate([block.cells for block in source.blocks()])


def comb(count: int, spacing_hz: int = WIDTH_HZ) -> Channels:
    """12.5 kHz channels, of which the middle one lies on DC."""
    offsets = range(-(count // 2), count - count // 2)
    return Channels(tuple(CAPTURE.center_hz + n * spacing_hz for n in offsets), WIDTH_HZ)


def simulate(truth: Flags, channels: Channels, snr_db: float = 10) -> SimulatedIq:
    return SimulatedIq(
        iter([truth]),
        slot_ms=1,
        channels=channels,
        snr_db=[snr_db] * len(channels),
        capture=CAPTURE,
        receiver=Impairments(),
        seed=1,
    )


def white(slots: int, seed: int) -> NDArray[np.complex64]:
    noise = np.random.default_rng(seed).standard_normal(2 * slots * STEP, np.float32)
    return (NOISE_LSB * noise).view(np.complex64)


def tones(offsets_hz: Iterable[int], snr_db: float, slots: int) -> NDArray[np.complex64]:
    """Tones at whole multiples of 100 Hz, each `snr_db` over the noise in a channel."""
    power = 10 ** (snr_db / 10) * 2 * NOISE_LSB**2 * WIDTH_HZ / CAPTURE.sample_rate_hz
    time_s = np.arange(10 * STEP) / CAPTURE.sample_rate_hz
    rng = np.random.default_rng(0)
    cycle = np.sum([np.exp(2j * np.pi * (hz * time_s + rng.random())) for hz in offsets_hz], axis=0)
    return np.tile((math.sqrt(power) * cycle).astype(np.complex64), slots // 10)


def digitise(air: NDArray[np.complex64]) -> Replay:
    codes = np.clip(air.view(np.float32) + 128, 0, 255).astype(np.uint8)
    return Replay(CAPTURE, codes.reshape(-1, 2))


def false_alarms() -> str:
    channels = comb(153)  # The middle 80%.
    quiet = np.zeros((60_000, len(channels)), np.bool_)
    cells = detect(simulate(quiet, channels), channels, false_alarm_rate=0.01)
    known = cells[(cells != UNKNOWN).all(axis=1)]
    rates = (known == BUSY).mean(axis=0)
    return (
        f"mean {rates.mean():.2%}, worst channel {rates.max():.2%},"
        f" on DC {rates[len(rates) // 2]:.2%}; warm-up {len(cells) - len(known)} ms"
    )


def detection() -> str:
    channels, slots = comb(128), 6000
    air = white(slots, 1) + tones([channels.centers_hz[20] - CAPTURE.center_hz], 10, slots)
    carrier = detect(digitise(air), channels)[SETTLED:, 20] == BUSY

    block = Channels(((channels.centers_hz[80] + channels.centers_hz[95]) // 2,), 200_000)
    # The simulator fills only part of a channel, so this one is widened until 200 kHz are full.
    filled = Channels(block.centers_hz, 200_000 / OCCUPIED_FRACTION)
    always = np.ones((slots, 1), np.bool_)
    wide = detect(simulate(always, filled, 10 + 10 * math.log10(OCCUPIED_FRACTION)), channels)[
        SETTLED:, 80:96
    ]

    truth = np.repeat(np.random.default_rng(2).random((slots // 20, 128)) < 0.9, 20, axis=0)
    crowded = detect(simulate(truth, channels), channels)[SETTLED:][truth[SETTLED:]] == BUSY
    return (
        f"carrier {carrier.mean():.2%}, 200 kHz signal {(wide == BUSY).mean():.2%},"
        f" every channel 90% busy {crowded.mean():.2%}"
    )


def gain_step() -> str:
    """Half of the channels carry a tone 6 dB over the noise, which a floor too high would miss."""
    channels, slots = comb(32, 4 * WIDTH_HZ), 1200
    expected = np.arange(len(channels)) % 2
    offsets_hz = [hz - CAPTURE.center_hz for hz in channels.centers_hz[1::2]]
    air = white(slots, 3) + tones(offsets_hz, 6, slots)
    worst = {}
    for gain in (1.4, 0.5):
        wrong = []
        for at in range(700, 732, 4):
            stepped = np.concatenate([air[: at * STEP], air[at * STEP :] * np.float32(gain)])
            cells = detect(digitise(stepped), channels)[at:]
            wrong.append(int(np.sum((cells != expected).mean(axis=1) > 0.1)))
        worst[gain] = max(wrong)
    return f"3 dB up {worst[1.4]} ms, 6 dB down {worst[0.5]} ms (the worst of 8 instants)"


def jamming() -> str:
    """The weakest jammer that must never become the floor, over the capture and over 60% of it."""
    channels, start, end = comb(101), 700, 3700
    jammer = math.sqrt(10**0.6 - 1) * white(100, 7)
    results = []
    for share in (1.0, 0.6):
        inside = np.abs(np.fft.fftfreq(len(jammer))) <= share / 2
        air = white(end + 300, 6)
        air[start * STEP : end * STEP] += np.tile(np.fft.ifft(np.fft.fft(jammer) * inside), 30)
        blocks = list(DetectedSource(digitise(air), channels, slot_ms=1).blocks())
        idle = np.concatenate([block.cells for block in blocks]) == IDLE
        jammed = np.concatenate(
            [
                block.first_slot + np.flatnonzero(block.status == Status.JAMMED)
                for block in blocks
                if block.status is not None
            ]
        )
        first, last = jammed[0], jammed[-1]
        results.append(
            f"over {share:.0%}: JAMMED after {first - start} ms, until {last + 1 - end} ms after;"
            f" idle {idle[start + 1 : first].mean():.1%} before, {idle[first:end].sum()} since"
        )
    return "; ".join(results)


def ideal_snr_db(false_alarm_rate: float, detection_rate: float) -> float:
    """What an energy detector with a known floor needs for a tone, by Monte Carlo."""
    rng, freedom = np.random.default_rng(4), 2 * WIDTH_HZ * STEP / CAPTURE.sample_rate_hz
    noise = rng.chisquare(freedom - 1, 4_000_000)
    along = rng.standard_normal(len(noise))
    threshold = np.quantile(noise + along**2, 1 - false_alarm_rate)
    snrs_db = np.linspace(0, 3, 13)
    found = [
        np.mean(noise + (along + math.sqrt(freedom * 10 ** (db / 10))) ** 2 > threshold)
        for db in snrs_db
    ]
    return float(np.interp(detection_rate, found, snrs_db))


def snr_loss() -> str:
    channels, slots = comb(17, 8 * WIDTH_HZ), 5000
    used = np.arange(len(channels)) != len(channels) // 2  # A tone on DC is an offset.
    detuning_hz = np.arange(-4800, 4801, 600)  # Across the middle three quarters of a channel.
    offsets_hz = (np.array(channels.centers_hz) - CAPTURE.center_hz + detuning_hz)[used].tolist()
    ideal_db, noise = ideal_snr_db(0.01, 0.9), white(slots, 5)
    snrs_db = [ideal_db + db for db in (-0.5, -0.2, 0.1, 0.4, 0.7)]
    losses = []
    for name, on_slots in (("steady", 100), ("50 ms", 50), ("5 ms", 5)):
        on = np.arange(slots) % 100 < on_slots
        found = []
        for db in snrs_db:
            air = noise + tones(offsets_hz, db, slots) * np.repeat(on, STEP)
            cells = detect(digitise(air), channels, false_alarm_rate=0.01)
            found.append(np.mean(cells[SETTLED:][on[SETTLED:]][:, used] == BUSY))
        needed_db = np.interp(0.9, found, snrs_db, left=math.nan, right=math.nan)
        losses.append(f"{name} tones {needed_db - ideal_db:+.2f} dB")
    return ", ".join(losses)


@dataclass(frozen=True)
class RecordingScore:
    burst_coverage: list[float]
    """For each decoded burst, the share of its slots that have a busy channel."""
    busy_elsewhere: float
    """The share of busy cells away from every burst. NaN if there are none."""


def score_recording(path: Path) -> RecordingScore:
    capture = Capture(433_920_000, 250_000)
    iq = Replay(capture, np.fromfile(path, np.uint8).reshape(-1, 2))
    busy = detect(iq, split_capture(capture, 8), read_ahead=True) == BUSY
    time_s = np.arange(len(busy)) / 1e3
    away = np.ones(len(busy), np.bool_)
    coverage = []
    with path.with_suffix(".bursts.csv").open() as file:
        for burst in csv.DictReader(file):
            start_s, end_s = float(burst["start_s"]), float(burst["end_s"])
            away &= (time_s < start_s - GUARD_S) | (time_s > end_s + GUARD_S)
            if burst["decoded"] == "1":
                during = (start_s <= time_s) & (time_s < end_s)
                coverage.append(float(busy[during].any(axis=1).mean()))
    return RecordingScore(coverage, float(busy[away].mean()) if away.any() else math.nan)


def recordings(folder: Path) -> str:
    scores = [score_recording(path) for path in sorted(folder.rglob("*_250k.cu8"))]
    if not scores:
        raise SystemExit(f"{folder} holds no recording named *_250k.cu8.")
    coverage = np.concatenate([score.burst_coverage for score in scores])
    elsewhere = [score.busy_elsewhere for score in scores]
    return (
        f"{np.sum(coverage >= 0.1)} of {len(coverage)} decoded bursts seen"
        f" (least coverage {coverage.min():.0%}); busy elsewhere in {len(scores)} files:"
        f" median {np.nanmedian(elsewhere):.1%}, worst {np.nanmax(elsewhere):.1%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    logging.disable(logging.WARNING)  # The steps and jammers are meant.
    figures: dict[str, Callable[[], str]] = {
        "False alarms at a requested 1%, with roll-off, DC, image and drift": false_alarms,
        "Detection at +10 dB": detection,
        "Wrong slots after a step in the noise": gain_step,
        "A rise of 6 dB for 3 s": jamming,
        "SNR loss against an ideal energy detector, at Pd 0.9, Pf 0.01": snr_loss,
    }
    if folder:
        figures["Recordings"] = partial(recordings, folder)
    results = table(("measure", "result"), ((name, measure()) for name, measure in figures.items()))
    if folder:
        publish("detector", results)
    else:
        print(results)


if __name__ == "__main__":
    main()
