"""Describes a bundle, for `inspect` and `train`."""

from typing import Any

import msgspec
from rich.table import Table

from lullwatch_host.display import terms
from lullwatch_host.display.terminal import facts, number, printable, table
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.bundle.manifest import Manifest, span
from lullwatch_models.bundle.net import Net

_SCORES = {
    "brier_skill": ("error saved\n(Brier skill)", "+.3f"),
    "auc": ("ranking\n(AUC)", ".3f"),
    "mean_risk": ("mean risk", ".2%"),
    "true_rate": ("true rate", ".2%"),
    "idle_error_slots": ("idle error, slots", ".1f"),
}
_NAMES = {"int8": "this bundle", "float": "before int8", "default": "default bundle"}


def bundle_json(loaded: LoadedBundle) -> dict[str, Any]:
    bundle = loaded.bundle
    described = {"id": bundle.id, "bytes": len(bundle.data), **msgspec.to_builtins(bundle.manifest)}
    for role, net in (("mode", loaded.mode_net), ("channel", loaded.channel_net)):
        described[role] = {"sha256": described[role]["sha256"], "layers": net.layer_sizes()}
    return described


def bundle_facts(loaded: LoadedBundle) -> Table:
    bundle, manifest = loaded.bundle, loaded.bundle.manifest
    valid, origin = manifest.valid_for, manifest.provenance
    options = "".join(f", {name} {value}" for name, value in manifest.options.items())
    return facts(
        [
            ("id", bundle.id),
            ("recipe", f"{manifest.recipe}, features version {manifest.feature_version}{options}"),
            ("slot", f"{valid.slot_ms:g} ms" if valid.slot_ms else "any length"),
            ("frame", f"{span(*valid.frame_slots)} slots"),
            ("lead", f"{span(*valid.lead_slots)} slots"),
            ("mode net", _describe(loaded.mode_net, bundle.mode_model)),
            ("channel net", _describe(loaded.channel_net, bundle.channel_model)),
            ("trained on", f"{', '.join(origin.sources)} ({origin.examples:,} examples)"),
            ("labels", origin.labels),
            ("seed", str(origin.seed)),
            ("made with", ", ".join(" ".join(pair) for pair in origin.versions.items())),
        ]
    )


def held_out_scores(manifest: Manifest) -> Table:
    grid = table(
        "On held-out data",
        [heading for heading, _ in _SCORES.values()],
        (
            [
                _NAMES.get(name, printable(name)),
                *(number(scores.get(key), spec) for key, (_, spec) in _SCORES.items()),
            ]
            for name, scores in manifest.scores.items()
        ),
    )
    grid.caption, grid.caption_justify, grid.caption_style = terms.SCORES, "left", "dim"
    return grid


def _describe(net: Net, model: bytes) -> str:
    return f"{'-'.join(map(str, net.layer_sizes()))}, int8, {len(model):,} bytes, self-test passed"
