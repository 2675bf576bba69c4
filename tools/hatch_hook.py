"""Puts the compiled kernels into a wheel.

With `LULLWATCH_MACHINE` set to `x86_64` or `aarch64`, the wheel is one to hand to other people's
Linux machines of that kind, and is cross-compiled if need be.
"""

import os
import re
import runpy
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        kernels = runpy.run_path(str(Path(self.root, "tools", "kernels.py")))
        self._scratch = TemporaryDirectory()
        if version == "editable":
            kernels["build_in_place"]()
            return
        # An editable install reads it from the checkout.
        radio = str(Path(self.root, "device", "radio"))
        build_data["force_include"][radio] = "lullwatch_host/arduino_library"
        scratch, machine = Path(self._scratch.name), os.environ.get("LULLWATCH_MACHINE")
        if machine:
            _compile_for(machine, scratch)
        libraries = kernels["build"](scratch, stable_abi=bool(machine))
        for name, library in libraries.items():
            build_data["force_include"][str(library)] = str(kernels["place_of"](name, library))
        build_data["pure_python"], build_data["infer_tag"] = False, True
        if machine:
            glibc_minor = _glibc_minor(libraries.values())
            build_data["tag"] = f"cp311-abi3-manylinux_2_{glibc_minor}_{machine}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def _compile_for(machine: str, scratch: Path) -> None:
    """Both kinds are 64-bit and little-endian, so this Python's headers serve for either."""
    triplet = f"{machine}-linux-gnu"
    # Debian's pyconfig.h only includes the one for the processor, which may not be installed.
    own = Path(sysconfig.get_config_h_filename())
    real = own.parents[1] / str(sysconfig.get_config_var("MULTIARCH")) / own.parent.name / own.name
    if real.exists():
        stand_in = scratch / triplet / own.parent.name / own.name
        stand_in.parent.mkdir(parents=True)
        stand_in.symlink_to(real)
    # Python names this machine's own libraries to the linker, which rightly passes them over.
    linker = f"{triplet}-gcc -shared -Wl,--no-warn-search-mismatch"
    os.environ.update(CC=f"{triplet}-gcc", LDSHARED=linker, CFLAGS=f"-DNDEBUG -I{scratch}")


def _glibc_minor(libraries: Iterable[Path]) -> int:
    """The kernels link to nothing else, so its newest symbol in use decides the manylinux tag."""
    found = (re.findall(rb"GLIBC_2\.(\d+)", library.read_bytes()) for library in libraries)
    return max(17, *(int(minor) for minors in found for minor in minors))
