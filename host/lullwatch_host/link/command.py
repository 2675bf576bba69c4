"""`lullwatch link`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from lullwatch_device.policy.advisor import Rules
from lullwatch_device.system.output_file import write_output
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD, AdviceLines
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import Baud, Force, Json, ListenOptions, SourceName
from lullwatch_host.display import plotting
from lullwatch_host.display.progress import Bars, bars
from lullwatch_host.display.terminal import console, print_json, printable
from lullwatch_host.eval.command import LIVE_S, check_outputs
from lullwatch_host.link.options import LinkOptions
from lullwatch_host.link.plot import link_figure
from lullwatch_host.link.report import link_dump, link_json, link_text
from lullwatch_host.link.study import Study
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle, check_fit
from lullwatch_models.errors import InputError
from lullwatch_sim.link.schemes import AgentSetup
from lullwatch_sim.link.traffic import Link
from lullwatch_sim.link.wire import dongle_horizon
from lullwatch_sim.scoring.recording import Recording, hold

DEFAULT_SEEDS = 3
USUAL_LONGEST_MS = 2000.0
"""The default exchange is a frame, but no packet is as long as a sweep log's frames."""


def run(
    source: SourceName,
    /,
    *,
    model: Path | None = None,
    seeds: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=100))] = DEFAULT_SEEDS,
    score_from: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    baud: Baud = DEFAULT_BAUD,
    plot: Path | None = None,
    dump: Path | None = None,
    force: Force = False,
    json: Json = False,
    link: LinkOptions = LinkOptions(),
    options: ListenOptions = ListenOptions(),
) -> None:
    """Count the packets that a link would lose, with lullwatch and without.

    It plays two radios over the source, with the agent's and the follower's own code, beside the
    schemes that radios use today. `--packet-ms` is one exchange with its reply, by default a frame.

    Parameters
    ----------
    model
        A bundle to use instead of the default.
    seeds
        How many runs to pool. Each has other packets, and for a scenario other traffic too.
    score_from
        Score the packets that arrive after this many seconds. By default, a fifth of the source.
    plot
        Draw collisions against delay into this PNG, SVG or PDF file.
    dump
        Write every transmission of the whole run to this CSV file.
    """
    inputs = [source, source.partition(":")[2], options.plan or "", str(model or "")]
    check_outputs(plot, dump, force, inputs)
    if options.packet_ms:
        link.link(options.packet_ms).check()
    bundle = LoadedBundle(read_bundle(model or DEFAULT_BUNDLE))
    first_seed, same_band = options.seed or 0, not source.lower().startswith("sim:")
    with bars() as bar:
        recording, agent = _record(source, options, bundle, baud, bar)
        band, horizon, duration_s = recording.band, agent.horizon, recording.duration_s
        frame_ms = horizon.frame_slots * band.slot_ms
        played = link.link(options.packet_ms or min(frame_ms, USUAL_LONGEST_MS))
        played.check()
        from_s = duration_s / 5 if score_from is None else score_from
        _check_length(duration_s, from_s, played)
        study = Study(printable(source), band, horizon, played, duration_s, from_s, same_band)
        advance = bar("Playing", seeds)
        for seed in range(first_seed, first_seed + seeds):
            if seed != first_seed and not same_band:
                recording, _ = _record(source, replace(options, seed=seed), bundle, baud, bar)
            study.add(recording, replace(agent, rules=replace(agent.rules, tie_seed=seed)), seed)
            advance(1)

    if dump:
        write_output(dump, link_dump(study))
    if plot:
        write_output(plot, plotting.rendered(link_figure(study), plot.suffix[1:].lower()))
    if json:
        print_json(link_json(study))
    else:
        console().print(*link_text(study), sep="\n")


def _record(
    source: str, options: ListenOptions, bundle: LoadedBundle, baud: int, bar: Bars
) -> tuple[Recording, AgentSetup]:
    if options.frame_slots:  # Then `--packet-ms` is only the exchange's length.
        options = replace(options, packet_ms=None)
    with listen(source, options, valid_for=bundle.bundle.manifest.valid_for) as listening:
        band, plan = listening.band, listening.plan
        horizon = dongle_horizon(listening.timing, band.slot_ms, baud)
        check_fit(bundle.bundle, band.slot_ms, horizon)
        AdviceLines(band, horizon, baud).check_capacity()
        recording = hold(band, bar.over(listening, "Reading", listening.bounded_s(LIVE_S)))
    rules = Rules(plan.collision_budget, plan.hold_ms, scanning=listening.is_scanning)
    return recording, AgentSetup(bundle.forecaster, horizon, rules, baud)


def _check_length(duration_s: float, from_s: float, link: Link) -> None:
    if from_s + link.deadline_ms / 1000 >= duration_s:
        raise InputError(
            f"The source lasts {duration_s:g} s. That leaves no time for a packet between "
            f"{from_s:g} s, when scoring starts, and a deadline of {link.deadline_ms:g} ms.",
            "Use a longer source, or a lower `--score-from` or `--deadline-ms`.",
        )
