"""Keeps the slow periodic senders across a restart, or a change of bundle or lead.

The tracker forecasts none of them until it has heard it again, so a stale file does no harm.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.system.store import FileKind, Store
from lullwatch_device.values.stream import Block
from lullwatch_models.forecast import Forecaster
from lullwatch_models.occupancy import MAX_CHANNELS
from lullwatch_models.periods.tracker import Sender
from lullwatch_models.recipes.default_inputs import DefaultFeatures, default_features

FILE_NAME = "senders.json"
SAVE_EVERY_S = 1800.0
"""And at a clean stop. A sender's period takes about as long to learn again."""
LEAST_PERIOD_S = 2.0
LEAST_PERIOD_SLOTS = 8
CARRIED_TURNS = 8
"""A sender that has yet to be heard again stays in the file for this many of its periods."""
CLOCK_ERROR_S = 0.05
CLOCK_DRIFT = 5e-5
"""Between the receiver's crystal and the computer's clock."""

Seconds = Annotated[float, Meta(ge=0, le=1e10)]
Count = Annotated[int, Meta(ge=1, le=2**53)]


class StoredSender(msgspec.Struct, frozen=True):
    period_s: Annotated[float, Meta(ge=LEAST_PERIOD_S, le=1e10)]
    length_s: Seconds
    spread_s: Seconds
    sent_share: Annotated[float, Meta(ge=0, le=1)]
    turns: Count
    intervals: Count
    age_s: Seconds
    """From the start of its latest burst to the moment of saving."""


class RememberedHopper(msgspec.Struct, frozen=True):
    channels_hz: Annotated[list[int], Meta(max_length=MAX_CHANNELS)]
    sender: StoredSender


class StoredSenders(msgspec.Struct, frozen=True):
    version: Literal[1]
    saved_s: Annotated[float, Meta(ge=-1e12, le=1e12)] | None
    """Unix time. None from a recording that doesn't say when it was made."""
    channels: dict[int, Annotated[list[StoredSender], Meta(max_length=256)]]
    """By centre frequency in Hz."""
    hoppers: Annotated[list[RememberedHopper], Meta(max_length=1024)] = []


_KIND = FileKind(
    StoredSenders,
    "the list of periodic senders",
    "The periodic senders are learnt afresh.",
    max_bytes=32_000_000,
)


class _Clocks(NamedTuple):
    """The latest that the tracker has heard, on three clocks."""

    tracker_slot: int
    source_slot: int
    time_s: float | None


