"""Which bundle runs: uploads, trials, confirmation and rollback. No I/O and no clock of its own.

A bundle on trial is never stored, so a restart reverts it like any other lapse.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from lullwatch_device.services.management.bundle_slots import StoredBundles
from lullwatch_models.bundle.archive import Bundle, sha256, unpack
from lullwatch_models.errors import InputError

log = logging.getLogger(__name__)

TRIAL_S = 60.0


@dataclass(frozen=True)
class BundleActions:
    vet: Callable[[Bundle], None]
    run: Callable[[Bundle], None]
    save: Callable[[Bundle, Bundle], None]
    """Takes the bundle to keep, and the one to roll back to."""
    now_s: Callable[[], float]


class Bundles:
    def __init__(self, stored: StoredBundles, hooks: BundleActions) -> None:
        self.running = self.confirmed = stored.active
        self.previous = stored.previous
        self.uploaded: Bundle | None = None
        self.trouble = stored.trouble
        self._hooks = hooks
        self._trial_ends_s = 0.0
        self._reset_since_test = False

    @property
    def trial_left_s(self) -> float | None:
        if self.running is self.confirmed:
            return None
        return max(self._trial_ends_s - self._hooks.now_s(), 0)

    @property
    def rollback(self) -> Bundle | None:
        return self.previous if self.running is self.confirmed else self.confirmed

    @property
    def allowed_leads(self) -> tuple[int, int]:
        """Those that suit the running bundle, and also the one that a trial would revert to."""
        lows, highs = zip(
            *(one.manifest.valid_for.lead_slots for one in (self.running, self.confirmed)),
            strict=True,
        )
        return max(lows), min(highs)

    def receive(self, data: bytes) -> None:
        bundle = unpack(data, sha256(data)[:12])
        self._hooks.vet(bundle)
        self.uploaded = bundle

    def test(self, bundle_id: str) -> None:
        """Runs a bundle on trial. Naming the confirmed one ends a trial."""
        known = (self.confirmed, self.running, self.uploaded, self.previous)
        bundle = next((one for one in known if one and one.id == bundle_id), None)
        if bundle is None:
            raise InputError(f"The agent has no bundle {bundle_id[:12]}.", "Upload it first.")
        if bundle is self.running:
            return
        if bundle is self.previous:
            self._hooks.vet(bundle)
        self._hooks.run(bundle)
        self.running, self._reset_since_test = bundle, False
        self._trial_ends_s = self._hooks.now_s() + TRIAL_S
        on_trial = "" if bundle is self.confirmed else ", on trial"
        log.info("Now running the bundle %s%s.", bundle.id[:12], on_trial)

    def confirm(self) -> None:
        """Keeps the running bundle."""
        if self.running is self.confirmed and not self.trouble:
            return
        self._hooks.save(self.running, self.confirmed)
        if self.running is not self.confirmed:
            self.previous, self.confirmed = self.confirmed, self.running
        self.uploaded = self.trouble = None
        log.info("The bundle %s is confirmed.", self.running.id[:12])

    def reset(self) -> None:
        """As with MCUboot, the first reset after a test belongs to it, and the second reverts."""
        if self._reset_since_test:
            self.test(self.confirmed.id)
        self._reset_since_test = True

    def revert_if_due(self) -> None:
        if self.trial_left_s == 0:
            log.warning("The bundle %s was not confirmed in %g s.", self.running.id[:12], TRIAL_S)
            self.test(self.confirmed.id)
