"""Stops a build at once if lullwatch can't run or be compiled here, and says what mends that."""

import os
import platform
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path


def check_runtime() -> None:
    """For 32-bit ARM, the last TFLite runtime that anyone published is for Python 3.11."""
    if sysconfig.get_config_var("MULTIARCH") != "arm-linux-gnueabihf":
        return
    if sys.version_info[:2] != (3, 11) or platform.machine() == "armv6l":
        raise SystemExit(
            "lullwatch needs a TFLite runtime. For 32-bit ARM there is one only for ARMv7 and "
            f"Python 3.11, and this is {platform.machine()} with {platform.python_version()}. "
            "Use the 64-bit Raspberry Pi OS, which runs on a Pi 3, 4, 5 or Zero 2 W."
        )
    if platform.machine() != "armv7l":
        raise SystemExit(
            "This is a 32-bit system on a 64-bit kernel, so pip would pick the wrong packages. Use "
            "the 64-bit Raspberry Pi OS, or add arm_64bit=0 to config.txt and reboot."
        )


def check_compiler() -> None:
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))[0]
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    if has_headers and shutil.which(compiler):
        return
    packages = f"build-essential python{sysconfig.get_python_version()}-dev"
    if (triplet := compiler.removesuffix("-gcc")) not in (
        compiler,
        sysconfig.get_config_var("MULTIARCH"),
    ):
        packages += f" crossbuild-essential-{'arm64' if triplet.startswith('aarch64') else 'amd64'}"
    missing = f"the C compiler {compiler}" if has_headers else "Python's headers"
    raise SystemExit(f"Building lullwatch needs {missing}. Run: sudo apt install {packages}")


if __name__ == "__main__":
    check_runtime()
    check_compiler()
