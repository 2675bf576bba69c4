"""Tries a bundle on an agent, and keeps it only once advice has flowed from it."""

import time

from lullwatch_device.services.health import AgentStatus
from lullwatch_host.remote.client import Remote
from lullwatch_models.errors import RunError

PROOF_S = 15.0
POLL_S = 0.1


def try_out(remote: Remote, bundle_id: str, confirm: bool) -> AgentStatus:
    remote.set_state(bundle_id, confirm=False)
    first = status = remote.status()
    give_up_s = time.monotonic() + PROOF_S + 2 * first.frame_slots * first.slot_ms / 1000
    while status.model == bundle_id and _sent(status) == _sent(first):
        if time.monotonic() > give_up_s:
            raise RunError(
                "No advice came with the new bundle.", "The agent will revert by itself."
            )
        time.sleep(POLL_S)
        status = remote.status()
    if status.model != bundle_id:
        raise RunError(
            f"The agent went back to the bundle {status.model[:12]} during the trial.",
            "Check its log, and flash again.",
        )
    if confirm:
        remote.set_state(bundle_id, confirm=True)
    return status


def _sent(status: AgentStatus) -> int:
    return sum(status.frames.values()) - status.frames.get("late", 0)
