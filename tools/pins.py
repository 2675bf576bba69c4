"""Pins every dependency, for every platform, to its newest version that fits pyproject.toml."""

import subprocess
import tomllib
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).resolve().parents[1]
HEADER = "# Written by `make pins`. Change pyproject.toml, not this file.\n"
# LiteRT asks for it. Its later versions refuse Python 3.11, which pip heeds and uv does not.
HELD_BACK = "backports-strenum<1.3"


def pin(requirements: list[str], path: Path) -> None:
    options = "--universal", "--python-version=3.11", "--fork-strategy=fewest"
    pins = subprocess.check_output(
        [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate", *options],
        input="\n".join(requirements),
        text=True,
    )
    path.write_text(HEADER + pins)


def main() -> None:
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, groups = settings["project"], settings["dependency-groups"]
    lists = (
        settings["build-system"]["requires"],
        project["dependencies"],
        *project["optional-dependencies"].values(),
        groups["build"],
        [HELD_BACK],
    )
    pin([one for requirements in lists for one in requirements], ROOT / "constraints.txt")
    pin(groups["smpmgr"], ROOT / "tests/smpmgr.txt")


if __name__ == "__main__":
    main()
