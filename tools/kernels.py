"""Compiles the kernels: every module of ours that imports `cython`.

python tools/kernels.py             beside their sources, if they have changed
python tools/kernels.py --checked   with bounds checks, in a copy of the packages for tests
"""

import os
import re
import runpy
import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Distribution, Extension

ROOT = Path(__file__).resolve().parents[1]
CHECKED = Path("build/checked")
OLDEST_PYTHON = "0x030B0000"
"""Built on the stable ABI, one wheel serves this Python and every later one. A build for just
the Python at hand does without that, and a live agent then costs about 6% less."""
SHARED = "lullwatch_models._cython"
"""Holds Cython's support code once, which each kernel would otherwise compile for itself."""
JOB_BYTES = 2**29
"""The memory to allow each compiler, so that a Pi Zero runs only one."""
FLAGS = ["-fno-wrapv", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"]
"""Loops may be vectorised, but no sum is reordered or fused, so every processor gives the same."""


def packages() -> list[Path]:
    return sorted(ROOT.glob("*/lullwatch_*"))


def kernels() -> dict[str, Path]:
    """Their sources, by module name."""
    return {
        ".".join(source.relative_to(package.parent).with_suffix("").parts): source.relative_to(ROOT)
        for package in packages()
        for source in sorted(package.rglob("*.py"))
        if re.search(r"^import cython$", source.read_text(encoding="utf-8"), re.MULTILINE)
    }


def build(folder: Path, checked: bool = False, stable_abi: bool = False) -> dict[str, Path]:
    """Works in `folder`, with the compiler that `CC` names. Gives the libraries by module name."""
    os.chdir(ROOT)
    runpy.run_path("tools/prerequisites.py", run_name="__main__")
    sources = {name: [str(source)] for name, source in kernels().items()} | {SHARED: []}
    abi = [("Py_LIMITED_API", OLDEST_PYTHON)] if stable_abi else []
    extensions = [
        Extension(
            name,
            files,
            define_macros=[*abi, ("CYTHON_CLINE_IN_TRACEBACK", "0")],
            extra_compile_args=[*FLAGS, "-g0", "-fno-plt", "-O1" if checked else "-O3"],
            py_limited_api=stable_abi,
        )
        for name, files in sources.items()
    ]
    translated = cythonize(
        extensions,
        build_dir=str(folder / "c"),
        include_path=[str(package.parent.relative_to(ROOT)) for package in packages()],
        compiler_directives={
            "boundscheck": checked,
            "initializedcheck": checked,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,  # Cython's own function type is slower to call.
        },
        shared_utility_qualified_name=SHARED,
        quiet=True,
    )
    command = Distribution({"ext_modules": translated}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = str(folder / "lib"), str(folder / "objects")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    command.parallel = max(min(os.cpu_count() or 1, memory // JOB_BYTES), 1)
    command.ensure_finalized()
    command.run()
    return {one.name: ROOT / command.get_ext_fullpath(one.name) for one in translated}


def place_of(name: str, library: Path) -> Path:
    """Where it belongs, from the folder that holds its top package."""
    return Path(*name.split(".")).with_name(library.name)


def build_in_place() -> None:
    tops = {package.name: package.parent for package in packages()}
    libraries = build(Path("build/native"))
    wanted = {
        tops[name.partition(".")[0]] / place_of(name, one): one for name, one in libraries.items()
    }
    for package in packages():
        for stale in set(package.rglob("*.so")) - set(wanted):
            stale.unlink()  # It would hide the module that is no longer a kernel.
    for place, library in wanted.items():
        if not place.exists() or place.stat().st_mtime < library.stat().st_mtime:
            place.unlink(missing_ok=True)  # A running agent keeps the one that it has mapped.
            shutil.copy2(library, place)


def build_checked() -> None:
    libraries, copy = build(CHECKED, checked=True), CHECKED / "packages"
    shutil.rmtree(copy, ignore_errors=True)
    for package in packages():
        shutil.copytree(package, copy / package.name, ignore=shutil.ignore_patterns("*.so"))
    for name, library in libraries.items():
        shutil.copy(library, copy / place_of(name, library))


if __name__ == "__main__":
    build_checked() if sys.argv[1:] == ["--checked"] else build_in_place()
