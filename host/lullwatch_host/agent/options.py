"""The options that only `lullwatch agent` has."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from lullwatch_device.agent.assembly import AgentSettings
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD
from lullwatch_host.cli.options import Baud
from lullwatch_host.web.hosts import given_names
from lullwatch_models.errors import InputError


@Parameter(name="*", group=Group("Agent", sort_key=1))
@dataclass(frozen=True)
class AgentOptions:
    model: Path | None = None
    """A bundle to use instead of the default."""
    serial: str | None = None
    """A device or pyserial URL for advice and management."""
    radio: str | None = None
    """A device or pyserial URL for advice only."""
    baud: Baud = DEFAULT_BAUD
    state_dir: Path | None = None
    """Where to keep flashed bundles and the local port. Live: ~/.local/state/lullwatch."""
    record: Path | None = None
    """Also save what is heard as a trace, in rotating files."""
    record_mb: Annotated[float, Parameter(validator=validators.Number(gte=1, lte=1e6))] = 256
    """The cap on those files together. The oldest is deleted."""
    metrics: str | None = None
    """Serve Prometheus metrics on this PORT of loopback, or on HOST:PORT."""
    web: str | None = None
    """Serve the live page on this PORT of loopback, or on HOST:PORT. It implies `--realtime`."""
    web_name: str | None = None
    """Other names that the page may be asked for by, such as Tailscale's, with commas between."""
    config: Path | None = None
    """A TOML file of these options, and `source`."""

    def web_names(self) -> list[str]:
        if self.web_name and not self.web:
            raise InputError("`--web-name` is a name for the live page.", "Add `--web 8080`.")
        return given_names(self.web_name or "")

    def settings(self) -> AgentSettings:
        return AgentSettings(
            bundle=self.model,
            serial=self.serial,
            radio=self.radio,
            baud=self.baud,
            state_dir=self.state_dir,
            record=self.record,
            record_cap_bytes=round(self.record_mb * 1e6),
            metrics=self.metrics,
        )
