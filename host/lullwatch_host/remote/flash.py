"""`lullwatch flash`."""

import logging
from pathlib import Path

from lullwatch_device.services.management.bundles import TRIAL_S
from lullwatch_host.cli.options import Flag, Json
from lullwatch_host.display.progress import bars
from lullwatch_host.display.terminal import print_json
from lullwatch_host.remote.client import connected
from lullwatch_host.remote.ports import PortOptions
from lullwatch_host.remote.trial import try_out
from lullwatch_models.bundle.archive import read_bundle

log = logging.getLogger(__name__)


def run(
    bundle: Path, /, *, trial: Flag = False, json: Json = False, port: PortOptions = PortOptions()
) -> None:
    """Send a bundle to a running agent, try it, and keep it. Advice goes on throughout.

    Parameters
    ----------
    bundle
        A `.lull` file from `lullwatch train`.
    trial
        Don't confirm it: the agent reverts after a minute, unless you flash it again.
    """
    new = read_bundle(bundle)
    with connected(port) as remote:
        before = remote.status()
        changed = before.model != new.id
        if changed:
            with bars() as bar:
                remote.upload(new, bar.transfer("Sending"))
            try_out(remote, new.id, confirm=not trial)
        elif not trial:
            remote.set_state(new.id, confirm=True)

    on_trial = trial and (changed or before.trial_left_s is not None)
    if not before.keeps_bundles:
        log.warning("The agent has no `--state-dir`, so it will forget this bundle when it stops.")
    if json:
        print_json({"model": new.id, "changed": changed, "confirmed": not on_trial})
    elif on_trial:
        print(
            f"The bundle {new.id[:12]} is on trial. Flash it again within {TRIAL_S:g} s to keep it."
        )
    elif changed:
        print(
            f"The agent runs {new.id[:12]}. `lullwatch rollback` brings back {before.model[:12]}."
        )
    else:
        print(f"The agent already runs {new.id[:12]}, and it is confirmed.")
