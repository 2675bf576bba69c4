"""What radios do today. Each rival gets the follower's traffic, check, retries and duty limit.

They share no code with the follower's own CSMA-CA, so that each is a check on the other.
"""

import math
import random
from dataclasses import dataclass

from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import CHECK_MS, CONTROL, Log
from lullwatch_sim.link.network import Network, Waits
from lullwatch_sim.link.traffic import LinkSettings

UNITS_PER_PACKET = 8
"""IEEE 802.15.4's backoff unit is 1.16 ms in SUN FSK. This keeps it in step with the exchange."""
EXPONENTS = (3, 4, 5, 5, 5)
"""Its backoffs. It would then report failure, but with time left it is better to start again."""
ALOHA_EXPONENT = 5
AFTER_BURST_EXPONENT = 2
"""Stations that wait for the same burst need a short backoff to part them."""
SELECTION_PACKETS = 200
SELECTION_WEIGHT = 0.3
SELECTION_MARGIN = 0.05
SELECTION_ROUNDS = 3
"""After Morse Micro's channel selection, but quicker: it hears every channel in every round."""


@dataclass
class Tuning:
    """The channel that a network's stations are all on."""

    channel: int


class Aloha:
    """One station, which sends at once with no check. The others differ from it in `moment`."""

    def __init__(self, network: Network, station: int, tuning: Tuning, heard: bool = False) -> None:
        """`heard` is whether there is an agent to hear it."""
        self.network, self.air, self.link = network, network.air, network.link
        self.station, self.tuning, self.channel = station, tuning, tuning.channel
        self.random = random.Random(f"{network.seed} {station}")
        self._heard = heard
        self._duty = self.link.duty_limit()
        self._clock_ms = 0

    @classmethod
    def play(cls, air: Air, link: LinkSettings, channel: int, seed: int) -> Log:
        """A network of this kind of station."""
        network, tuning = Network(air, link, seed), Tuning(channel)
        return network.run(cls(network, one, tuning).serve() for one in range(link.stations))

    def serve(self) -> Waits[None]:
        network = self.network
        for packet in network.packets[self.station]:
            yield network.log.arrivals_ms[packet]
            yield from self.send(packet, network.last_check_ms(packet))

    def send(self, packet: int, last_ms: float) -> Waits[bool]:
        """Tries until it is answered, or is out of retries or time."""
        network = self.network
        for tries in range(self.link.retries + 1):
            while wait_ms := self._duty_wait_ms():
                if not (yield from self.wait(wait_ms, last_ms)):
                    return False
            self.channel = self.tuning.channel
            if not (yield from self.moment(last_ms, tries)):
                return False
            self._duty_wait_ms()
            self._duty.spend()
            start_ms = yield from network.transmit(self.channel, self._heard)
            if network.settle(self.station, packet, self.channel, start_ms):
                return True
        return False

    def _duty_wait_ms(self) -> int:
        """Brings the duty limit up to now."""
        before_ms, self._clock_ms = self._clock_ms, int(self.network.now_ms)
        return self._duty.wait_ms(self._clock_ms - before_ms)

    def moment(self, last_ms: float, tries: int) -> Waits[bool]:
        """Waits until it starts to send, and sets `channel`. False if that would be too late."""
        return (yield from self.wait(self.backoff_ms(ALOHA_EXPONENT) if tries else 0, last_ms))

    def wait(self, ms: float, last_ms: float) -> Waits[bool]:
        """False, at `last_ms`, if that comes first."""
        until_ms = self.network.now_ms + ms
        if ms:
            yield min(until_ms, last_ms)
        return until_ms <= last_ms

    def backoff_ms(self, exponent: int) -> float:
        return self.random.getrandbits(exponent) * self.link.packet_ms / UNITS_PER_PACKET


class Csma(Aloha):
    def moment(self, last_ms: float, tries: int) -> Waits[bool]:
        check_ms = 0.0
        while True:
            for exponent in EXPONENTS:
                if not (yield from self.wait(check_ms + self.backoff_ms(exponent), last_ms)):
                    return False
                if self.network.check(self.channel):
                    return True
                check_ms = CHECK_MS


