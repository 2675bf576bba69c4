"""Listens briefly, and judges the gain, clipping and lost samples, and takes the quiet floor."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lullwatch_device.receivers.floor.memory import FloorMemory
from lullwatch_device.sensing.energy.rails import stated_rails
from lullwatch_device.sensing.floor.quiet import JAM_RISE, QuietFloor, rise_db
from lullwatch_device.system.state_dir import SERVICE_STATE_DIR, default_state_dir
from lullwatch_device.system.store import Store
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Capture, IqSource, LiveSource, Samples
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.doctor.finding import Finding, Level
from lullwatch_models.errors import LullwatchError, RunError

LISTEN_S = 3.0
LISTEN_S_PER_TUNING = 0.6
FFT_SIZE = 1024
GOOD_NOISE_LSB = (1.0, 8.0)
BEST_NOISE_LSB = 2.5
"""Well over the quantisation noise, and still about 30 dB under full scale."""
MOST_CLIPPED = 1e-4
CLIPPING_STEP_DB = 6


class _Meter:
    def __init__(self) -> None:
        self.samples = self.clipped = self.end_sample = 0
        self.noise_lsb: list[float] = []

    def take(self, capture: Capture, run: Samples) -> None:
        if not len(run.iq):
            return
        # In steps of an 8-bit converter, whatever the format.
        iq = (run.iq.astype(np.float32) - capture.format.zero) * (127.5 / capture.swing)
        self.samples += len(iq)
        low, high = stated_rails(capture if capture.has_scale else replace(capture, full_scale=1.0))
        self.clipped += int(((run.iq <= low) | (run.iq >= high)).any(axis=1).sum())
        self.end_sample = run.first_sample + len(iq)
        if len(iq) >= FFT_SIZE:
            window = np.hanning(FFT_SIZE)
            power = np.abs(np.fft.fft(window * (iq[:FFT_SIZE] @ [1, 1j]))) ** 2 / (window**2).sum()
            # The median over frequency ignores signals. For noise it is ln 2 of the mean.
            self.noise_lsb.append(math.sqrt(np.median(power) / math.log(2) / 2))


def state_folders(chosen: Path | None) -> list[Path]:
    """Where an agent on this machine may look for what `doctor` has measured."""
    if chosen:
        return [chosen]
    return [default_state_dir(), *([SERVICE_STATE_DIR] if SERVICE_STATE_DIR.exists() else [])]


def check_reception(
    source: str, options: ListenOptions, state_dir: Path | None = None
) -> Iterator[Finding]:
    meter, faults = _Meter(), set()
    try:
        with listen(source, options, state_dir=state_dir) as listening:
            opened = listening.opened
            opened.taps.append(meter.take)
            if opened.floors:
                opened.floors.store = None  # The new floor must owe nothing to the old one.
            listen_s = max(LISTEN_S, LISTEN_S_PER_TUNING * len(opened.captures))
            faults = {block.fault for block in listening.blocks(options.duration_s or listen_s)}
    except LullwatchError as error:
        yield Finding("listening", Level.PROBLEM, error.problem, error.fix)
        return
    if not meter.noise_lsb:
        named = ", ".join(sorted(fault.name for fault in faults if fault)) or "it has no IQ"
        fix = "See that status in docs/troubleshooting.md, or name a source of IQ samples."
        yield Finding("listening", Level.PROBLEM, f"No samples came from {source}: {named}.", fix)
        return
    gain_db = listening.plan.gain_db
    yield from _judge_gain(meter, gain_db, opened.iq)
    if opened.floors:
        yield from _take_floor(opened.floors, opened.captures, gain_db, state_folders(state_dir))

    # A scan leaves a gap at every retune.
    lost = 0.0 if listening.is_scanning else 1 - meter.samples / meter.end_sample
    if lost or faults - {None, Status.LAGGING}:
        fix = "Use a short USB cable and a good supply, stop other work, or lower `--rate`."
        yield Finding("lost samples", Level.PROBLEM, f"The stream broke; {lost:.1%} was lost.", fix)
    else:
        yield Finding("lost samples", Level.OK, f"None of {meter.samples:,}.")


def _judge_gain(meter: _Meter, gain_db: float, iq: IqSource | None) -> Iterator[Finding]:
    noise_lsb, clipped = float(np.median(meter.noise_lsb)), meter.clipped / meter.samples
    wanted_db = gain_db + 20 * math.log10(BEST_NOISE_LSB / max(noise_lsb, 0.1))
    if clipped > MOST_CLIPPED:
        wanted_db = min(wanted_db, gain_db - CLIPPING_STEP_DB)
    fix = _gain_fix(gain_db, wanted_db, iq)

    text = f"At {gain_db:g} dB the noise is {noise_lsb:.1f} LSB rms"
    if noise_lsb < GOOD_NOISE_LSB[0]:
        yield Finding("gain", Level.WARNING, f"{text}, so weak signals are lost.", fix)
    elif noise_lsb > GOOD_NOISE_LSB[1]:
        yield Finding("gain", Level.WARNING, f"{text}, which leaves little headroom.", fix)
    else:
        yield Finding("gain", Level.OK, f"{text}. Keep `--gain {gain_db:g}` unless it clips.")
    if clipped > MOST_CLIPPED:
        further = f"{fix} Or move the antenna away from the transmitter."
        yield Finding("clipping", Level.WARNING, f"{clipped:.2%} of samples clip.", further)
    else:
        yield Finding("clipping", Level.OK, "No sign of it.")


def _gain_fix(gain_db: float, wanted_db: float, iq: IqSource | None) -> str:
    goes_up, next_db = wanted_db > gain_db, round(wanted_db)
    if isinstance(iq, LiveSource):
        least_db, most_db = iq.gains_db
        next_db = min(max(next_db, math.ceil(least_db)), math.floor(most_db))
    if next_db > gain_db if goes_up else next_db < gain_db:
        return f"Try `--gain {next_db}`, and check again."
    if goes_up:
        return "This receiver has no more gain. Check the antenna, or add an amplifier."
    return "This receiver has no less gain. Put an attenuator or a filter before it."


def _take_floor(
    floors: FloorMemory, captures: Sequence[Capture], gain_db: float, folders: Sequence[Path]
) -> Iterator[Finding]:
    check, heard = "quiet floor", floors.latest
    if missed := len(set(captures) - set(heard)):
        where = f" at {missed} of {len(captures)} tunings" if heard else ""
        text = f"None was taken{where}: the noise was too faint, clipped, or heard too briefly."
        fix = "Check the antenna and `--gain`, and run this again, with a longer `--duration`."
        yield Finding(check, Level.WARNING, text, fix)
    changes_db, saved = [], []
    for folder in folders if heard else ():
        try:
            for capture, floor in heard.items():
                store, noise = Store(folder), floor.current
                old = floors.read(store, capture, len(noise))
                floors.write(store, capture, QuietFloor(noise, noise, settled=True))
                if old:
                    changes_db.append(rise_db(noise, old.baseline))
            saved.append(str(folder))
        except RunError as error:
            fix = "Run this with sudo." if folder == SERVICE_STATE_DIR else error.fix
            text = f"An agent that uses {folder} will not get the new one. {error.problem}"
            yield Finding(check, Level.WARNING, text, fix)
    if not saved:
        return

    floor_dbfs = 10 * math.log10(np.median([floor.current for floor in heard.values()]))
    place = f"{captures[0].center_hz / 1e6:g} MHz" if len(captures) == 1 else "this plan"
    setting = f"{place} at `--gain {gain_db:g}`"
    text = f"{floor_dbfs:.0f} dBFS for {setting}, saved in {' and '.join(saved)}."
    change_db = max(changes_db, key=abs, default=0.0)
    if abs(change_db) < 10 * math.log10(JAM_RISE):
        yield Finding(check, Level.OK, text)
    elif change_db > 0:
        fix = "If a signal filled the band just now, it will read as idle: run this again later."
        yield Finding(check, Level.WARNING, f"{text} It was {change_db:.0f} dB lower.", fix)
    else:
        fix = "If the antenna was off just now, connect it, and run this again."
        yield Finding(check, Level.WARNING, f"{text} It was {-change_db:.0f} dB higher.", fix)
