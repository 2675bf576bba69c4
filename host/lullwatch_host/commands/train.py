"""`lullwatch train`."""

from typing import Annotated

from cyclopts import Parameter, validators

from lullwatch_host.files import check_output, write_output
from lullwatch_host.listening import listen
from lullwatch_host.options import SOURCE_HELP, Force, Json, ListenOptions, OutputPath
from lullwatch_host.views.bundle_report import bundle_json, held_out_scores
from lullwatch_host.views.progress import Bars, bars
from lullwatch_host.views.terminal import console, print_json
from lullwatch_models.bundle import Bundle
from lullwatch_models.errors import InputError
from lullwatch_models.manifest import Manifest
from lullwatch_models.model import Model
from lullwatch_sim.scoring.recording import hold
from lullwatch_train.framework import require_tensorflow
from lullwatch_train.general import train_general
from lullwatch_train.site import train_site

LIVE_S = 300.0
LEAST_GAIN = 0.01
"""In Brier skill. A smaller difference on one held-out stretch is as likely to be luck."""


def run(
    *sources: Annotated[str, Parameter(help=SOURCE_HELP)],
    output: OutputPath,
    synthetic: Annotated[int | None, Parameter(validator=validators.Number(gte=2, lte=500))] = None,
    force: Force = False,
    json: Json = False,
    options: ListenOptions = ListenOptions(),
) -> None:
    """Fit both nets to your recordings, and write a bundle.

    It starts from the default bundle, learns from the first three quarters of each source, and
    compares the two bundles on the rest.

    Parameters
    ----------
    synthetic
        Instead of sources: train from nothing on this many random bands, as the default was.
    """
    if bool(sources) == bool(synthetic):
        raise InputError("Training takes sources, or else `--synthetic`.", "Give one of the two.")
    require_tensorflow()
    check_output(output, force, inputs=sources)
    with bars() as bar:
        if synthetic:
            bundle = train_general(synthetic, options.seed or 0, bar)
        else:
            bundle = _from_sources(sources, options, bar)
    model = Model(bundle)
    write_output(output, bundle.data)

    verdict = _verdict(bundle.manifest)
    if json:
        print_json(bundle_json(model) | {"file": str(output), "verdict": verdict})
    else:
        labels = f"The labels are {bundle.manifest.provenance.labels}."
        wrote = f"Wrote {output}, id {bundle.id[:12]}."
        console().print(
            held_out_scores(bundle.manifest), "", f"{wrote} {labels} {verdict}", sep="\n"
        )


def _from_sources(sources: tuple[str, ...], options: ListenOptions, bar: Bars) -> Bundle:
    recordings = {}
    for number, source in enumerate(sources, start=1):
        with listen(source, options, read_ahead=True) as listening:
            band, horizon, name = listening.band, listening.horizon, listening.short_name
            duration_s = listening.bounded_s(LIVE_S)
            blocks = bar.over(
                f"Reading {name}", listening.blocks(duration_s), band.slot_ms, duration_s
            )
            recordings[f"{name} ({number})" if name in recordings else name] = hold(band, blocks)
    only_this_lead = listening.plan.lead_slots is not None
    return train_site(recordings, horizon, only_this_lead, options.seed or 0, bar)


def _verdict(manifest: Manifest) -> str:
    if "default" not in manifest.scores:
        return ""
    ours, default = (manifest.scores[name]["brier_skill"] or 0 for name in ("int8", "default"))
    skills = f"(Brier skill {ours:+.3f} against {default:+.3f})"
    if ours < default + LEAST_GAIN:
        return f"It is no better than the default bundle {skills}, so keep the default."
    return f"It is better than the default bundle here {skills}."
