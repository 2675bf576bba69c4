"""Measures the receiver's crystal afresh, and saves its error for the agent."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from lullwatch_device.agent.sources.listening import open_listening
from lullwatch_device.config.plan import Plan
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.receivers.crystal import REMEMBERED_DOUBT_PPM, recall, remember
from lullwatch_device.receivers.supervisor import Supervisor
from lullwatch_device.receivers.timing.crystal_meter import UNKNOWN, replaces
from lullwatch_device.receivers.timing.host_clock import FREE_RUNNING_PPM, host_doubt_ppm
from lullwatch_device.system.state_dir import SERVICE_STATE_DIR
from lullwatch_device.system.store import Store
from lullwatch_device.values.stream import Crystal
from lullwatch_host.doctor.finding import Finding, Level
from lullwatch_models.errors import LullwatchError, RunError

CHECK = "crystal"
MAX_LISTEN_S = 40.0  # A dongle needs 10 to 20. A server on a busy network may need all of this.


def check_crystal(
    source: str, settings: SourceSettings, folders: Sequence[Path]
) -> Iterator[Finding]:
    host_ppm = host_doubt_ppm()
    if host_ppm >= FREE_RUNNING_PPM:
        text = (
            "NTP does not keep this machine's clock, so the crystal can be only roughly measured."
        )
        fix = "Run this once while the machine is online, or give the error with `--ppm`."
        yield Finding("clock", Level.WARNING, text, fix)
    try:
        device, center_hz, crystal = _measure(source, settings, REMEMBERED_DOUBT_PPM + host_ppm)
    except LullwatchError as error:
        yield Finding(CHECK, Level.WARNING, f"It was not measured. {error.problem}", error.fix)
        return
    longer = "Stop other work and give a longer `--duration`, or leave it to the running agent."
    if crystal == UNKNOWN:
        yield Finding(CHECK, Level.WARNING, "Its error could not be measured in the time.", longer)
        return

    text = (
        f"It is off by {crystal.error_ppm:+.0f} ± {crystal.doubt_ppm:.0f} ppm, which is "
        f"{abs(crystal.error_ppm) * center_hz / 1e9:.1f} kHz at {center_hz / 1e6:.0f} MHz."
    )
    given_ppm = settings.plan.ppm
    if given_ppm is not None and abs(given_ppm - crystal.error_ppm) > crystal.doubt_ppm + 1:
        fix = f"Drop `--ppm {given_ppm}`, or the plan's `ppm`: it overrules the measurement."
        yield Finding(CHECK, Level.WARNING, text, fix)
    elif crystal.doubt_ppm > REMEMBERED_DOUBT_PPM + host_ppm:
        yield Finding(CHECK, Level.WARNING, text, longer)
    else:
        yield Finding(CHECK, Level.OK, f"{text} The agent corrects for that.")
    for folder in folders:
        yield from _save(folder, device, crystal)


def _measure(source: str, settings: SourceSettings, wanted_ppm: float) -> tuple[str, int, Crystal]:
    """At one tuning, with no correction and nothing remembered."""
    table = settings.plan.channels
    center_hz = settings.center_hz or (table.resolve(None).centers_hz[0] if table else None)
    plan = structs.replace(Plan(**structs.asdict(settings.plan)), channels=None, ppm=None)
    fresh = replace(settings, plan=plan, center_hz=center_hz, state_dir=None)
    with open_listening(source, fresh) as listening:
        receiver, crystal = listening.opened.iq, UNKNOWN
        assert isinstance(receiver, Supervisor)
        end_s = time.monotonic() + (settings.duration_s or MAX_LISTEN_S)
        for run in receiver.samples():
            crystal = run.crystal if len(run.iq) else crystal
            if crystal.doubt_ppm <= wanted_ppm or time.monotonic() > end_s:
                break
        return receiver.device, receiver.capture.center_hz, crystal


def _save(folder: Path, device: str, crystal: Crystal) -> Iterator[Finding]:
    store = Store(folder)
    try:
        if crystal.doubt_ppm <= REMEMBERED_DOUBT_PPM or replaces(crystal, recall(store, device)):
            remember(store, device, crystal)
    except RunError as error:
        fix = "Run this with sudo." if folder == SERVICE_STATE_DIR else error.fix
        text = f"An agent that uses {folder} will have to measure it itself. {error.problem}"
        yield Finding(CHECK, Level.WARNING, text, fix)