class SelectingCsma(Csma):
    """Station 0 moves them all, without fail, to a channel whose average duty stays lower."""

    def __init__(self, network: Network, station: int, tuning: Tuning) -> None:
        super().__init__(network, station, tuning)
        self._round_ms = max(SELECTION_PACKETS * self.link.packet_ms, self.air.slot_ms)
        self._averages = self.air.duties(0, self._round_ms)
        self._rounds = self._better_rounds = 0
        self._best = tuning.channel

    def send(self, packet: int, last_ms: float) -> Waits[bool]:
        selects = self.station == 0 and self.air.channels > 1
        while selects and (self._rounds + 1) * self._round_ms <= self.network.now_ms:
            self._weigh()
        if self._better_rounds >= SELECTION_ROUNDS and (yield from super().send(CONTROL, last_ms)):
            self.tuning.channel, self._better_rounds = self._best, 0
        return (yield from super().send(packet, last_ms))

    def _weigh(self) -> None:
        duties = self.air.duties(self._rounds * self._round_ms, (self._rounds + 1) * self._round_ms)
        self._rounds += 1
        self._averages = averages = [
            old + SELECTION_WEIGHT * (new - old)
            for old, new in zip(self._averages, duties, strict=True)
        ]
        self._best = averages.index(min(averages))
        better = averages[self._best] < averages[self.tuning.channel] - SELECTION_MARGIN
        self._better_rounds = self._better_rounds + 1 if better else 0


class AfterBurst(Csma):
    """Listens for a burst to end, for up to half the time left. If none does, it is CSMA-CA."""

    _free_ms = -math.inf

    def send(self, packet: int, last_ms: float) -> Waits[bool]:
        answered = yield from super().send(packet, last_ms)
        self._free_ms = self.network.now_ms if answered else -math.inf
        return answered

    def moment(self, last_ms: float, tries: int) -> Waits[bool]:
        network = self.network
        if network.now_ms > last_ms:
            return False
        # A backlog shares one gap.
        if network.now_ms == self._free_ms or (yield from self._hear_a_burst_end(last_ms)):
            parting_ms = self.backoff_ms(AFTER_BURST_EXPONENT) if self.link.stations > 1 else 0
            if (yield from self.wait(parting_ms, last_ms)) and network.check(self.channel):
                return True
        return (yield from super().moment(last_ms, tries))

    def _hear_a_burst_end(self, last_ms: float) -> Waits[bool]:
        network, from_ms = self.network, self.network.now_ms
        until_ms, end_ms = (from_ms + last_ms) / 2, math.inf
        while network.now_ms < min(end_ms, until_ms):
            end_ms = self.air.next_end_ms(self.channel, from_ms) + CHECK_MS
            yield min(end_ms, until_ms, self.air.next_reaction_ms + CHECK_MS)
        network.log.listening.append((from_ms, network.now_ms - from_ms))
        return end_ms <= until_ms


class Hopping(Aloha):
    """Checks the channels in a random order, and backs off only if all are busy."""

    def moment(self, last_ms: float, tries: int) -> Waits[bool]:
        wait_ms = 0.0
        while True:
            for channel in self.random.sample(range(self.air.channels), self.air.channels):
                self.channel = channel
                if not (yield from self.wait(wait_ms, last_ms)):
                    return False
                if self.network.check(self.channel):
                    return True
                wait_ms = CHECK_MS + self.link.turnaround_ms
            wait_ms += self.backoff_ms(EXPONENTS[0])


class Clairvoyant(Aloha):
    """Knows the future of every channel, and takes the first gap that is long enough."""

    def moment(self, last_ms: float, tries: int) -> Waits[bool]:
        while True:  # Another station may take the gap first.
            gaps = ((self._gap_ms(one, last_ms), one) for one in range(self.air.channels))
            gap_ms, self.channel = min(gaps)
            if gap_ms > last_ms or gap_ms == self.network.now_ms:
                return gap_ms <= last_ms
            yield gap_ms

    def _gap_ms(self, channel: int, last_ms: float) -> float:
        air, time_ms = self.air, self.network.now_ms
        needed_ms = self.link.turnaround_ms + self.link.packet_ms
        while time_ms <= last_ms:
            if air.is_clear(channel, time_ms, needed_ms):
                return time_ms
            time_ms = air.next_end_ms(channel, time_ms, True) + min(CHECK_MS, air.slot_ms) / 2
        return math.inf
