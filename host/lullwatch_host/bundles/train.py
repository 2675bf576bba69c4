"""`lullwatch train`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Literal

from cyclopts import Group, Parameter, validators
from msgspec.structs import replace

from lullwatch_device.agent.sources.opener import SOURCE_HELP
from lullwatch_device.config.timing import ANY_TIMING
from lullwatch_device.sensing.chirps.hindsight import with_hindsight
from lullwatch_device.system.output_file import check_output, write_output
from lullwatch_host.bundles.report import bundle_json, held_out_scores
from lullwatch_host.bundles.verdict import training_verdict
from lullwatch_host.cli.listening import listen
from lullwatch_host.cli.options import Force, Json, ListenOptions, OutputPath
from lullwatch_host.display.progress import ProgressBars, bars
from lullwatch_host.display.terminal import console, print_json
from lullwatch_models.bundle.archive import Bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.errors import InputError
from lullwatch_models.recipes.paper import MAX_WINDOW_SLOTS
from lullwatch_sim.scoring.recording import hold
from lullwatch_train.framework import require_tensorflow
from lullwatch_train.general import train_general
from lullwatch_train.paper.bundle import LEAST_SETS, MOST_SETS, Sizes, train_paper
from lullwatch_train.site import train_site

LIVE_S = 300.0
PAPER_TIMING = replace(ANY_TIMING, lead_slots=(0, 0))
"""Unless a lead is given. The papers predict from the very slot before the frame."""

Window = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=MAX_WINDOW_SLOTS))]
Sets = Annotated[int | None, Parameter(validator=validators.Number(gte=LEAST_SETS, lte=MOST_SETS))]


@Parameter(name="*", group=Group("With --recipe paper", sort_key=1))
@dataclass(frozen=True)
class PaperOptions:
    history_slots: Window = None
    """NN-AMS's N: the slots that the mode net sees. By default 75. Its M is `--frame-slots`."""
    tau_slots: Window = None
    """CSIT's τ: the slots that the channel net sees. By default 8."""
    sets: Sets = None
    """How many frames each net learns from. By default 1000."""


NO_PAPER_OPTIONS = PaperOptions()


def run(
    *sources: Annotated[str, Parameter(help=SOURCE_HELP)],
    output: OutputPath,
    recipe: Literal["default", "paper"] = "default",
    synthetic: Annotated[int | None, Parameter(validator=validators.Number(gte=2, lte=500))] = None,
    force: Force = False,
    json: Json = False,
    paper: PaperOptions = NO_PAPER_OPTIONS,
    options: ListenOptions = ListenOptions(),
) -> None:
    """Fit both nets to your recordings, and write a bundle.

    It starts from the default bundle, learns from the first three quarters of each source, and
    compares the two bundles on the rest.

    Parameters
    ----------
    recipe
        `paper` trains the NN-AMS and CSIT papers' own nets from nothing, by default with no lead.
    synthetic
        Instead of sources: train from nothing on this many random bands, as the default was.
    """
    if bool(sources) == bool(synthetic):
        raise InputError("Training takes sources, or else `--synthetic`.", "Give one of the two.")
    given = {name: value for name, value in asdict(paper).items() if value is not None}
    if given and recipe != "paper":
        flag = min(given).replace("_", "-")
        raise InputError(f"`--{flag}` belongs to the paper recipe.", "Add `--recipe paper`.")
    if synthetic and recipe == "paper":
        raise InputError(
            "The papers' nets learn one band, and `--synthetic` makes many.",
            "Give a source instead, such as `sim:memoryless`.",
        )
    sizes = Sizes(**given) if recipe == "paper" else None
    require_tensorflow()
    check_output(output, force, inputs=sources)
    with bars() as bar:
        if synthetic:
            bundle = train_general(synthetic, options.seed or 0, bar)
        else:
            bundle = _from_sources(sources, options, sizes, bar)
    loaded = LoadedBundle(bundle)
    write_output(output, bundle.data)

    verdict = training_verdict(bundle.manifest)
    if json:
        print_json(bundle_json(loaded) | {"file": str(output), "verdict": verdict})
    else:
        labels = f"The labels are {bundle.manifest.provenance.labels}."
        wrote = f"Wrote {output}, id {bundle.id[:12]}."
        console().print(
            held_out_scores(bundle.manifest), "", f"{wrote} {labels} {verdict}", sep="\n"
        )


def _from_sources(
    sources: tuple[str, ...], options: ListenOptions, sizes: Sizes | None, bar: ProgressBars
) -> Bundle:
    """With `sizes`, by the paper recipe."""
    recordings, valid_for = {}, PAPER_TIMING if sizes else ANY_TIMING
    for number, source in enumerate(sources, start=1):
        with listen(source, options, valid_for=valid_for, read_ahead=True) as listening:
            band, horizon, name = listening.band, listening.horizon, listening.short_name
            duration_s = listening.bounded_s(LIVE_S)
            blocks = with_hindsight(
                bar.over(listening, f"Reading {name}", duration_s), band.slot_ms
            )
            recordings[f"{name} ({number})" if name in recordings else name] = hold(band, blocks)
    if sizes:
        return train_paper(recordings, horizon, sizes, options.seed or 0, bar)
    only_this_lead = listening.plan.lead_slots is not None
    return train_site(recordings, horizon, only_this_lead, options.seed or 0, bar)
