"""`lullwatch survey`."""

import logging
import math
import time
from datetime import datetime, timedelta
from pathlib import Path

from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.agent.sources.opener import STANDARD_INPUT
from lullwatch_device.formats.events.reader import EventLog
from lullwatch_device.formats.sweep.reader import SweepLog
from lullwatch_device.sensing.chirps.hindsight import with_hindsight
from lullwatch_device.system.output_file import check_output, write_output
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import Force, Json, ListenOptions, SourceName
from lullwatch_host.cli.stopping import Stopped, undisturbed
from lullwatch_host.display.progress import bars
from lullwatch_host.display.terminal import console, print_json, printable
from lullwatch_host.link.setting import usual_link
from lullwatch_host.survey.conclusion import conclude, needed_s
from lullwatch_host.survey.measure.crystal import CrystalGate
from lullwatch_host.survey.measure.levels import SweepLevels
from lullwatch_host.survey.measure.tally import Tally
from lullwatch_host.survey.measure.waterfall import SampleWaterfall, SweepWaterfall, Waterfall
from lullwatch_host.survey.view.sentences import time_needed
from lullwatch_host.survey.view.text import survey_text
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle, check_fit
from lullwatch_models.errors import InputError, RunError

LIVE_S = 60.0
LEAST_ROUNDS = 2  # Of a scan, so that a late segment is not cut short after its warm-up.

log = logging.getLogger(__name__)


def run(
    source: SourceName,
    /,
    *,
    html: Path | None = None,
    force: Force = False,
    json: Json = False,
    options: ListenOptions = ListenOptions(),
) -> None:
    """Rank a band's channels by the packets that a link would lose on each.

    It reads a file to its end, and listens to a dongle for 60 s. Ctrl-C reports on what was heard.
    Give your packets' time on air with `--packet-ms`; by default they last one frame.

    Parameters
    ----------
    html
        Also write a page with charts of the loss, power, occupancy, noise and idle times.
    """
    bundle = LoadedBundle(read_bundle(DEFAULT_BUNDLE))
    valid_for = bundle.bundle.manifest.valid_for
    with listen(
        source, options, valid_for=valid_for, read_ahead=True, seek_chirps=True
    ) as listening:
        if html:
            check_output(html, force, inputs=listening.inputs)
        check_fit(bundle.bundle, listening.band.slot_ms, listening.horizon)
        gate, waterfall = _gate(listening), _waterfall(listening) if html else None
        start_time, stopped = _listen(listening, gate)
    report = conclude(listening, options, gate, bundle, start_time, stopped)

    if html:
        from lullwatch_host.survey.view.page import survey_page

        plan = options.plan and Path(options.plan).name
        write_output(html, survey_page(report, gate.tally, waterfall, listening.short_name, plan))
    if json:
        print_json(report)
        return
    console().print(*survey_text(report), sep="\n")
    if html:
        print(f"Wrote {printable(str(html))}.")
    # Not through the console, whose wrapping would break the command in two.
    piped = ", with the samples piped in again" if source == STANDARD_INPUT else ""
    print(f"\nNext{piped}:\n  {report.next_command}")


def _gate(listening: Listening) -> CrystalGate:
    channels = listening.opened.channels
    gate = CrystalGate(lambda: _tally(listening), channels.width_hz if channels else math.inf)
    listening.opened.taps.append(gate.hear)
    return gate


def _tally(listening: Listening) -> Tally:
    band, opened, source = listening.band, listening.opened, listening.opened.source
    levels = None
    if isinstance(source, SweepLog):
        levels = SweepLevels(source)
    listening.levels_wanted.set()
    tally = Tally(band, usual_link(listening), levels, opened.schedule)
    if isinstance(source, EventLog):
        source.taps.append(tally.senders.add_event)
    return tally


def _waterfall(listening: Listening) -> Waterfall | None:
    opened = listening.opened
    if isinstance(opened.source, SweepLog):
        of_sweeps = SweepWaterfall(opened.source.bins, listening.band.slot_ms)
        opened.source.taps.append(of_sweeps.hear)
        return of_sweeps
    if opened.captures:
        of_samples = SampleWaterfall(opened.captures)
        opened.taps.append(of_samples.hear)
        return of_samples
    return None


def _duration_s(listening: Listening, tally: Tally) -> float | None:
    if not listening.is_scanning or not listening.is_live:
        return listening.bounded_s(LIVE_S)
    round_s = tally.round_slots * listening.band.slot_ms / 1000
    duration_s = listening.bounded_s(max(LIVE_S, round(LEAST_ROUNDS * round_s)))
    if duration_s and duration_s < needed_s(tally):
        log.info("%s", time_needed(len(listening.band.channels_hz), needed_s(tally), duration_s))
    return duration_s


def _listen(listening: Listening, gate: CrystalGate) -> tuple[datetime | None, bool]:
    """Returns when the source began by the clock, and whether the user stopped the survey."""
    start_time, duration_s = listening.opened.start_time, _duration_s(listening, gate.tally)
    try:
        with bars() as bar:
            blocks = bar.over(listening, "Surveying", duration_s)
            for block in with_hindsight(blocks, listening.band.slot_ms):
                if start_time is None and listening.is_live and block.origin_s is not None:
                    ago = timedelta(seconds=time.monotonic() - block.origin_s)
                    start_time = (datetime.now().astimezone() - ago).replace(microsecond=0)
                with undisturbed():
                    gate.add(block)
    except Stopped:
        if not gate.tally.slots:
            raise
        return start_time, True
    if not gate.tally.slots and listening.is_live:
        raise RunError("No samples came from the receiver.", "Check it, or listen for longer.")
    if not gate.tally.slots:
        raise InputError(
            f"{listening.short_name} gave less than one slot of {listening.band.slot_ms:g} ms.",
            "Survey a longer stretch, and check `--rate` and `--duration`.",
        )
    return start_time, False
