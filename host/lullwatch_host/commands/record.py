"""`lullwatch record`."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from lullwatch_device.sources.trace_writer import TraceWriter
from lullwatch_host.files import check_output
from lullwatch_host.listening import Listening, listen
from lullwatch_host.options import Force, Json, ListenOptions, OutputPath, SourceName
from lullwatch_host.sources import TRACE_SUFFIXES
from lullwatch_host.stopping import Stopped, undisturbed
from lullwatch_host.views.progress import bars
from lullwatch_host.views.terminal import print_json
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import BUSY, UNKNOWN


def run(
    source: SourceName,
    /,
    *,
    output: OutputPath,
    force: Force = False,
    json: Json = False,
    options: ListenOptions = ListenOptions(),
) -> None:
    """Save what a source hears as a trace: `.csv`, or `.csv.gz` to compress it.

    A dongle is recorded until `--duration` or Ctrl-C.
    """
    if output.suffix.lower() not in TRACE_SUFFIXES:
        raise InputError(f"{output} is not named like a trace.", "End the name in .csv or .csv.gz.")
    check_output(output, force, inputs=[source])
    slots, counts = 0, np.zeros(2, dtype=np.int64)
    with listen(source, options, read_ahead=True) as listening:
        band, duration_s = listening.band, listening.bounded_s(live_s=None)
        total_s = duration_s or listening.opened.source.duration_s
        writer = TraceWriter(output, band, metadata=trace_metadata(listening), overwrite=force)
        with writer, suppress(Stopped), bars() as bar:
            for block in bar.over("Recording", listening.blocks(duration_s), band.slot_ms, total_s):
                with undisturbed():
                    writer.write(block.cells)
                    slots = block.end_slot
                    counts += (block.cells == BUSY).sum(), (block.cells == UNKNOWN).sum()

    channels, recorded_s = len(band.channels_hz), slots * band.slot_ms / 1000
    busy, unknown = (counts / max(slots * channels, 1)).tolist()
    if json:
        size = {"file": str(output), "duration_s": recorded_s, "channels": channels}
        print_json(size | {"busy_share": busy, "unknown_share": unknown})
    else:
        shares = f"{busy:.1%} busy, {unknown:.1%} unknown"
        print(f"Wrote {output}: {recorded_s:g} s × {channels} channels, {shares}.")


def trace_metadata(listening: Listening) -> dict[str, str]:
    plan, iq = listening.plan, listening.opened.iq
    metadata = {"source": listening.short_name}
    if listening.options.plan:
        metadata["plan"] = Path(listening.options.plan).name
    if iq:
        metadata["center_hz"] = str(iq.capture.center_hz)
        metadata["sample_rate_hz"] = str(iq.capture.sample_rate_hz)
        metadata["false_alarm_rate"] = f"{plan.false_alarm_rate:g}"
        metadata["hang_ms"] = f"{plan.hang_ms:g}"
    if listening.is_live:
        metadata["start_time"] = datetime.now(UTC).isoformat(timespec="seconds")
        metadata["gain_db"] = f"{plan.gain_db:g}"
        metadata["ppm"] = str(plan.ppm)
    return metadata
