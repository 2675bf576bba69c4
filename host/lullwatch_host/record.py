"""`lullwatch record`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from lullwatch_device.agent.sources.files.table import TRACE_SUFFIXES
from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.formats.trace.writer import TraceWriter
from lullwatch_device.sensing.chirps.hindsight import with_hindsight
from lullwatch_device.system.output_file import check_output, discard, recording
from lullwatch_device.values.status import Status
from lullwatch_device.values.stream import Block, Capture, Samples
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import Force, Json, ListenOptions, OutputPath, SourceName
from lullwatch_host.cli.stopping import Stopped, undisturbed
from lullwatch_host.display.progress import bars
from lullwatch_host.display.terminal import print_json
from lullwatch_host.survey.runs import RunFinder, Runs
from lullwatch_models.errors import InputError, RunError
from lullwatch_models.occupancy import BUSY, UNKNOWN
from lullwatch_sim.opening import OpenedScenario

SIGMF_META, SIGMF_DATA = ".sigmf-meta", ".sigmf-data"

Write: TypeAlias = Callable[[Block], None]

log = logging.getLogger(__name__)


@dataclass
class _Heard:
    slots: int = 0
    known_cells: int = 0
    busy_cells: int = 0
    fault: Status | None = None
    """Why the latest block holds nothing, if the source said."""

    def add(self, block: Block) -> None:
        self.slots = block.end_slot
        if len(block.cells) or block.fault:
            self.fault = block.fault
        if not block.is_long_gap:
            self.known_cells += int((block.cells != UNKNOWN).sum())
            self.busy_cells += int((block.cells == BUSY).sum())


def run(
    source: SourceName,
    /,
    *,
    output: OutputPath,
    force: Force = False,
    json: Json = False,
    options: ListenOptions = ListenOptions(),
) -> None:
    """Save what a source hears: as a trace, or as SigMF.

    A name ending in `.csv` or `.csv.gz` gives a trace. One ending in `.sigmf-meta` gives the IQ
    samples, with the detected bursts as annotations. A dongle is recorded until `--duration` or
    Ctrl-C.
    """
    as_iq = output.suffix == SIGMF_META
    if not as_iq and output.suffix.lower() not in TRACE_SUFFIXES:
        raise InputError(
            f"{output} is not named like a trace or a SigMF recording.",
            f"End the name in .csv, .csv.gz or {SIGMF_META}.",
        )
    paths = [output, output.with_suffix(SIGMF_DATA)] if as_iq else [output]
    with listen(source, options, read_ahead=True) as listening:
        for path in paths:
            check_output(path, force, inputs=listening.inputs)
        with recording(*paths) as names:
            heard = _record(listening, names)
            _check(heard, output, is_replacing=names != paths)

    band = listening.band
    channels, recorded_s = len(band.channels_hz), heard.slots * band.slot_ms / 1000
    cells = max(heard.slots * channels, 1)
    busy, unknown = heard.busy_cells / cells, (cells - heard.known_cells) / cells
    if json:
        size = {"file": str(output), "duration_s": recorded_s, "channels": channels}
        print_json(size | {"busy_share": busy, "unknown_share": unknown})
    else:
        shares = f"{busy:.1%} busy, {unknown:.1%} unknown"
        print(f"Wrote {output}: {recorded_s:.10g} s × {channels} channels, {shares}.")


def _record(listening: Listening, paths: list[Path]) -> _Heard:
    """However it ends, it leaves no file that holds nothing."""
    heard, duration_s, as_iq = _Heard(), listening.bounded_s(live_s=None), len(paths) > 1
    writer = _iq(paths[0], listening, duration_s) if as_iq else _trace(paths[0], listening)
    try:
        with suppress(Stopped), writer as write, bars() as bar:
            blocks = bar.over(listening, "Recording", duration_s)
            for block in with_hindsight(blocks, listening.band.slot_ms):
                with undisturbed():
                    write(block)
                    heard.add(block)
    finally:
        # Samples are worth keeping even if the detector could make nothing of them.
        if not (all(map(_has_bytes, paths)) if as_iq else heard.known_cells):
            discard(*paths)
    if not heard.known_cells and not paths[0].is_file():
        raise RunError(
            f"Nothing was heard{_cause(heard)}, so nothing was written.",
            "Check the receiver with `lullwatch doctor`, or record for longer."
            if listening.is_live
            else "See what the source holds with `lullwatch survey`.",
        )
    return heard


def _check(heard: _Heard, output: Path, is_replacing: bool) -> None:
    """A doubtful recording is kept, but never in the place of another."""
    if heard.known_cells and not heard.fault:
        return
    what = "The receiver failed before the end" if heard.known_cells else "No channel was heard"
    if is_replacing:
        raise RunError(f"{what}{_cause(heard)}.", f"To keep this recording, rename it {output}.")
    log.warning("%s%s.", what, _cause(heard))


def _cause(heard: _Heard) -> str:
    return f" ({heard.fault.name})" if heard.fault else ""


def _has_bytes(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def _trace(path: Path, listening: Listening) -> Iterator[Write]:
    with TraceWriter(path, listening.band, metadata=listening.metadata()) as writer:
        yield (
            lambda one: writer.skip(len(one.cells)) if one.is_long_gap else writer.write(one.cells)
        )


@contextmanager
def _iq(path: Path, listening: Listening, duration_s: float | None) -> Iterator[Write]:
    from lullwatch_device.formats.sigmf.writer import SigmfWriter

    opened, slot_s = listening.opened, listening.band.slot_ms / 1000
    if not opened.captures or not opened.channels:
        raise InputError(
            f"{listening.name} has no IQ samples to save as SigMF.",
            "Add `--iq`."
            if isinstance(opened, OpenedScenario)
            else "End the output's name in .csv instead.",
        )
    details = listening.metadata()
    writer = SigmfWriter(path, opened.captures[0], opened.channels, details, duration_s)
    finder, skipped = RunFinder(len(opened.channels)), 0

    def save(capture: Capture, run: Samples) -> None:
        with undisturbed():
            writer.write(capture, run)

    def annotate(runs: Runs) -> None:
        bursts = runs[runs.busy]
        for channel, start, end in np.array([bursts.channel, bursts.start, bursts.end]).T.tolist():
            writer.annotate(channel, (skipped + start) * slot_s, (skipped + end) * slot_s)

    def write(block: Block) -> None:
        nonlocal skipped
        cells = block.cells[:1] if block.is_long_gap else block.cells
        annotate(finder.feed(cells))
        skipped += len(block.cells) - len(cells)

    opened.taps.append(save)
    try:
        yield write
    finally:
        with undisturbed():
            annotate(finder.finish())
            writer.close()
