"""Kinds of transmitter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeAlias

import msgspec
import numpy as np

from lullwatch_models.errors import InputError
from lullwatch_sim.durations import Duration, Milliseconds, Probability, Spread, Times, draw

BATCH = 1024
"""Bursts are drawn this many at a time, so a seed gives the same traffic however it is read."""

Bursts: TypeAlias = tuple[Times, Times]
"""Starts in rising order, and ends, in ms."""

Index = Annotated[int, msgspec.Meta(ge=0)]
Seconds = Annotated[float, msgspec.Meta(ge=0)]
SnrDb = Annotated[float, msgspec.Meta(ge=-30, le=80)]


@dataclass(frozen=True)
class Signal:
    """What an emitter's bursts look like in IQ."""

    snr_db: float
    spreading_factor: int | None = None
    """None is a signal like noise."""
    inverted: bool = False
    ppm: float = 0.0


class _Emitter(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    forbid_unknown_fields=True,
    tag_field="kind",
    tag=str.lower,
):
    channel: Index | None = None
    """None puts an independent copy on every channel."""
    start_s: Seconds = 0.0
    stop_s: Seconds = float("inf")
    hidden_from: tuple[str, ...] = ()
    """Places that can't hear it. `sim:NAME@PLACE` listens from one."""
    snr_db: SnrDb | None = None
    """With `--iq`: over the noise in the channel's width. None takes the scenario's."""
    spreading_factor: Annotated[int, msgspec.Meta(ge=7, le=12)] | None = None
    """With `--iq`, it sends LoRa chirps as wide as the channel."""
    inverted: bool = False
    """Its chirps fall, as in a LoRaWAN downlink."""
    ppm: Annotated[float, msgspec.Meta(ge=-100, le=100)] = 0.0
    """The error of its crystal, which shifts its chirps."""
    listens: bool = False
    """It checks the channel first, and backs off until that is clear."""
    backoff_ms: Milliseconds = 8.0
    """The longest of those backoffs."""

    def channels(self, count: int) -> Sequence[int]:
        """Those that it may send on, of so many."""
        return range(count) if self.channel is None else [self.channel]

    def signal(self, usual_snr_db: float) -> Signal:
        snr_db = usual_snr_db if self.snr_db is None else self.snr_db
        return Signal(snr_db, self.spreading_factor, self.inverted, self.ppm)


class _StreamingEmitter(_Emitter, frozen=True, kw_only=True):
    """Has an endless stream of bursts of its own to send."""

    hops: bool | Annotated[tuple[Index, ...], msgspec.Meta(min_length=1)] = False
    """Each burst takes a random channel: of all, or of those listed."""

    def __post_init__(self) -> None:
        if self.hops and self.channel is not None:
            raise ValueError("an emitter that `hops` has no `channel`")

    def channels(self, count: int) -> Sequence[int]:
        """Those that it may send on, of so many."""
        return self.hops if isinstance(self.hops, tuple) else super().channels(count)


class Periodic(_StreamingEmitter, frozen=True):
    """Sends at a steady period: a beacon, a TDMA node, a weather sensor."""

    period_ms: Milliseconds
    busy_ms: Duration
    jitter_ms: Spread = 0.0
    """Each burst is this far (σ) from the time that it is due."""
    wander_ms: Spread = 0.0
    """Its clock slips this far (σ) each period."""
    skip: Probability = 0.0
    pattern: Annotated[tuple[bool, ...], msgspec.Meta(min_length=1, max_length=1024)] = (True,)
    """Which turns of a repeating cycle land on this channel, for a radio that hops."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.jitter_ms, self.wander_ms) > self.period_ms / 4:
            raise ValueError("`jitter_ms` and `wander_ms` may be a quarter of `period_ms` at most")
        if self.skip > 0.99 or not any(self.pattern):
            raise ValueError("`skip` or `pattern` leaves no beat to send")

    def bursts(self, rng: np.random.Generator) -> Iterator[Bursts]:
        turn_ms = self.start_s * 1000 - rng.uniform(0, self.period_ms)
        pattern = np.array(self.pattern)
        while True:
            turns_ms = turn_ms + np.cumsum(rng.normal(self.period_ms, self.wander_ms, BATCH))
            turn_ms = turns_ms[-1]
            sent = np.resize(pattern, BATCH) & (rng.random(BATCH) >= self.skip)
            pattern = np.roll(pattern, -BATCH)
            starts = np.sort(turns_ms + rng.normal(0, self.jitter_ms, BATCH))
            yield starts[sent], (starts + draw(self.busy_ms, rng, BATCH))[sent]


class Renewal(_StreamingEmitter, frozen=True):
    """Waits for `idle_ms`, sends for `busy_ms`, and starts over."""

    idle_ms: Duration
    busy_ms: Duration

    def bursts(self, rng: np.random.Generator) -> Iterator[Bursts]:
        # Start part of the way into a gap, so that copies on several channels aren't in step.
        end_ms = self.start_s * 1000 - np.floor(rng.random() * draw(self.idle_ms, rng, 1)[0])
        while True:
            busy_ms = draw(self.busy_ms, rng, BATCH)
            ends = end_ms + np.cumsum(draw(self.idle_ms, rng, BATCH) + busy_ms)
            end_ms = ends[-1]
            yield ends - busy_ms, ends


class Reply(_Emitter, frozen=True):
    """Answers a packet on its channel, ours too: a repeater, or an acknowledgement."""

    delay_ms: Duration
    """From the packet's end."""
    busy_ms: Duration
    chance: Probability = 1.0


Emitter: TypeAlias = Periodic | Renewal | Reply


def reacts(emitter: Emitter) -> bool:
    """Whether its bursts depend on what else is on the air."""
    return emitter.listens or isinstance(emitter, Reply)


def heard_from(place: str, emitters: Sequence[Emitter]) -> tuple[Emitter, ...]:
    """Hidden emitters fall silent but stay listed, so a seed gives the others the same bursts."""
    places = sorted({name for emitter in emitters for name in emitter.hidden_from})
    if place not in places:
        raise InputError(
            f"No emitter in the scenario is hidden from {place!r}.",
            f"Leave out the `@` part to hear them all, or use one of {places}.",
        )
    return tuple(
        msgspec.structs.replace(emitter, stop_s=0.0) if place in emitter.hidden_from else emitter
        for emitter in emitters
    )
