"""The packets that a radio which listens before it talks would lose on each channel.

The radio is the CSMA-CA of `lullwatch link`. That command plays one queue of packets, a few hundred
a minute, which is too few to rank by. Here many thousands are played side by side, each by itself,
over all of the source that was heard.
"""

from dataclasses import dataclass

import numpy as np

from lullwatch_host.survey.runs import Runs
from lullwatch_models.occupancy import Floats
from lullwatch_sim.link.log import CHECK_MS
from lullwatch_sim.link.rivals import EXPONENTS, UNITS_PER_PACKET
from lullwatch_sim.link.traffic import LinkSettings

PACKETS = 2**15  # For each play. A loss of 10% then comes out within about 0.2 points.
RUNS_PER_PLAY = 2**13  # Bounds what is held of each channel.

_HELD = np.dtype([("slots", np.int64), ("busy", np.bool_), ("onset", np.bool_), ("cut", np.bool_)])
_PLAY_BYTES = RUNS_PER_PLAY * _HELD.itemsize


@dataclass(frozen=True)
class Loss:
    """A *try* is one exchange on the air. A packet is *unsent* if it never had one in time."""

    share: float
    """Collisions and unsent packets, out of tries and unsent packets."""
    collisions_per_try: float | None
    unsent: float
    """Out of all packets."""

    @classmethod
    def of(cls, packets: float, unsent: float, tries: float, collisions: float) -> "Loss":
        return cls(
            round((collisions + unsent) / (tries + unsent), 9),
            round(collisions / tries, 9) if tries else None,
            round(unsent / packets, 9),
        )


class Losses:
    def __init__(self, channels: int, slot_ms: float, link: LinkSettings) -> None:
        self._slot_ms, self._link = slot_ms, link
        self._held = [bytearray() for _ in range(channels)]
        self._counts = np.zeros((channels, 4))
        self.onsets = np.zeros(channels, np.int64)
        """How many bursts were heard to begin."""

    def add(self, runs: Runs) -> None:
        new = np.empty(len(runs.busy), _HELD)
        # No change could be heard after the last slot before a gap, so that slot is no evidence.
        new["slots"], new["cut"] = runs.slots - ~runs.end_seen, ~runs.end_seen
        new["busy"], new["onset"] = runs.busy, runs.busy & runs.start_seen
        np.add.at(self.onsets, runs.channel[new["onset"]], 1)
        channels, firsts = np.unique(runs.channel, return_index=True)
        for channel, own in zip(channels, np.split(new, firsts)[1:], strict=True):
            held = self._held[channel]
            held += own.tobytes()
            while len(held) >= 2 * _PLAY_BYTES:  # So that the last play is never a scrap.
                self._play(channel, held[:_PLAY_BYTES])
                del held[:_PLAY_BYTES]

    def finish(self) -> list[Loss | None]:
        """None for a channel of which no two slots in a row were heard."""
        for channel, held in enumerate(self._held):
            self._play(channel, held)
            held.clear()
        return [Loss.of(*counts) if counts[0] else None for counts in self._counts.tolist()]

    def _play(self, channel: int, held: bytearray) -> None:
        """Closes up the gaps. What lies between two onsets becomes one burst and one idle time.

        That changes nothing where all was heard. Elsewhere it keeps the duty and the rate at which
        bursts begin, and makes up no burst at the edge of a gap. The end is joined to the start.
        """
        runs = np.frombuffer(held, _HELD)
        if not runs["slots"].any():
            return
        cycles = max(int(runs["onset"].sum()), 1)
        place = 2 * (np.cumsum(runs["onset"]) % cycles) + ~runs["busy"]
        lengths_ms = np.bincount(place, runs["slots"], 2 * cycles) * self._slot_ms
        # Several visits add up to a long burst and a long idle time alike. They must not pair up.
        pieced = np.unique(place[runs["cut"]] // 2 * 2)
        lengths_ms[pieced] = lengths_ms[np.roll(pieced, 1)]
        self._counts[channel] += _counts(lengths_ms, self._link)


def _counts(lengths_ms: Floats, link: LinkSettings) -> Floats:
    """`Loss.of`'s counts, for one packet per millisecond. Bursts and idle times alternate."""
    # A packet that arrives long before the next change has a sure fate, so none is spent on it.
    played_ms = np.minimum(lengths_ms, link.deadline_ms)
    if not lengths_ms[::2].any() or not lengths_ms[1::2].any():
        played_ms[:] = 0
    unsent, clear = (lengths_ms - played_ms).reshape(-1, 2).sum(axis=0)
    counts = np.array([unsent + clear, unsent, clear, 0])
    if played_ms.any():
        counts += _csma(np.cumsum(played_ms), link) * played_ms.sum() / PACKETS
    return counts


def _csma(ends_ms: Floats, link: LinkSettings) -> Floats:
    """`Loss.of`'s counts, for `PACKETS` spread evenly over runs that repeat for ever."""
    luck = np.random.default_rng(0)  # The same for each channel, so that equal ones tie.
    lap_ms, exchange_ms = ends_ms[-1], link.turnaround_ms + link.packet_ms
    now_ms = (np.arange(PACKETS) + luck.random(PACKETS)) * lap_ms / PACKETS
    last_ms = now_ms + link.deadline_ms - exchange_ms
    backoffs, tried = np.zeros((2, PACKETS), np.int64)
    most_units = 2 ** np.array(EXPONENTS)
    unsent = tries = collisions = 0
    while len(now_ms):
        units = np.floor(luck.random(len(now_ms)) * most_units[backoffs % len(most_units)])
        now_ms = now_ms + units * link.packet_ms / UNITS_PER_PACKET
        in_time, at_ms = now_ms <= last_ms, now_ms % lap_ms
        run = np.searchsorted(ends_ms, at_ms, side="right")
        sends = in_time & (run % 2 == 1)
        collides = sends & (at_ms + exchange_ms > ends_ms[run])
        unsent += int((~in_time & (tried == 0)).sum())
        tries += int(sends.sum())
        collisions += int(collides.sum())

        now_ms += np.where(sends, exchange_ms, CHECK_MS)
        backoffs, tried = np.where(sends, 0, backoffs + 1), tried + sends
        goes_on = np.where(sends, collides & (tried <= link.retries), in_time)
        now_ms, last_ms, backoffs, tried = (
            one[goes_on] for one in (now_ms, last_ms, backoffs, tried)
        )
    return np.array([PACKETS, unsent, tries, collisions], np.float64)
