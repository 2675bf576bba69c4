"""Two slots for bundles, and a note of which one runs. Every change is one atomic rename."""

import logging
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

import msgspec

from lullwatch_device.system.store import FileKind, NewerStateError, Store
from lullwatch_models.bundle.archive import Bundle, BundleError, read_bundle
from lullwatch_models.errors import LullwatchError, RunError

log = logging.getLogger(__name__)

FORMAT_VERSION: Final = 1
SLOTS: Final = ("slot-a.lull", "slot-b.lull")
STATE: Final = "state.json"


class _SlotNote(msgspec.Struct, frozen=True):
    """Bundles go by their ids. One that is in neither slot is the base bundle, or is gone."""

    format_version: int
    active: str
    previous: str | None
    base: str
    """What the agent would have run without a store, when this was written."""


_KIND = FileKind(_SlotNote, "the choice of bundle", "Flash it again.", FORMAT_VERSION, 4096)


@dataclass(frozen=True)
class StoredBundles:
    active: Bundle
    previous: Bundle | None = None
    trouble: str | None = None
    """Why `active` is not the bundle that was last confirmed."""


class BundleSlots:
    """`base` is the bundle given with `--model` (`base_is_chosen`), or else the shipped one."""

    def __init__(self, store: Store, base: Bundle, base_is_chosen: bool = False) -> None:
        self._store = store
        self._base = base
        self._base_is_chosen = base_is_chosen

    def load(self, vet: Callable[[Bundle], None]) -> StoredBundles:
        """The best bundle that passes `vet`. It writes nothing, so nothing can be made worse."""
        troubles: list[str] = []
        try:
            state = self._read_state(troubles)
        except NewerStateError as error:
            return self._fallen_back(self._base, None, [error.problem])
        slots = self._read_slots(troubles)
        bundles = {bundle.id: bundle for bundle in slots.values()}
        if state and self._base_is_chosen and state.base != self._base.id:
            # Of a flash and a new `--model`, the later decision stands.
            return StoredBundles(self._base, bundles.get(state.active))
        if state is None:
            wanted = list(bundles) if troubles else []
        else:
            wanted = [state.active, *filter(None, [state.previous]), *bundles]
            bundles |= {state.base: self._base, self._base.id: self._base}
            if state.active in bundles:
                troubles.clear()  # Damage to the spare slot costs only the rollback.
            elif not troubles:
                troubles.append(f"The bundle {state.active[:12]} is missing from the store.")

        candidates = [bundles[name] for name in dict.fromkeys(wanted) if name in bundles]
        while candidates and not self._passes(candidates[0], vet, troubles):
            del candidates[0]
        active, *others = candidates or [self._base]
        previous = next((one for one in [*others, self._base] if one.id != active.id), None)
        if not troubles:
            return StoredBundles(active, previous)
        return self._fallen_back(active, previous, troubles)

    def _fallen_back(
        self, active: Bundle, previous: Bundle | None, troubles: list[str]
    ) -> StoredBundles:
        which = "the base bundle" if active is self._base else "the bundle in the other slot"
        trouble = f"{' '.join(troubles)} Falling back to {which}, {active.id[:12]}."
        log.warning("%s", trouble)
        return StoredBundles(active, previous, trouble)

    def save(self, active: Bundle, previous: Bundle) -> None:
        """Until the last rename, a restart finds `previous` running, as before."""
        self._keep_unreadable_state()
        held = {name: bundle.id for name, bundle in self._read_slots([]).items()}
        state = _SlotNote(FORMAT_VERSION, active.id, previous.id, self._base.id)
        if active.id not in (*held.values(), self._base.id):
            spare = next(name for name in SLOTS if held.get(name) != previous.id)
            self._store.write_bytes(spare, active.data)
        self._store.write(STATE, _KIND, state)

    def _keep_unreadable_state(self) -> None:
        """It may be another program's, if `--state-dir` names a folder that is in other use."""
        path, troubles = self._store.folder / STATE, list[str]()
        if self._read_state(troubles) is None and path.is_file():
            aside = path.with_name(f"{STATE}.{int(path.stat().st_mtime)}")
            try:
                shutil.copy2(path, aside)
            except OSError as error:
                raise RunError(f"{troubles[0]} It can't be set aside.", "Remove it.") from error
            log.warning("%s It is kept as %s.", troubles[0], aside.name)

    def _passes(self, bundle: Bundle, vet: Callable[[Bundle], None], troubles: list[str]) -> bool:
        try:
            if bundle is not self._base:
                vet(bundle)
        except LullwatchError as error:
            troubles.append(error.problem)
            return False
        return True

    def _read_slots(self, troubles: list[str]) -> dict[str, Bundle]:
        """Newest first."""
        paths = [path for name in SLOTS if (path := self._store.folder / name).exists()]
        slots = {}
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime_ns):
            try:
                slots[path.name] = read_bundle(path)
            except BundleError as error:
                troubles.append(error.problem)
        return slots

    def _read_state(self, troubles: list[str]) -> _SlotNote | None:
        try:
            return self._store.load(STATE, _KIND)
        except NewerStateError:
            raise
        except RunError as error:
            troubles.append(error.problem)
            return None
