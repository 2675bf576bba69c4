"""`lullwatch reproduce`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators
from rich import box
from rich.table import Table

from lullwatch_device.system.output_file import check_output, write_output
from lullwatch_host.cli.options import Flag, Force, Json
from lullwatch_host.display.plotting import require_matplotlib
from lullwatch_host.display.progress import bars
from lullwatch_host.display.terminal import console, print_json
from lullwatch_host.papers import report
from lullwatch_host.papers.claims import judge
from lullwatch_models.errors import InputError
from lullwatch_train.framework import require_tensorflow
from lullwatch_train.paper.effort import FULL, QUICK
from lullwatch_train.paper.results import run_experiments


def run(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path("reproduction"),
    quick: Flag = False,
    seed: Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**62))] = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Redo the experiments of the NN-AMS and CSIT papers, and test their claims.

    It writes each figure as a plot and as CSV, and all of them on one page, index.html.

    Parameters
    ----------
    output
        The folder to write into.
    quick
        Use fewer nets and less traffic.
    seed
        Seeds the traffic and the training.
    """
    require_matplotlib()
    require_tensorflow()
    _prepare(output, force)
    effort = QUICK if quick else FULL
    with bars() as bar:
        results = run_experiments(effort, seed, bar)
    command = f"lullwatch reproduce{' --quick' if quick else ''} --seed {seed}"
    for name, data in report.files(results, effort, command):
        write_output(output / name, data)

    claims, page = judge(results), output / report.PAGE
    if json:
        rows = [claim._asdict() for claim in claims]
        print_json({"page": str(page), "seed": seed, "quick": quick, "claims": rows})
        return
    grid = Table(
        "Paper", "Claim", "Our simulation", "Verdict", box=box.HORIZONTALS, show_lines=True
    )
    for claim in claims:
        grid.add_row(claim.paper, claim.claim, claim.simulation, claim.verdict)
    console().print(grid, f"The closed forms and the figures are on {page}.", sep="\n")


def _prepare(folder: Path, force: bool) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder} can't be made a folder: {error.strerror}.", "Choose another with `-o`."
        ) from error
    for name in report.FILE_NAMES:
        check_output(folder / name, force)
