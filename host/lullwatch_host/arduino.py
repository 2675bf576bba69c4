"""`lullwatch arduino`."""

import io
import re
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lullwatch_device.system.output_file import check_output, write_output
from lullwatch_models.errors import InputError

NAME = "Lullwatch"
CONTENTS = ("library.*", "keywords.txt", "src/*.[ch]", "src/*.cpp", "examples/*/*.ino")
_PACKAGE = Path(__file__).parent
_IN_A_WHEEL, _IN_A_CHECKOUT = _PACKAGE / "arduino_library", _PACKAGE.parents[1] / "device" / "radio"


def run(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])] = Path(f"{NAME}.zip"),
    force: bool = False,
) -> None:
    """Write the library for Arduino and PlatformIO, as a ZIP file.

    Parameters
    ----------
    output
        The file to write.
    force
        Replace it if it exists.
    """
    if output.suffix != ".zip":
        raise InputError(
            f"{output} doesn't end in .zip, so the IDE would not offer it.",
            f"Give a name such as {NAME}.zip.",
        )
    check_output(output, force)
    write_output(output, library_zip())
    print(f"Wrote {output}.")
    print("Arduino IDE: Sketch > Include Library > Add .ZIP Library")
    print(f"PlatformIO:  lib_deps = file://{output.resolve()}")


def library_zip() -> bytes:
    """The IDE wants one folder at the top. Dates are left out, so the bytes are always the same."""
    folder = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else _IN_A_CHECKOUT
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path in sorted(path for pattern in CONTENTS for path in folder.glob(pattern)):
            entry = zipfile.ZipInfo(f"{NAME}/{path.relative_to(folder).as_posix()}")
            entry.external_attr = 0o100644 << 16
            content = _with_version(path) if path.stem == "library" else path.read_bytes()
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def _with_version(manifest: Path) -> bytes:
    """Both tools want a semantic version, which marks a build between releases with a hyphen."""
    ours = version("lullwatch").replace(".dev", "-dev.")
    return re.sub(r"(version\W+)[\d.]+", rf"\g<1>{ours}", manifest.read_text(), count=1).encode()
