"""The package's virtual environment: lullwatch and its pinned dependencies, on the system's Python.

It holds a set of packages for each version of Python. Python picks its own set, so one package
serves Debian 12 and 13, and survives the upgrade from one to the other.
"""

import filecmp
import shutil
import subprocess
from pathlib import Path

from uv import find_uv_bin

from tools.version import ROOT

PYTHONS = ("3.11", "3.13")
"""Those of Debian 12 and 13. `files/control` names them too."""
OLDEST_GLIBC = "2_36"
UNUSED = (
    ".lock",
    "bin",
    "doc",
    "*.dist-info/direct_url.json",
    "*.dist-info/uv_cache.json",
    "ai_edge_litert/libLiteRt*Accelerator.so",
    "ai_edge_litert/tools",
    "ai_edge_litert/vendors",
    "crcmod/*.so",
    "numpy/**/tests",
    "numpy/**/*.a",
    "**/__pycache__",
)


def create(folder: Path, wheel: Path, machine: str) -> Path:
    """Gives the first Python's site-packages."""
    sites = [folder / f"lib/python{python}/site-packages" for python in PYTHONS]
    for python, site in zip(PYTHONS, sites, strict=True):
        _install(site, wheel, python, machine)
    _share_equal_files(*sites)
    # The system's packages come after ours, for a user's own script that needs spidev or gpiozero.
    (folder / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = true\n")
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to("/usr/bin/python3")
    return sites[0]


def _install(site: Path, wheel: Path, python: str, machine: str) -> None:
    install = [find_uv_bin(), "pip", "install", "--quiet", "--link-mode=copy", f"--target={site}"]
    install += ["--constraints", "constraints.txt"]
    # crcmod is published only as source. It is built for this machine, and works without its C.
    subprocess.run([*install, "crcmod"], cwd=ROOT, check=True)
    target = f"--python-version={python}", f"--python-platform={machine}-manylinux_{OLDEST_GLIBC}"
    only_wheels = "--only-binary=:all:", "--excludes=/dev/stdin"
    command = [*install, *target, *only_wheels, wheel.resolve()]
    subprocess.run(command, input=b"crcmod", cwd=ROOT, check=True)
    for pattern in UNUSED:
        for path in list(site.glob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def _share_equal_files(first: Path, *others: Path) -> None:
    for site in others:
        for path in list(site.rglob("*")):
            twin = first / path.relative_to(site)
            if twin.is_file() and filecmp.cmp(twin, path, shallow=False):
                path.unlink()
                path.hardlink_to(twin)
