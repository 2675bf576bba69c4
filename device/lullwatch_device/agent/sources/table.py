"""Opens the source that a SOURCE argument names."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import TypeAlias

from lullwatch_device.agent.sources.opener import Opened, Opener
from lullwatch_device.system.lazy import lazy
from lullwatch_models.errors import InputError

Schemes: TypeAlias = Mapping[str, Callable[[Opener, str], Opened]]
"""For a SOURCE of the form `scheme:address`: what opens the address."""

RECEIVERS: Schemes = {
    "rtlsdr": lazy(f"{__package__}.radio:open_dongle"),
    "soapy": lazy(f"{__package__}.radio:open_soapy"),
    "rtl_tcp": lazy(f"{__package__}.radio:open_rtl_tcp"),
}
_open_file: Callable[[Opener, str], Opened] = lazy(f"{__package__}.files.table:open_file")


def open_source(opener: Opener, name: str, schemes: Schemes) -> Opened:
    scheme, colon, address = name.partition(":")
    open_address = schemes.get(scheme.lower()) if colon else None
    with ExitStack() as on_failure:
        opened = open_address(opener, address) if open_address else _open_file(opener, name)
        on_failure.callback(opened.source.close)
        sweep_options = opener.settings.threshold_db, opener.settings.floor_db
        if sweep_options != (None, None) and not opened.takes_levels:
            raise InputError(
                f"`--threshold-db` and `--floor-db` are for sweep logs, and {name} is none.",
                "Drop them. For IQ, `--false-alarm-rate` sets the threshold.",
            )
        on_failure.pop_all()
    return opened
