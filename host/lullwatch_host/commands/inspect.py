"""`lullwatch inspect`."""

from pathlib import Path

from lullwatch_host.options import Json
from lullwatch_host.views.bundle_report import bundle_facts, bundle_json, held_out_scores
from lullwatch_host.views.terminal import console, print_json
from lullwatch_models.bundle import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.model import Model


def run(bundle: Path | None = None, /, *, json: Json = False) -> None:
    """Check a bundle, and describe it.

    Parameters
    ----------
    bundle
        A `.lull` file. Without one, the default bundle.
    """
    model = Model(read_bundle(bundle or DEFAULT_BUNDLE))
    if json:
        print_json(bundle_json(model))
    else:
        console().print(bundle_facts(model), "", held_out_scores(model.bundle.manifest))
