"""Loads the bundles and predictors that a command is asked to compare, and names them."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Self

from lullwatch_host.display.terminal import printable
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.bundle.manifest import Validity, span
from lullwatch_models.errors import InputError
from lullwatch_sim.scoring.evaluation import RESERVED_NAMES
from lullwatch_sim.scoring.predictor import MakePredictor, blamed_on

SHIPPED = "default"


@dataclass(frozen=True)
class Contenders:
    bundles: dict[str, LoadedBundle]
    predictors: dict[str, MakePredictor]

    @classmethod
    def load(cls, bundles: Sequence[str], predictors: Sequence[str]) -> Self:
        """A lone bundle is called "model". Several go by their files' names."""
        loaded = cls({}, {})
        for given in bundles or [SHIPPED]:
            name = _unique(Path(given).stem, loaded.bundles) if len(bundles) > 1 else "model"
            path = DEFAULT_BUNDLE if given == SHIPPED else Path(given)
            loaded.bundles[name] = LoadedBundle(read_bundle(path))
        for given in predictors:
            name = _unique(given.partition(":")[2], [*loaded.bundles, *loaded.predictors])
            loaded.predictors[name] = _predictor(given)
        return loaded

    def valid_for(self) -> Validity:
        """The frames and leads that all the bundles share, since all must face the same task."""
        each = {name: one.bundle.manifest.valid_for for name, one in self.bundles.items()}
        return Validity(
            next((one.slot_ms for one in each.values() if one.slot_ms), None),
            _shared("frame", {name: one.frame_slots for name, one in each.items()}),
            _shared("lead", {name: one.lead_slots for name, one in each.items()}),
        )


def _shared(what: str, ranges: dict[str, tuple[int, int]]) -> tuple[int, int]:
    low, high = max(low for low, _ in ranges.values()), min(high for _, high in ranges.values())
    if low > high:
        listed = ", ".join(f"{name} is for {span(*slots)}" for name, slots in ranges.items())
        raise InputError(
            f"The bundles have no {what} in common: {listed} slots.",
            f"Score them one at a time, or train them with the same `--{what}-slots`.",
        )
    return low, high


def _unique(wanted: str, taken: Collection[str]) -> str:
    name, copies = printable(wanted), 1
    while name in taken or name in RESERVED_NAMES:
        copies += 1
        name = f"{printable(wanted)} ({copies})"
    return name


def _predictor(given: str) -> MakePredictor:
    module_name, _, class_name = given.partition(":")
    module_name = module_name.removesuffix(".py")
    if not all(part.isidentifier() for part in (*module_name.split("."), class_name)):
        raise InputError(
            f"{given!r} doesn't name a predictor.",
            "Write it as `module:Class`, such as `mine:LastFrame` for mine.py in this folder.",
        )
    # `python` puts the current folder on the path, but an installed command doesn't.
    sys.path.insert(0, str(Path.cwd()))
    with blamed_on(given, "to load"):
        make: MakePredictor = getattr(import_module(module_name), class_name)
    return make
