"""Checks the TFLite runtime and the driver library."""

from collections.abc import Iterator
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from lullwatch_device.receivers.dongle.source import READER
from lullwatch_device.receivers.reader.parent import ask_driver
from lullwatch_device.receivers.rtl import NEWER_MODELS
from lullwatch_host.doctor.finding import Finding, Level
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.bundle.net import runtime_name
from lullwatch_models.errors import LullwatchError


def check_runtime() -> Iterator[Finding]:
    try:
        LoadedBundle(read_bundle(DEFAULT_BUNDLE))
    except LullwatchError as error:
        yield Finding("runtime", Level.PROBLEM, error.problem, error.fix)
    else:
        name = runtime_name()
        yield Finding("runtime", Level.OK, f"{name} {version(name)} passes the nets' self-test.")
    if not find_spec("pyfftw"):
        yield Finding(
            "runtime",
            Level.WARNING,
            "pyFFTW is not installed, so the detector takes more CPU.",
            "Use the 64-bit Pi OS, for which it has a wheel.",
        )


def check_driver() -> Iterator[Finding]:
    try:
        offer = ask_driver(READER)
    except LullwatchError as error:
        yield Finding("driver", Level.PROBLEM, error.problem, error.fix)
        return
    yield Finding("driver", Level.OK, f"pyrtlsdr loads {offer['library'] or 'librtlsdr'}.")
    if offer["dongles"]:
        yield Finding("dongles", Level.OK, f"{', '.join(offer['dongles'])}.")
    if not offer["library"]:
        return
    code = Path(offer["library"]).read_bytes()
    for model, (greeting, cure) in NEWER_MODELS.items():
        if greeting.encode() not in code:
            text = f"This library does not know the RTL-SDR {model}. Older dongles are fine."
            yield Finding("driver", Level.WARNING, text, f"For that model only: {cure}")
            break
