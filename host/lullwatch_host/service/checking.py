"""Finds what would stop the agent, without opening a receiver, a port or a broker.

A running service holds those, and a mistake is easier to see now than in the journal.
"""

from collections.abc import Mapping
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from lullwatch_device.agent.sources.listening import open_listening
from lullwatch_device.agent.sources.opener import Opener
from lullwatch_device.agent.sources.radio import check_receiver
from lullwatch_device.agent.sources.table import RECEIVERS
from lullwatch_device.config.channels import Channels
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.config.timing import Timing
from lullwatch_device.services.listener import split_address
from lullwatch_device.services.management.vetting import vet
from lullwatch_device.wire.advice_lines import AdviceLines
from lullwatch_host.agent.command import checked_settings
from lullwatch_host.agent.fleet import SensorOptions
from lullwatch_host.agent.kiss import KissOptions
from lullwatch_host.agent.options import AgentOptions
from lullwatch_host.cli.config import apply_config
from lullwatch_host.cli.listening import SCHEMES
from lullwatch_host.cli.options import ListenOptions
from lullwatch_models.bundle.archive import DEFAULT_BUNDLE, read_bundle
from lullwatch_models.bundle.manifest import Validity
from lullwatch_models.errors import InputError
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band


def check(
    source: str,
    /,
    *,
    json: bool = False,
    per_channel: bool = False,
    setup: AgentOptions = AgentOptions(),
    options: ListenOptions = ListenOptions(),
    fleet: SensorOptions = SensorOptions(),
    kiss: KissOptions = KissOptions(),
) -> None:
    """Takes what `lullwatch agent` does, and raises the `InputError` that it would."""
    source_settings, settings = checked_settings(json, per_channel, setup, options, fleet, kiss)
    for option, address in (("--metrics", setup.metrics), ("--web", setup.web)):
        if address:
            split_address(option, address)
    setup.web_names()

    bundle = read_bundle(setup.model or DEFAULT_BUNDLE)
    band, horizon, channels = _expect(
        source, source_settings, bundle.manifest.valid_for, 1000 * settings.line_s
    )
    if setup.serial or setup.radio:
        AdviceLines(band, horizon, setup.baud).check_capacity()
    if setup.model:
        vet(bundle, band, horizon)
    if kiss.kiss:
        kiss.channel(band.channels_hz, channels.names if channels else ())
    if fleet.mqtt and not (_is_receiver(source) or source_settings.realtime):
        raise InputError("A fleet runs against the clock.", "Add `--realtime`.")


def _is_receiver(source: str) -> bool:
    scheme, colon, _ = source.partition(":")
    return bool(colon) and scheme.lower() in RECEIVERS


def _expect(
    source: str, settings: SourceSettings, valid_for: Validity, line_ms: float
) -> tuple[Band, Horizon, Channels | None]:
    if not _is_receiver(source):
        with open_listening(
            source, settings, valid_for=valid_for, line_ms=line_ms, schemes=SCHEMES
        ) as listening:
            return listening.band, listening.horizon, listening.opened.channels
    scheme, _, address = source.partition(":")
    timing = Timing(settings.plan, valid_for, settings.packet_ms, line_ms)
    channels, delay_s = check_receiver(Opener(settings, timing), scheme.lower(), address)
    band = Band(channels.centers_hz, timing.slot_ms(delay_s))
    return band, timing.horizon(band.slot_ms, delay_s), channels


def check_file(path: Path, inputs: Mapping[str, Path]) -> None:
    """Checks a configuration file, with `inputs` in place of the files that it names."""
    app = App(default_parameter=Parameter(negative=()), config=apply_config)
    app.command(check, name="agent")
    typed = (f"--{key.replace('_', '-')}={one}" for key, one in inputs.items())
    try:
        _, given, _ = app.parse_args(
            ["agent", f"--config={path}", *typed], exit_on_error=False, print_error=False
        )
    except CycloptsError as error:
        raise InputError(f"In {path}: {error}", "See `lullwatch agent --help`.") from error
    check(*given.args, **given.kwargs)
