"""`lullwatch demo`."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np
from rich.text import Text

from lullwatch_device.agent.core import Agent
from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.services.advice_port import AdvicePort
from lullwatch_device.services.loop import IoLoop
from lullwatch_device.values.advice import Advice, Outgoing
from lullwatch_device.values.stream import Block
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD, AdviceLines
from lullwatch_device.wire.sentences import AdviceLine, SentenceReader, encode
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import Json, ListenOptions
from lullwatch_host.display.band_view import BandView
from lullwatch_host.display.terminal import console, print_json, showing
from lullwatch_host.link.report import LinkReport, link_json, scheme_table
from lullwatch_host.link.sleepers import SleeperOptions
from lullwatch_host.link.sleepers_report import SleeperReport, describe
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.errors import InputError, RunError
from lullwatch_sim.api import simulate
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.schemes import OURS, AgentSetup, play
from lullwatch_sim.link.scores import COLLISIONS, DELAY, DELIVERED
from lullwatch_sim.link.study import Study
from lullwatch_sim.link.traffic import RETRIES, TURNAROUND_MS, LinkSettings
from lullwatch_sim.link.wire import dongle_horizon
from lullwatch_sim.scoring.evaluation import Setting, compare, replay_baselines
from lullwatch_sim.scoring.recording import hold
from lullwatch_sim.scoring.run import NO_CHANNEL, Run
from lullwatch_sim.sleepers.study import SleeperStudy

SOURCE = "sim:crowded"
DURATION_S = 30.0
SPEED = 2.5
"""On a terminal it plays this much faster than life, which is still slow enough to follow."""
PORT = "loop://"
LINK = LinkSettings(packet_ms=10, load=0.2, deadline_ms=200)
SEEDS = 2
FIGURES = (DELIVERED, COLLISIONS, DELAY, "spoilt_per_packet")
STAR_SOURCE, STAR_S = "sim:suburb", 900.0
STAR = SleeperOptions(sleepers=20).network(100, RETRIES, TURNAROUND_MS)
STAR_FIGURES = ("first_try", "tries_per_delivered", "energy_mj_per_delivered")
PAGE_LINK = replace(LINK, load=0.03)
"""Few enough packets to tell apart on the page."""


class _Kept:
    """What the agent heard and advised, and what came back from the serial line."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.advice: list[Advice] = []
        self.lines: list[AdviceLine] = []
        self._reader = SentenceReader()

    def send(self, batch: Sequence[Outgoing]) -> None:
        self.advice += [outgoing.advice for outgoing in batch]

    def read_back(self, _: AdvicePort, data: bytes) -> None:
        self.lines += [line for line in self._reader.feed(data) if isinstance(line, AdviceLine)]

    def run(self, channels: int) -> Run:
        """The radio's side of it: channels and modes as they came off the line."""
        if len(self.lines) != len(self.advice):
            counts = f"{len(self.advice)} lines were sent, but {len(self.lines)} came back."
            raise RunError(counts, "Run the demo again, and report it if it repeats.")
        channel = [NO_CHANNEL if line.channel is None else line.channel for line in self.lines]
        mode = np.array([line.mode for line in self.lines])
        return replace(Run.of([self.advice], channels), channel=np.array(channel), mode=mode)


def run(*, json: Json = False, web: str | None = None) -> None:
    """Watch the whole chain work on a simulated band.

    Simulated 8-bit IQ goes through the detector and both nets to a serial line. Then a link is
    played over what was heard, with lullwatch and with the schemes that radios use today.

    Parameters
    ----------
    web
        Instead, show the live page on this PORT of loopback, or on HOST:PORT, until Ctrl-C.
    """
    if web and json:
        raise InputError("`--web` shows a page, and prints no result.", "Drop `--json`.")
    if web:
        from lullwatch_host.link.shown_link import show_link

        show_link(SOURCE, PAGE_LINK, web)
        return
    screen, kept, model = console(), _Kept(), LoadedBundle(read_bundle(DEFAULT_BUNDLE))
    screen.quiet = json
    with listen(SOURCE, ListenOptions(iq=True)) as listening, closing(IoLoop()) as loop:
        band, setting = listening.band, Setting(listening.horizon)
        horizon = dongle_horizon(listening.timing, band.slot_ms, DEFAULT_BAUD)
        forecaster = model.forecaster(band, setting.horizon)
        agent = Agent(Advisor(band, setting.horizon, forecaster, setting.rules))
        view = BandView("A simulated 433 MHz band", band, setting.horizon)
        lines = AdviceLines(band, setting.horizon, DEFAULT_BAUD)
        port = AdvicePort(loop, PORT, lines, kept.read_back).open_serial()
        agent.outputs += [port, kept, view]
        agent.listeners += [kept.blocks.append, view.hear]
        blocks = listening.blocks(DURATION_S)
        with closing(port), showing(view, screen):
            watched = screen.is_terminal and not json
            agent.run(_watchable(blocks, band.slot_ms) if watched else blocks)

    recording, runs = hold(band, kept.blocks), {"lullwatch": kept.run(len(band.channels_hz))}
    air, study = Air(recording), Study(LINK, same_band=True)
    for seed in range(SEEDS):
        study.add(air, seed, play(air, LINK, AgentSetup(model.forecaster, horizon), seed))
    report = LinkReport(SOURCE, air, study, horizon)
    suburb = Air(simulate(STAR_SOURCE.removeprefix("sim:"), STAR_S))
    star = SleeperReport(STAR_SOURCE, suburb, SleeperStudy(STAR, same_band=True))
    star.study.play(suburb, seed=0)
    if json:
        result = compare(recording, runs, replay_baselines(recording, setting), setting)
        scores = {"forecasts": result.forecasts, "modes": result.modes}
        links = {"link": link_json(report), "sleepers": link_json(star)}
        print_json({**links, "lines": len(kept.lines), **scores})
        return
    screen.print(
        f"\nTwo radios on this band, with {study.scores[OURS].totals['packets']:,.0f} packets of "
        f"{LINK.packet_ms:g} ms, each due within {LINK.deadline_ms:g} ms:\n",
        scheme_table(report, FIGURES, intervals=False),
        "",
        Text(report.verdict.words, "bold"),
        f"\n{len(kept.lines)} lines of advice were read back from the serial port. The last:",
        f"{encode(kept.lines[-1]).decode().strip()}\n",
        "Not every band gains: try `lullwatch link sim:memoryless`. Then ask about your own, with",
        "`lullwatch link rtlsdr: --plan pmr446 --packet-ms 10`.",
        f"\nBattery nodes can have their times booked. In a suburb, {describe(STAR)}:\n",
        scheme_table(star, STAR_FIGURES, intervals=False),
        "",
        *star.comparisons(),
        Text(star.verdict.words, "bold"),
        sep="\n",
    )


def _watchable(blocks: Iterable[Block], slot_ms: float) -> Iterator[Block]:
    started_s = time.monotonic()
    for block in blocks:
        time.sleep(max(started_s + block.end_slot * slot_ms / 1000 / SPEED - time.monotonic(), 0))
        yield block
