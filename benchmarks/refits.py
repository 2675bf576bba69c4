"""Shows that `make bundle` is repeatable, and that the tests don't describe one lucky bundle.

python -m benchmarks.refits [--seeds 1 2 3 4 5] [--keep FOLDER] [TEST ...]

Each seed takes about three minutes to train, and then as long as the tests.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.results import publish, table
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle

MARKS = "not realtime and not install"
"""Leaves out those that run against the clock, and the installs."""


def trained(seed: int, folder: Path) -> Path:
    """As by `make bundle`. One that the folder already holds is used again."""
    if not (path := folder / f"seed-{seed}.lull").exists():
        options = ["--synthetic", "200", "--seed", str(seed), "-o", str(path)]
        command = [sys.executable, "-m", "lullwatch_host", "train", *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return path


def tested(bundle: Path, tests: list[str]) -> str:
    """Runs them on a copy of the package in which this is the shipped bundle."""
    with tempfile.TemporaryDirectory() as folder:
        package = DEFAULT_BUNDLE.parent
        shutil.copy(
            bundle, shutil.copytree(package, Path(folder, package.name)) / DEFAULT_BUNDLE.name
        )
        command = [sys.executable, "-m", "pytest", "-q", "--tb=line", "-m", MARKS, *tests]
        ran = subprocess.run(
            command,
            env=os.environ | {"PYTHONPATH": folder},
            capture_output=True,
            text=True,
            check=False,
        )
    if ran.returncode:
        print(ran.stdout, file=sys.stderr)
    return ", ".join(re.findall(r"\d+ (?:passed|failed|error)", ran.stdout.splitlines()[-1]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", help="by default, the whole suite")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3, 4, 5])
    parser.add_argument("--keep", type=Path, help="a folder for the other seeds' bundles")
    given, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        is_same = trained(0, Path(scratch)).read_bytes() == DEFAULT_BUNDLE.read_bytes()
        for seed in given.seeds:
            path = trained(seed, folder)
            scores = read_bundle(path).manifest.scores["int8"]
            held_out = f"{scores['auc']:.3f}", f"{scores['brier_skill']:+.3f}"
            rows.append([str(seed), *held_out, tested(path, given.tests)])
    which = ", ".join(f"`{one}`" for one in given.tests) or f"all with `-m '{MARKS}'`"
    publish(
        "refits",
        table(["seed", "held-out AUC", "Brier skill", "tests"], rows),
        f"Seed 0 {'gave' if is_same else 'did not give'} the shipped bundle's bytes again. "
        f"The tests were {which}.",
    )


if __name__ == "__main__":
    main()
