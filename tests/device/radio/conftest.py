import io
import subprocess
import zipfile
from pathlib import Path

import pytest

from lullwatch_host.arduino import library_zip


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The library as the IDE installs it from the ZIP."""
    folder = tmp_path_factory.mktemp("libraries")
    zipfile.ZipFile(io.BytesIO(library_zip())).extractall(folder)
    return folder / "Lullwatch"


@pytest.fixture(scope="session")
def build_example(library, program, tmp_path_factory):
    """Builds one as the IDE does, with warnings as errors, and gives its firmware."""
    cache = tmp_path_factory.mktemp("cores")

    def build(name, board, radiolib=Path(__file__).parent / "mocks"):
        folder = tmp_path_factory.mktemp(name)
        # Debian's core needs the definition, and has unused parameters of its own.
        flags = "-Werror -Wno-error=unused-parameter -DDECIMAL_DIG=__DECIMAL_DIG__"
        command = [
            *(program("arduino-builder"), "-compile", "-warnings", "all"),
            *(
                "-hardware",
                "/usr/share/arduino/hardware",
                "-hardware",
                "/usr/share/arduino-builder",
            ),
            *("-tools", "/usr/share/arduino-builder", "-fqbn", f"arduino:avr:{board}"),
            *("-libraries", library.parent, "-libraries", radiolib),
            *("-prefs", f"compiler.cpp.extra_flags={flags}"),
            *("-prefs", "compiler.c.extra_flags=-Werror"),
            *("-build-path", folder, "-build-cache", cache),
            library / "examples" / name / f"{name}.ino",
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert "Lullwatch" not in done.stderr
        return folder / f"{name}.ino.elf"

    return build
