"""One end of a link: the follower, between an agent's port and a radio's callbacks."""

import logging
import math
import os
import secrets
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from typing import Self

from lullwatch_device.follower import booking, steps
from lullwatch_device.follower.agent_port import AgentPort
from lullwatch_device.follower.binding import Follower
from lullwatch_device.follower.duty_ledger import DutyLedger
from lullwatch_device.follower.radio import Radio
from lullwatch_device.follower.steps import Outcome, Role
from lullwatch_device.system import state_dir
from lullwatch_device.system.store import Store
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD
from lullwatch_models.errors import InputError, RunError

log = logging.getLogger(__name__)

DEADLINE_PACKETS = 20
_NEEDS = {Role.STAY: (), Role.MOVE: ("tune", "announce"), Role.PEER: ("tune",), Role.HOP: ("tune",)}


def _now_ms() -> int:
    return int(1000 * time.monotonic())


class Link:
    """Sends each packet at the moment when it is least likely to collide.

    While the agent is blind or gone it is plain CSMA, and the agent's port is reopened when it
    returns. `send` and `wait` take turns if several threads call them. `heard`, `keep_off` and
    `close` may be called from any thread, and from the callbacks.
    """

    def __init__(
        self,
        radio: Radio,
        *,
        packet_ms: float,
        channel: int = 0,
        port: str | os.PathLike[str] | None = None,
        baud: int = DEFAULT_BAUD,
        role: Role = Role.STAY,
        retries: int = 0,
        turnaround_ms: float = 0,
        duty_limit: float | None = None,
        keep_alive_s: int = 0,
    ) -> None:
        """Raises `LullwatchError` if a setting is wrong, or if there is no agent to begin with.

        packet_ms: A typical exchange, reply included.
        channel: The link's index in the agent's plan. A link that moves starts there.
        port: An agent's state directory, a serial device or a pyserial URL. By default, this
            machine's agent. A `Role.PEER` has none.
        retries: How often a packet is sent again if the peer doesn't answer.
        turnaround_ms: From the channel check until the packet is on the air.
        duty_limit: The most of any hour to spend in exchanges, such as 0.01. What has been
            spent is kept for this port and channel, under your own default state directory.
        keep_alive_s: For a link that moves, the same at both ends. 0 works it out.
        """
        _check(radio, role, duty_limit)
        settings = steps.Settings(
            packet_ms=math.ceil(packet_ms),
            seed=secrets.randbits(16),
            role=role,
            channel=channel,
            turnaround_ms=int(turnaround_ms),
            duty_permille=math.floor(1000 * (duty_limit or 0) + 1e-6),
            retries=retries,
            modem_checks=radio.is_clear is None,
            keep_alive_s=keep_alive_s,
        )
        self._radio, self._settings = radio, settings
        self._follower = Follower(settings, _now_ms())
        self._changed = threading.Condition()
        self._driving = threading.Lock()
        self._packets: deque[bytes | None] = deque()
        """As in the follower. None for one that was given up in the middle of its turn."""
        self._step: steps.Step | None = None
        """Kept until it is done, so that a callback that raises leaves the link usable."""
        self._outcome = Outcome.LOST
        self._channel = channel
        self._port: AgentPort | None = None
        self._ledger: DutyLedger | None = None
        self._opened = ExitStack()
        self._is_closed = False
        self.wait(0)  # Tunes, before there is a port to leave open if that fails.
        if role != Role.PEER:
            self._port = AgentPort(port, baud, self._feed, self._own_channel)
            self._opened.enter_context(closing(self._port))
        if settings.duty_permille:
            self._open_ledger()

    @property
    def channel(self) -> int:
        """The one that the radio is tuned to."""
        return self._channel

    @property
    def has_advice(self) -> bool:
        """Whether the agent is there, hears the band, and advises this link's channel."""
        return bool(self._port and self._port.has_advice)

    def send(
        self,
        packet: bytes,
        *,
        deadline_ms: float | None = None,
        length_ms: float | None = None,
        timeout_s: float = math.inf,
    ) -> Outcome:
        """Sends a packet, and returns when its last try is over.

        deadline_ms: By when the exchange should be over. By default, 20 typical exchanges.
        length_ms: This exchange's length, if it is not the typical one.
        timeout_s: A busy channel, a keep-off or the duty limit can hold a packet past its
            deadline. After this long it is given up, and `TimeoutError` is raised.
        """
        typical_ms, end_s = self._settings.packet_ms, time.monotonic() + timeout_s
        length = typical_ms if length_ms is None else math.ceil(length_ms)
        deadline = DEADLINE_PACKETS * typical_ms if deadline_ms is None else deadline_ms
        with self._driving:
            try:
                if self._drive(end_s, lambda: not self._packets):
                    self._secure(length)
                    with self._changed:
                        self._follower.offer(length, int(min(deadline, 2**31)), _now_ms())
                        self._packets.append(bytes(packet))
                    if self._drive(end_s, lambda: not self._packets):
                        return self._outcome
            finally:
                self._give_up()
        raise TimeoutError(f"The packet could not be sent within {timeout_s:g} s.")

    def wait(self, seconds: float) -> None:
        """In place of `time.sleep`. A link moves, and keeps alive, only in here and in `send`."""
        end_s = time.monotonic() + seconds
        with self._driving:
            self._drive(end_s, lambda: False)

    def heard(self) -> None:
        """On a link that moves: a packet came from the other end."""
        with self._changed:
            self._follower.heard(_now_ms())

    def announced(self, channel: int) -> bool:
        """At a `Role.PEER`: whether to answer an announcement with yes.

        Call this, and send the answer, between two calls of `send` or `wait`. The next one tunes.
        """
        with self._changed:
            return self._follower.announced(channel, _now_ms())

    def keep_off(self, channel: int, seconds: float) -> bool:
        """Sends nothing on a channel for so long. 0 lifts it. False if four others are kept off."""
        with self._changed:
            self._changed.notify()
            return self._follower.keep_off(channel, math.ceil(seconds), _now_ms())

    def book(
        self,
        *,
        in_s: float,
        within_s: float,
        length_ms: float | None = None,
        clock_ppm: float = booking.CLOCK_PPM,
        channels: Collection[int] | None = None,
        id: int | None = None,
    ) -> booking.Booking:
        """Books a time and a channel for one exchange. `send` keeps clear of it.

        in_s, within_s: When the window opens, up to an hour ahead, and for how long.
        length_ms: The exchange's length, if it is not the typical one.
        clock_ppm: How far the sender's clock may be from the agent's.
        channels: Those allowed, by their index in the agent's plan. By default, the link's.
        id: A booking to replace, or a number for this one.
        """
        length_ms = self._settings.packet_ms if length_ms is None else length_ms
        allowed = [self._channel] if channels is None else channels
        request = booking.booking_request(in_s, within_s, length_ms, clock_ppm, allowed, id)
        return booking.book(self._asker(), request)

    def cancel(self, id: int) -> bool:
        """Frees a booked time. False if there is no such booking, or it has passed."""
        return booking.cancel(self._asker(), id)

    def _asker(self) -> booking.Ask:
        if self._port is None or self._is_closed:
            raise InputError(
                "The link has no agent to book with.",
                "Book at the end that has one, while it is open.",
            )
        return self._port.ask

    def close(self) -> None:
        """Lets the agent choose its channel again. A `send` or `wait` in progress raises."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _drive(self, end_s: float, is_over: Callable[[], bool]) -> bool:
        """Does as the follower says. False if it is idle at `end_s`, before `is_over`."""
        while not is_over():
            with self._changed:
                if self._is_closed:
                    raise InputError("The link is closed.", "Open another.")
                step = self._step or self._follower.next(_now_ms())
                if isinstance(step, steps.Idle):
                    if (left_s := end_s - time.monotonic()) <= 0:
                        return False
                    self._changed.wait(min((_now_ms() + step.ms) / 1000 - time.monotonic(), left_s))
                    continue
                self._step = step
            self._do(step)
            self._step = None
        return True

    def _do(self, step: steps.Step) -> None:
        radio = self._radio
        match step:
            case steps.Tell(line) if self._port:
                self._port.write(line)
            case steps.Tune(channel):
                if radio.tune:
                    radio.tune(channel)
                self._channel = channel
            case steps.Check() if radio.is_clear:
                clear = bool(radio.is_clear())
                with self._changed:
                    self._follower.checked(clear, _now_ms())
            case steps.Send(length_ms):
                packet = self._packets[0]
                self._spend(length_ms if packet is not None else 0)
                self._sent(_outcome(None if packet is None else radio.send(packet)))
                self._secure(length_ms)
            case steps.Announce(channel, length_ms) if radio.announce:
                self._spend(length_ms)
                outcome, self._step = Outcome.LOST, None  # Never again on the same channel check.
                try:
                    outcome = radio.announce(channel)
                finally:
                    self._sent(outcome)
                self._secure(length_ms)
            case steps.Done(outcome):
                self._packets.popleft()
                self._outcome = outcome

    def _open_ledger(self) -> None:
        port = self._port.name if self._port else "peer"
        port = port if "://" in port else os.path.abspath(port)  # noqa: PTH100 (A link is its name.)
        name = f"link-{zlib.crc32(os.fsencode(port)):08x}-{self._settings.channel}"
        folder = state_dir.default_state_dir() / name
        try:
            self._opened.enter_context(state_dir.claimed(folder))
        except RunError:
            log.warning(
                "%s is in use or can't be written, so packets are spread over the hour.", folder
            )
            return
        with self._changed:
            permille = self._settings.duty_permille
            self._ledger = DutyLedger(Store(folder), "duty.json", permille, self._follower)
        self._opened.enter_context(closing(self._ledger))
        self._secure(0)

    def _secure(self, length_ms: int) -> None:
        """This may wait for the disk, so it comes before the next channel check and not after."""
        if self._ledger:
            self._ledger.secure(max(length_ms, self._settings.packet_ms))

    def _spend(self, length_ms: int) -> None:
        if self._ledger:
            self._ledger.spend(length_ms)

    def _sent(self, outcome: Outcome) -> None:
        with self._changed:
            self._follower.sent(outcome, _now_ms())

    def _give_up(self) -> None:
        with self._changed:
            if self._packets and not isinstance(self._step, steps.Done) and self._follower.drop():
                self._packets.clear()
            elif self._packets:
                self._packets[0] = None

    def _feed(self, data: bytes) -> None:
        now_ms = _now_ms()
        with self._changed:
            self._follower.feed(data, now_ms)

    def _own_channel(self) -> int | None:
        return None if self._settings.role == Role.HOP else self._channel


def _check(radio: Radio, role: Role, duty_limit: float | None) -> None:
    for name in _NEEDS[role]:
        if getattr(radio, name) is None:
            raise InputError(
                f"`Role.{role.name}` needs the callback `{name}`.", "Give the radio one."
            )
    if duty_limit is not None and not 0.001 <= duty_limit < 1:
        problem = f"The duty limit is {duty_limit:g}."
        raise InputError(problem, "Give a share from 0.001 to under 1, such as 0.01 for 1%.")


def _outcome(answered: bool | None) -> Outcome:
    if answered is None:
        return Outcome.UNCONFIRMED
    return Outcome.DELIVERED if answered else Outcome.LOST
