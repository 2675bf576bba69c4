"""`lullwatch link`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.system.output_file import check_output, write_output
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD, AdviceLines
from lullwatch_host.bundles.contenders import Contenders
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import Baud, Force, Json, ListenOptions, SourceName
from lullwatch_host.display import plotting
from lullwatch_host.display.progress import ProgressBars, bars
from lullwatch_host.display.terminal import console, print_json, printable
from lullwatch_host.link.options import LinkOptions
from lullwatch_host.link.plot import link_figure
from lullwatch_host.link.report import (
    LinkReport,
    StudyReport,
    link_dump,
    link_json,
    link_page,
    link_text,
)
from lullwatch_host.link.setting import LIVE_S, agent_for, air_of, exchange_ms, shows_loss
from lullwatch_host.link.sleepers import SleeperOptions, play_sleepers
from lullwatch_models.errors import InputError
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.schemes import OURS, AgentSetup, play, play_followers
from lullwatch_sim.link.study import LEARNING_SHARE, SEEDS, Study
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.scoring.recording import hold


def run(
    source: SourceName,
    /,
    *,
    model: list[str] | None = None,
    seeds: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))] = SEEDS,
    score_from: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    baud: Baud = DEFAULT_BAUD,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    plot: Path | None = None,
    dump: Path | None = None,
    force: Force = False,
    json: Json = False,
    link: LinkOptions = LinkOptions(),
    star: SleeperOptions = SleeperOptions(),
    options: ListenOptions = ListenOptions(),
) -> None:
    """Count the packets that a link or a network would lose, with lullwatch and without.

    It plays radios over the source, with the agent's and the follower's own code, beside the
    schemes that radios use today. `--packet-ms` is one exchange with its reply, by default a frame.

    Parameters
    ----------
    model
        A bundle to use instead of the default. Repeat it to compare; `default` names that one.
    seeds
        How many runs to pool. Each has other packets, and for a scenario other traffic too.
    score_from
        Score the packets that arrive after this many seconds. By default, a fifth of the source.
    output
        Write a report to this HTML file.
    plot
        Draw collisions against delay into this PNG, SVG or PDF file.
    dump
        Write every transmission of the whole run to this CSV file.
    """
    inputs = [source, source.partition(":")[2], options.plan or "", *(model or [])]
    _check_page(output, [plot, dump], force, inputs)
    plotting.check_outputs(plot, dump, force, inputs)
    report: StudyReport
    if star != SleeperOptions():
        if model:
            raise InputError("Booking uses no bundle.", "Drop `--model`.")
        report = play_sleepers(source, options, link, star, seeds, score_from)
    else:
        report = _play_link(source, options, link, model or [], baud, seeds, score_from)
    if dump:
        write_output(dump, link_dump(report.study))
    if plot:
        write_output(plot, plotting.rendered(link_figure(report), plot.suffix[1:].lower()))
    if output:
        write_output(output, link_page(report))
    if json:
        print_json(link_json(report))
    else:
        console().print(*link_text(report), sep="\n")


def _play_link(
    source: str,
    options: ListenOptions,
    link: LinkOptions,
    model: list[str],
    baud: int,
    seeds: int,
    score_from: float | None,
) -> LinkReport:
    if options.packet_ms:
        link.link(options.packet_ms).check()
    models = Contenders.load(model, [])
    first_seed, same_band = options.seed or 0, not source.lower().startswith("sim:")
    with bars() as bar:
        air, agents, listening = _record(source, options, models, baud, bar)
        packet_ms = exchange_ms(listening)
        study = Study(link.link(packet_ms), same_band, score_from)
        study.link.check()
        _check_length(air.duration_ms / 1000, score_from, study.link)
        advance = bar("Playing", seeds)
        for seed in range(first_seed, first_seed + seeds):
            if seed != first_seed and not same_band:
                air, *_ = _record(source, replace(options, seed=seed), models, baud, bar)
            others = {
                name: play_followers(air, study.link, agent, seed)
                for name, agent in agents.items()
                if name != OURS
            }
            logs = play(air, study.link, agents[OURS], seed)
            study.add(air, seed, {OURS: logs[OURS]} | others | logs)
            advance(1)

    names = dict(zip(agents, models.bundles, strict=True)) if len(agents) > 1 else {}
    horizon = agents[OURS].horizon
    return LinkReport(
        printable(source), air, study, horizon, names, shows_loss=shows_loss(listening)
    )


def _record(
    source: str, options: ListenOptions, models: Contenders, baud: int, bar: ProgressBars
) -> tuple[Air, dict[str, AgentSetup], Listening]:
    """The agents are by scheme."""
    with listen(source, options, valid_for=models.valid_for()) as listening:
        agents = {
            f"{OURS}:{name}" if place else OURS: agent_for(listening, bundle, baud)
            for place, (name, bundle) in enumerate(models.bundles.items())
        }
        band = listening.band
        AdviceLines(band, agents[OURS].horizon, baud).check_capacity()
        recording = hold(band, bar.over(listening, "Reading", listening.bounded_s(LIVE_S)))
    return air_of(listening, recording), agents, listening


def _check_page(
    page: Path | None, others: list[Path | None], force: bool, inputs: list[str]
) -> None:
    if not page:
        return
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"{page} is not named like a web page.",
            "End it in .html. For a picture use `--plot`, and for a table `--dump`.",
        )
    if any(other and other.resolve() == page.resolve() for other in others):
        raise InputError(f"{page} is named for two outputs.", "Choose two names.")
    check_output(page, force, inputs)


def _check_length(duration_s: float, from_s: float | None, link: LinkSettings) -> None:
    from_s = LEARNING_SHARE * duration_s if from_s is None else from_s
    if from_s + link.deadline_ms / 1000 >= duration_s:
        raise InputError(
            f"The source lasts {duration_s:g} s. That leaves no time for a packet between "
            f"{from_s:g} s, when scoring starts, and a deadline of {link.deadline_ms:g} ms.",
            "Use a longer source, or a lower `--score-from` or `--deadline-ms`.",
        )
