"""`lullwatch pull`."""

from datetime import UTC, datetime, timedelta

from lullwatch_device.formats.trace.header import FRAME_KEY, START_KEY
from lullwatch_device.formats.trace.writer import TraceWriter
from lullwatch_device.system.output_file import check_output, recording
from lullwatch_host.cli.options import Force, Json, OutputPath
from lullwatch_host.display.progress import bars
from lullwatch_host.display.terminal import print_json
from lullwatch_host.remote.client import connected
from lullwatch_host.remote.ports import PortOptions
from lullwatch_models.errors import InputError, RunError
from lullwatch_models.occupancy import UNKNOWN


def run(
    *,
    output: OutputPath,
    force: Force = False,
    json: Json = False,
    port: PortOptions = PortOptions(),
) -> None:
    """Fetch the last ten minutes that an agent heard, as a trace to train on."""
    if not output.name.lower().endswith((".csv", ".csv.gz")):
        raise InputError(f"{output} is not named like a trace.", "End the name in .csv or .csv.gz.")
    check_output(output, force)
    with connected(port) as remote, bars() as bar:
        status = remote.status()
        asked_at = datetime.now(UTC)
        past = remote.history(bar.transfer("Pulling"))
    if all((cells == UNKNOWN).all() for cells in past.pieces(past.first_slot)):
        raise RunError(
            f"The agent has heard nothing ({status.status}), so {output} was not written.",
            "Check it with `lullwatch status`, and try again.",
        )

    duration_s = (past.end_slot - past.first_slot) * past.band.slot_ms / 1000
    metadata = {
        "source": status.source,
        "agent": status.name,
        "first_slot": str(past.first_slot),
        FRAME_KEY: str(status.frame_slots),
        START_KEY: (asked_at - timedelta(seconds=duration_s)).isoformat(timespec="seconds"),
    }
    with recording(output) as [path], TraceWriter(path, past.band, metadata=metadata) as writer:
        for cells in past.pieces(past.first_slot):
            writer.write(cells)
    channels = len(past.band.channels_hz)
    if json:
        print_json({"file": str(output), "duration_s": duration_s, "channels": channels})
    else:
        print(f"Wrote {output}: {duration_s:g} s × {channels} channels.")
