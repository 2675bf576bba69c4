"""Opens the source that a SOURCE argument names."""

from contextlib import ExitStack

from lullwatch_device.sources.sweep_log import SweepLog
from lullwatch_host.sources.files import open_file
from lullwatch_host.sources.opener import Opened, Opener
from lullwatch_host.sources.radio import open_radio
from lullwatch_host.sources.simulated import open_simulated
from lullwatch_models.errors import InputError


def open_source(opener: Opener, name: str) -> Opened:
    with ExitStack() as on_failure:
        opened = _open(opener, name)
        on_failure.callback(opened.source.close)
        sweep_options = opener.options.threshold_db, opener.options.floor_db
        if sweep_options != (None, None) and not isinstance(opened.source, SweepLog):
            raise InputError(
                f"`--threshold-db` and `--floor-db` are for sweep logs, and {name} is none.",
                "Drop them. For IQ, `--false-alarm-rate` sets the threshold.",
            )
        on_failure.pop_all()
    return opened


def _open(opener: Opener, name: str) -> Opened:
    scheme, colon, rest = name.partition(":")
    match scheme.lower() + colon:
        case "sim:":
            return open_simulated(opener, rest)
        case "rtlsdr:" | "rtl_tcp:":
            return open_radio(opener, scheme.lower(), rest)
    return open_file(opener, name)
