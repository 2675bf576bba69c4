"""Opens any source that a command line can name: the device's own, and scenarios."""

from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from lullwatch_device.agent.sources.listening import Listening, open_listening
from lullwatch_device.agent.sources.table import RECEIVERS, Schemes
from lullwatch_device.config.timing import ANY_TIMING
from lullwatch_device.system.lazy import lazy
from lullwatch_host.cli.options import ListenOptions
from lullwatch_models.bundle.manifest import Validity

SCHEMES: Schemes = {**RECEIVERS, "sim": lazy("lullwatch_sim.opening:open_simulated")}


def listen(
    name: str,
    options: ListenOptions,
    *,
    valid_for: Validity = ANY_TIMING,
    read_ahead: bool = False,
    seek_chirps: bool = False,
    state_dir: Path | None = None,
) -> AbstractContextManager[Listening]:
    return open_listening(
        name,
        replace(options.settings(state_dir), seek_chirps=seek_chirps),
        valid_for=valid_for,
        read_ahead=read_ahead,
        schemes=SCHEMES,
    )