class SenderMemory:
    """Listens to the agent. `start_time` is that of a recording; a live source has the clock."""

    def __init__(self, store: Store, advisor: Advisor, start_time: datetime | None = None) -> None:
        self._store, self._advisor = store, advisor
        self._slot_s = advisor.band.slot_ms / 1000
        self._start_s = start_time.timestamp() if start_time else None
        self._on_disk = store.read(FILE_NAME, _KIND) or StoredSenders(1, None, {})
        self._forecaster: Forecaster | None = None
        self._features: DefaultFeatures | None = None
        self._is_tracking = False
        self._recalled: list[Sender] = []
        self._recalled_at = 0
        self._latest: tuple[int, Block] | None = None  # The tracker's slot, and what ended there.
        self._save_at_s = SAVE_EVERY_S

    def hear(self, block: Block) -> None:
        if self._advisor.forecaster is not self._forecaster:
            self._follow(self._advisor.forecaster, block)
        if self._features and self._is_tracking:
            self._latest = self._features.slots_heard, block
        if (heard_s := block.end_slot * self._slot_s) >= self._save_at_s:
            self._save_at_s = heard_s + SAVE_EVERY_S
            self._save(self._clocks)

    def close(self) -> None:
        self._save(self._clocks)
        self._store.flush()

    @property
    def _clocks(self) -> _Clocks:
        if not self._latest:
            return _Clocks(0, 0, None)
        tracker_slot, block = self._latest
        return _Clocks(tracker_slot, block.end_slot, self._time_s(block))

    def _follow(self, forecaster: Forecaster, block: Block) -> None:
        features = default_features(forecaster)
        self._forecaster, self._is_tracking = forecaster, bool(features and features.periods)
        if features and self._is_tracking and features is not self._features:
            self._hand_over(features, block)

    def _time_s(self, block: Block) -> float | None:
        """The Unix time at which it ended."""
        heard_s = block.end_slot * self._slot_s
        if self._start_s is not None:
            return self._start_s + heard_s
        if block.origin_s is None:
            return None
        return time.time() - time.monotonic() + block.origin_s + heard_s

    def _hand_over(self, features: DefaultFeatures, block: Block) -> None:
        """Gives new estimators the senders of those before them, or else those on disk."""
        assert features.periods
        memory = self._snapshot(self._clocks) if self._features else self._on_disk
        now, now_s, slot_s = features.slots_heard, self._time_s(block), self._slot_s
        # With no clock to go by, the best guess is that the run before ended as this one began.
        away_s = (block.end_slot - self._clocks.source_slot) * slot_s
        if not self._features and now_s is not None and memory.saved_s is not None:
            away_s = max(now_s - memory.saved_s, 0)
        error_slots = (CLOCK_ERROR_S + CLOCK_DRIFT * away_s) / slot_s
        numbers = {hz: channel for channel, hz in enumerate(self._advisor.band.channels_hz)}
        stored = [([hz], one) for hz, some in memory.channels.items() for one in some]
        stored += [(one.channels_hz, one.sender) for one in memory.hoppers]
        self._features, self._recalled_at = features, now
        self._recalled = [
            _in_slots(one, slot_s, now - away_s / slot_s, channels)
            for channels_hz, one in stored
            if (channels := tuple(numbers[hz] for hz in channels_hz if hz in numbers))
            and one.period_s >= LEAST_PERIOD_SLOTS * slot_s
        ]
        features.periods.recall(self._recalled, error_slots)

    def _senders(self, now: int) -> Iterator[Sender]:
        """Those that are sure, and those recalled that may yet be."""
        tracker = self._features.periods if self._features else None
        found: dict[int | None, list[Sender]] = defaultdict(list)  # By channel, or None.
        for one in tracker.all_senders() if tracker else ():
            found[None if one.hops else one.channels[0]].append(one)
            yield one
        for old in self._recalled:
            there = found[None if old.hops else old.channels[0]]
            slack = 4 * old.spread_slots / old.turns**0.5 + 1e-4 * old.period_slots + 0.5
            if same := [one for one in there if abs(one.period_slots - old.period_slots) < slack]:
                there.remove(same[0])
            elif now - self._recalled_at < CARRIED_TURNS * old.period_slots:
                yield old

    def _snapshot(self, clocks: _Clocks) -> StoredSenders:
        memory, channels_hz = StoredSenders(1, clocks.time_s, {}), self._advisor.band.channels_hz
        for one in self._senders(clocks.tracker_slot):
            if one.period_slots * self._slot_s < LEAST_PERIOD_S:
                continue
            kept = _in_seconds(one, self._slot_s, clocks.tracker_slot)
            if one.hops:
                memory.hoppers.append(
                    RememberedHopper([channels_hz[n] for n in one.channels], kept)
                )
            else:
                memory.channels.setdefault(channels_hz[one.channels[0]], []).append(kept)
        return memory

    def _save(self, clocks: _Clocks) -> None:
        def gather() -> StoredSenders | None:
            memory = self._snapshot(clocks)
            if not self._features or not any(
                one.channels or one.hoppers for one in (memory, self._on_disk)
            ):
                return None
            self._on_disk = memory
            return memory

        self._store.write_later(FILE_NAME, _KIND, gather)


def _in_slots(
    one: StoredSender, slot_s: float, saved_slot: float, channels: tuple[int, ...]
) -> Sender:
    last_slot, period_slots = saved_slot - one.age_s / slot_s, one.period_s / slot_s
    return Sender(
        period_slots=period_slots,
        length_slots=min(max(one.length_s / slot_s, 1), period_slots),
        spread_slots=one.spread_s / slot_s,
        sent_share=one.sent_share,
        first_slot=last_slot - one.turns * period_slots,
        last_slot=last_slot,
        intervals=one.intervals,
        channels=channels,
    )


def _in_seconds(one: Sender, slot_s: float, now: int) -> StoredSender:
    return StoredSender(
        period_s=one.period_slots * slot_s,
        length_s=one.length_slots * slot_s,
        spread_s=one.spread_slots * slot_s,
        sent_share=min(one.sent_share, 1),
        turns=max(one.turns, 1),
        intervals=one.intervals,
        age_s=max(now - one.last_slot, 0) * slot_s,
    )
