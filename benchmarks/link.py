"""What a link gains on each band, by `lullwatch link`. It needs `LULLWATCH_RECORDINGS`.

python -m benchmarks.link
"""

import contextlib
import io
import json
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.results import publish, table
from lullwatch_host.cli.main import run
from lullwatch_sim.link.schemes import CLAIRVOYANT, CSMA, OURS
from lullwatch_sim.link.scores import COLLISIONS, DELAY, DELIVERED

SEEDS = 20
LONG_SEEDS = 10
"""For a source of hours, or a load that gives many packets."""
SHORT_LEAD = "--lead-slots 32"
LORA = f"--packet-ms 400 --deadline-ms 30000 --seeds {LONG_SEEDS}"
ROWS = [
    ("periodic_interferers", SHORT_LEAD),
    ("periodic_interferers", f"{SHORT_LEAD} --load 40% --seeds {LONG_SEEDS}"),
    ("periodic_interferers", f"{SHORT_LEAD} --stations 10"),
    ("ble_connection", SHORT_LEAD),
    ("heating_868", f"--lead-slots 1 --seeds {LONG_SEEDS}"),
    ("tsch_network", f"--lead-slots 3 --seeds {LONG_SEEDS}"),
    ("ais", "--packet-ms 20"),
    ("ais", "--packet-ms 60"),
    ("lorawan", f"{LORA} --hold-ms 0"),
    ("lorawan", LORA),
    ("aprs", f"--packet-ms 1000 --deadline-ms 30000 --seeds {LONG_SEEDS}"),
    ("sim:three", SHORT_LEAD),
    ("sim:three", f"{SHORT_LEAD} --load 50% --seeds 5"),
    ("sim:three", "--stations 10"),
    ("sim:three", "--stations 10 --advised 1"),
    ("sim:three", "--stations 5 --load 50% --seeds 5"),
    ("sim:three", "--advice-delay-ms 16"),
    ("sim:crowded", f"{SHORT_LEAD} --seeds {LONG_SEEDS}"),
    ("sim:uneven", f"{SHORT_LEAD} --seeds {LONG_SEEDS}"),
    ("meshcore", LORA),
    ("ble_hopping", SHORT_LEAD),
    ("wifi_library", SHORT_LEAD),
    ("sim:memoryless", SHORT_LEAD),
    ("sim:memoryless", "--packet-ms 57 --lead-slots 16 --duration 600"),
]
PERIOD_SLOTS, BURST_SLOTS = 20, 5


def played(source: str, options: str) -> dict[str, Any]:
    if not source.startswith(("sim:", "/")):
        source = str(Path(os.environ["LULLWATCH_RECORDINGS"], "traces", f"{source}.csv.gz"))
    seeds = [] if "--seeds" in options else ["--seeds", str(SEEDS)]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        run(["link", source, "--json", *seeds, *options.split()])
    schemes: dict[str, Any] = json.loads(printed.getvalue())["schemes"]
    return schemes


def row(source: str, options: str) -> list[str]:
    schemes = played(source, options)

    def pair(figure: str, scale: float, digits: int) -> str:
        values = (scale * schemes[name][figure]["value"] for name in (CSMA, OURS))
        return " → ".join(f"{value:,.{digits}f}" for value in values)

    others = schemes.keys() - {OURS, CSMA, CLAIRVOYANT}
    other = min(schemes[name][COLLISIONS]["value"] for name in others)
    ratio = schemes[OURS]["collisions_against_csma"]
    return [
        f"`{source} {options}`",
        pair(DELIVERED, 100, 1),
        pair(COLLISIONS, 100, 1),
        f"{ratio['value']:.2f} ({ratio['low']:.2f}–{ratio['high']:.2f})",
        f"{100 * other:.1f}",
        pair(DELAY, 1, 0),
    ]


def delivered_at(phase: int) -> float:
    """Beside a neighbour whose period is a whole number of frames."""
    busy = ((slot - phase) % PERIOD_SLOTS < BURST_SLOTS for slot in range(60_000))
    rows = "".join(f"{slot / 1000:.3f},{int(one)}\n" for slot, one in enumerate(busy))
    with TemporaryDirectory() as folder:
        (trace := Path(folder, "trace.csv")).write_text(f"time_s,868300000\n{rows}")
        share: float = played(str(trace), "--packet-ms 10 --seeds 3")[OURS][DELIVERED]["value"]
    return share


def main() -> None:
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(row, *zip(*ROWS, strict=True)))
        phases = list(pool.map(delivered_at, range(PERIOD_SLOTS)))
    headings = "delivered in time, %", "collisions per try, %", "ratio", "other rival, %"
    publish(
        "link",
        table(["source and options", *headings, "mean delay, ms"], rows),
        f"Beside a neighbour that is busy for {BURST_SLOTS} ms in every {PERIOD_SLOTS}, packets of "
        f"10 ms are delivered at least {min(phases):.1%} of the time, whatever its phase.",
    )


if __name__ == "__main__":
    main()
