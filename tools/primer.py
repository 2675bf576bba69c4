"""Draws docs/primer.png from a real run: simulated IQ through the detector and the nets."""

from pathlib import Path

import numpy as np

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.values.advice import Mode, Outgoing
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD, AdviceLines
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import ListenOptions
from lullwatch_host.display.plotting import new_figure
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.occupancy import BUSY

PICTURE = Path(__file__).parents[1] / "docs" / "primer.png"
LEARNING_MS, SHOWN_MS = 20_000, 200
COLOURS = {Mode.TR: "#b7e1bd", Mode.TS: "#f8e3a3", Mode.WAIT: "#f0b3ad"}
INK = "#1f4e79"
ABOVE = {"loc": "lower right", "bbox_to_anchor": (1, 0.92), "ncols": 2}

with listen("sim:tdma", ListenOptions(iq=True)) as listening:
    band, horizon, capture = listening.band, listening.horizon, listening.opened.captures[0]
    samples = []
    listening.opened.taps.append(lambda _, run: samples.append(run.iq[:, 0].copy()))
    listening.levels_wanted.set()
    blocks = list(listening.blocks((LEARNING_MS + SHOWN_MS) / 1000))
forecaster = LoadedBundle(read_bundle(DEFAULT_BUNDLE)).forecaster(band, horizon)
advisor = Advisor(band, horizon, forecaster, Rules())
advice = [one for block in blocks for one in advisor.advise(block)]
advice = [one for one in advice if 0 <= one.slot - LEARNING_MS < SHOWN_MS]
starts_ms, slots_ms = [one.slot - LEARNING_MS for one in advice], np.arange(SHOWN_MS + 1)

figure = new_figure(9, 6.6)
antenna, energy, cells, forecast, modes = figure.subplots(
    5, sharex=True, height_ratios=[3, 3, 1, 3, 2.4]
)
per_ms = capture.sample_rate_hz / 1000
shown = np.concatenate(samples)[round(LEARNING_MS * per_ms) :][: round(SHOWN_MS * per_ms)]
antenna.plot(np.arange(len(shown)) / per_ms, shown - capture.format.zero, color=INK, linewidth=0.2)
antenna.set(ylabel="I, in LSB", xlim=(0, SHOWN_MS))

levels = np.concatenate([block.levels_dbfs for block in blocks])[LEARNING_MS:, 0]
energy.stairs(levels, slots_ms, color=INK, baseline=None)
energy.axhline(blocks[-1].floor_dbfs[0], color="grey", linestyle="--", label="noise floor")
energy.set_ylabel("dBFS")
energy.legend(**ABOVE)

busy = np.concatenate([block.cells for block in blocks])[LEARNING_MS:, 0] == BUSY
cells.stairs(busy, slots_ms, color=INK, fill=True)
cells.set_yticks([0, 1], ["idle", "busy"])

edges_ms = [*starts_ms, SHOWN_MS]
forecast.stairs(
    [100 * one.starts_idle for one in advice],
    edges_ms,
    color="grey",
    linestyle="--",
    baseline=None,
    label="starts idle",
)
forecast.stairs(
    [100 * one.risk for one in advice], edges_ms, color=INK, baseline=None, label="risk"
)
forecast.set_ylabel("%")
forecast.legend(**ABOVE)

for start_ms, one in zip(starts_ms, advice, strict=True):
    modes.barh(0, horizon.frame_slots, 1, start_ms, color=COLOURS[one.mode], edgecolor="white")
    modes.text(start_ms + horizon.frame_slots / 2, 0, one.mode, ha="center", va="center", size=7)
example = next(one for one in advice[4:] if one.mode == Mode.TR)
line = AdviceLines(band, horizon, DEFAULT_BAUD).line(Outgoing(812, example), 0).decode().strip()
start_ms = example.slot - LEARNING_MS
modes.annotate(
    "", (start_ms, -1), (start_ms - horizon.lead_slots, -1), arrowprops={"arrowstyle": "->"}
)
modes.text(start_ms - horizon.lead_slots - 1, -1, "lead", ha="right", va="center")
modes.text(start_ms + 1, -1, line, va="center", family="monospace", size=8)
modes.set(xlabel="ms", yticks=[], ylim=(-1.6, 0.6))
modes.grid(False)

titles = (
    "Samples",
    "Energy in the channel",
    "Occupancy, slot by slot",
    "Forecast, frame by frame",
    "Advice",
)
for number, (axes, title) in enumerate(zip(figure.axes, titles, strict=True), 1):
    axes.set_title(f"{number}. {title}", loc="left", size=10, weight="bold")
figure.savefig(PICTURE)
print(line)
