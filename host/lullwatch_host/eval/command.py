"""`lullwatch eval`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from lullwatch_device.agent.sources.paced import ended
from lullwatch_device.policy.advisor import Rules
from lullwatch_device.system.output_file import write_output
from lullwatch_host.bundles.contenders import Contenders
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import Flag, Force, Json, ListenOptions, SourceName
from lullwatch_host.display import plotting
from lullwatch_host.display.progress import ProgressBars, bars
from lullwatch_host.display.terminal import console, print_json
from lullwatch_host.eval.dump import eval_dump
from lullwatch_host.eval.plot import eval_figure
from lullwatch_host.eval.report import Circumstances, eval_json, eval_text
from lullwatch_host.link.setting import LIVE_S, quick_verdict
from lullwatch_models.bundle.loaded import check_fit
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import Band
from lullwatch_sim.link.verdict import LinkVerdict
from lullwatch_sim.opening import OpenedScenario
from lullwatch_sim.scoring.evaluation import Evaluation, Setting, evaluate
from lullwatch_sim.scoring.recording import hold
from lullwatch_sim.scoring.scanning import compare_scans
from lullwatch_sim.source import SimSource

DEFAULT_SEEDS = 5


def run(
    source: SourceName,
    /,
    *,
    model: list[str] | None = None,
    predictor: list[str] | None = None,
    closed_loop: Flag = False,
    seeds: Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=100))] = None,
    score_from: Annotated[float | None, Parameter(validator=validators.Number(gte=0))] = None,
    plot: Path | None = None,
    dump: Path | None = None,
    force: Force = False,
    json: Json = False,
    options: ListenOptions = ListenOptions(),
) -> None:
    """Score the forecasts on a source, beside the baselines.

    It replays the agent's own code, lead included, and ends with a verdict.

    Parameters
    ----------
    model
        A bundle to score instead of the default. Repeat it to compare; `default` names that one.
    predictor
        Your own predictor, as `module:Class`, to score beside the bundle. It may be repeated.
    closed_loop
        For a scenario: a radio follows the advice, so the agent is deaf in and around TR frames.
    seeds
        For a scenario: how many runs to average. By default 5.
    score_from
        Start scoring after this many seconds. By default, after a fifth of the source.
    plot
        Draw the trade-off curve and the calibration into this PNG, SVG or PDF file.
    dump
        Write each scored frame's label and every contender's risk to this CSV file.
    """
    simulated = source.lower().startswith("sim:")
    if not simulated and (closed_loop or (seeds or 1) > 1):
        raise InputError(
            "`--closed-loop` and `--seeds` need a simulated source, where the truth is known.",
            "Drop them for a recording, or try `sim:three`.",
        )
    inputs = [source, source.partition(":")[2], options.plan or "", *(model or [])]
    plotting.check_outputs(plot, dump, force, inputs)
    first_seed = options.seed or 0
    runs = range(first_seed, first_seed + (seeds or (DEFAULT_SEEDS if simulated else 1)))
    # What a predictor prints must not get into the report.
    with bars() as bar, redirect_stdout(sys.stderr):
        contenders = Contenders.load(model or [], predictor or [])
        results = list(
            _evaluate(source, options, contenders, runs, closed_loop, score_from, bool(dump), bar)
        )

    (band, circumstances, on_link, _), evaluations = results[0], [result[-1] for result in results]
    if dump:
        frames = {seed: one.frames for seed, one in zip(runs, evaluations, strict=True)}
        write_output(dump, eval_dump(frames, band.channels_hz))
    if plot:
        figure = eval_figure(evaluations[0], circumstances.source)
        write_output(plot, plotting.rendered(figure, plot.suffix[1:].lower()))
    if json:
        print_json(eval_json(circumstances, evaluations, on_link))
    else:
        console().print(*eval_text(circumstances, evaluations, on_link), sep="\n")


def _evaluate(
    source: str,
    options: ListenOptions,
    contenders: Contenders,
    seeds: range,
    closed_loop: bool,
    score_from_s: float | None,
    dumps: bool,
    bar: ProgressBars,
) -> Iterator[tuple[Band, Circumstances, LinkVerdict | None, Evaluation]]:
    """For each seed. Only the first plays a link."""
    valid_for, bundles = contenders.valid_for(), contenders.bundles
    advance = bar("Scoring", len(seeds))
    for seed in seeds:
        with listen(source, replace(options, seed=seed), valid_for=valid_for) as listening:
            band, horizon, plan = listening.band, listening.horizon, listening.plan
            for one in bundles.values():
                check_fit(one.bundle, band.slot_ms, horizon)
            duration_s = listening.bounded_s(LIVE_S)
            blocks = bar.over(listening, "Reading", duration_s)
            recording = hold(band, blocks, cut_for=horizon)
        rules = Rules(
            plan.collision_budget,
            plan.hold_ms,
            seed,
            scanning=listening.is_scanning,
            full_duplex=plan.full_duplex,
        )
        setting = Setting(horizon, rules, closed_loop, score_from_s, keeps_frames=dumps)
        forecasters = {name: one.forecaster for name, one in bundles.items()}
        evaluation = evaluate(recording, forecasters, setting, contenders.predictors)
        if isinstance(opened := listening.opened, OpenedScenario) and (schedule := opened.schedule):
            whole = SimSource(opened.simulation)
            everything = hold(whole.band, ended(whole.blocks(), band.slot_ms, recording.duration_s))
            scans = compare_scans(everything, schedule, next(iter(forecasters.values())), setting)
            evaluation = replace(evaluation, scans=scans)
        how = Circumstances.of(source, recording, setting, contenders, opened)
        on_link = (
            quick_verdict(listening, recording, next(iter(bundles.values())))
            if seed == seeds[0]
            else None
        )
        yield band, how, on_link, evaluation
        advance(1)
