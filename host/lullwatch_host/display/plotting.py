"""What all plots share: matplotlib without a screen, and one look."""

import io
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from lullwatch_device.system.output_file import check_output
from lullwatch_models.errors import InputError, missing_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "svg", "pdf")


def require_matplotlib() -> None:
    if not find_spec("matplotlib"):
        raise missing_extra("Plots need matplotlib", "plot")


def check_outputs(plot: Path | None, dump: Path | None, force: bool, inputs: Sequence[str]) -> None:
    if plot:
        require_matplotlib()
        if plot.suffix[1:].lower() not in FORMATS:
            raise InputError(
                f"{plot} is not named like a picture.", "End it in .png, .svg or .pdf."
            )
        if dump and dump.resolve() == plot.resolve():
            raise InputError(f"`--plot` and `--dump` both name {plot}.", "Choose two names.")
    for path in filter(None, (plot, dump)):
        check_output(path, force, inputs)


def new_figure(width_in: float, height_in: float) -> "Figure":
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["axes.spines.top"] = rcParams["axes.spines.right"] = False
    rcParams["axes.grid"] = True
    rcParams["grid.alpha"] = 0.25
    rcParams["legend.frameon"] = False
    return Figure(figsize=(width_in, height_in), layout="constrained", dpi=110)


def plain(text: str) -> str:
    """Users' text, which matplotlib would otherwise read as TeX between dollar signs."""
    return text.replace("$", r"\$")


def rendered(figure: "Figure", format: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=format)
    return file.getvalue()
