"""Keeps one connection to the broker alive in the I/O loop, so that no caller waits.

paho's own thread would queue without limit for a broker that has stopped reading. Here only the
latest message on each topic waits, and paho is handed one only when it has sent the one before.
"""

import logging
import math
import random
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from lullwatch_device.services.fleet.broker import Broker
from lullwatch_device.services.fleet.certificates import certificate_cure
from lullwatch_device.services.fleet.messages import MAX_MESSAGE_BYTES, new_run_id
from lullwatch_device.services.loop import IoLoop, Timer
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

KEEPALIVE_S = 10
"""A silent peer is given up in twice this at most, by either side."""
UPKEEP_S = 1.0
"""How often paho looks whether a ping is due, or overdue."""
FIRST_RETRY_S = 0.5
LAST_RETRY_S = 8.0
HEADER_BYTES = 2048
"""Room for the longest topic."""


@dataclass(frozen=True)
class MqttMessage:
    topic: str
    payload: bytes
    retained: bool = False


class Connection:
    """Everything goes at QoS 0 in a clean session: a message that is late is of no use."""

    def __init__(
        self,
        loop: IoLoop,
        broker: Broker,
        subscriptions: Sequence[str],
        on_message: Callable[[MqttMessage], None],
        will: MqttMessage | None = None,
        quiet: bool = False,
        optional: Sequence[str] = (),
    ) -> None:
        """`on_message` is called in the loop. `quiet` leaves `trouble` unlogged.

        The broker may refuse the `optional` subscriptions.
        """
        self.trouble: RunError | None = None
        self.connections = 0
        """How many times the broker has let us in."""
        self.is_up = False
        self.up_since_s = math.inf
        self._loop, self._broker = loop, broker
        self._client_id = f"lullwatch{new_run_id()}"
        self._subscriptions, self._optional = subscriptions, optional
        self._on_message = on_message
        self._will = will
        self._faults = None if quiet else FaultLog(log)
        self._announce = not quiet
        self._outbox: dict[str, MqttMessage] = {}
        self._client: Client | None = None
        self._fd = -1
        self._timer = Timer(None)
        self._retry_s, self._began_s = FIRST_RETRY_S, 0.0
        self._is_closed = False

    def open(self) -> None:
        self._began_s = time.monotonic()
        self._loop.aside(self._dial, self._dialled)

    def publish(self, message: MqttMessage) -> None:
        """From any thread. It replaces a message that still waits on the same topic."""
        if self.is_up:
            self._outbox[message.topic] = message
            self._loop.call_soon(partial(self._drive, lambda _: MQTTErrorCode.MQTT_ERR_SUCCESS))

    def close(self) -> None:
        """Says its last will, and leaves."""
        self._loop.run(partial(self._leave, self._will))

    def abandon(self) -> None:
        """Leaves without a word."""
        self._loop.run(partial(self._leave, None))

    def _leave(self, last: MqttMessage | None) -> None:
        self._is_closed = True
        if client := self._client:
            was_up = self.is_up
            self._unwatch()
            with suppress(Exception):
                if last and was_up:
                    _send(client, last)
                client.disconnect()
            _hang_up(client)
        self._timer.cancel()

    def _dial(self) -> Client:
        """Aside, since a look-up or a handshake can't be interrupted."""
        client = self._new_client()
        # paho reads a packet of any size into memory, so the broker must drop the large ones.
        limits: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        limits.MaximumPacketSize = MAX_MESSAGE_BYTES + HEADER_BYTES
        client.connect(self._broker.host, self._broker.port, KEEPALIVE_S, properties=limits)
        if not isinstance(link := client.socket(), socket.socket):
            raise ConnectionResetError
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return client

    def _dialled(self, outcome: Future[Client]) -> None:
        if error := outcome.exception():
            self._fail(error)
        elif self._is_closed:
            with suppress(Exception):
                outcome.result().disconnect()  # Or the broker would publish the will.
            _hang_up(outcome.result())
        elif link := outcome.result().socket():
            self._client, self._fd = outcome.result(), link.fileno()
            self._client.on_socket_close = lambda *_: self._unwatch()
            self._loop.add_reader(self._fd, partial(self._drive, _read))
            self._timer = self._loop.every(UPKEEP_S, partial(self._drive, Client.loop_misc))

    def _drive(self, step: Callable[[Client], MQTTErrorCode]) -> None:
        """Takes one of paho's steps, and then hands it what waits."""
        if not (client := self._client):
            return
        try:
            outcome = step(client)
            while self.is_up and self._outbox and not client.want_write():
                _send(client, self._outbox.pop(min(self._outbox.copy())))
            if outcome != MQTTErrorCode.MQTT_ERR_SUCCESS or not self._client:
                raise ConnectionResetError
        except Exception as error:  # paho lets through whatever a socket or a parser raises.
            self._unwatch()
            _hang_up(client)
            self._fail(error)
            return
        if client.want_write():
            self._loop.add_writer(self._fd, partial(self._drive, Client.loop_write))
        else:
            self._loop.remove_writer(self._fd)

    def _unwatch(self) -> None:
        if self._client:
            self._client.on_socket_close = None
            self._loop.remove_reader(self._fd)
            self._loop.remove_writer(self._fd)
            self._timer.cancel()
        self._client, self.is_up = None, False

    def _fail(self, error: BaseException) -> None:
        if self._is_closed:
            return
        self.trouble = trouble = self._explain(error)
        now_s = time.monotonic()
        if self._faults:
            self._announce |= self._faults.warn(trouble.problem, trouble.fix, now_s)
        lasted = now_s - self._began_s > LAST_RETRY_S
        self._retry_s = FIRST_RETRY_S if lasted else min(2 * self._retry_s, LAST_RETRY_S)
        # At random, so that a fleet doesn't come back all at once.
        self._timer = self._loop.call_later(self._retry_s * random.uniform(0.5, 1), self.open)

    def _new_client(self) -> Client:
        client = Client(
            CallbackAPIVersion.VERSION2, self._client_id, protocol=MQTTProtocolVersion.MQTTv5
        )
        if self._broker.tls:
            client.tls_set_context(self._broker.tls)
        if login := self._broker.login:
            client.username_pw_set(login.username, login.password)
        if will := self._will:
            client.will_set(will.topic, will.payload, retain=will.retained)
        client.on_connect = self._connected
        client.on_subscribe = self._subscribed
        client.on_message = self._received
        return client

    def _connected(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            raise RunError(
                f"The broker at {self._broker} refused the connection: {reason}.",
                "Check the credentials, and that the broker speaks MQTT 5.",
            )
        client.subscribe([(topic, 0) for topic in (*self._subscriptions, *self._optional)])
        self._outbox.clear()
        self.is_up, self.up_since_s, self.trouble = True, time.monotonic(), None
        self.connections += 1
        if self._announce:
            log.info("Connected to the broker at %s.", self._broker)
            self._announce = False

    def _subscribed(
        self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], *rest: Any
    ) -> None:
        if any(reason.is_failure for reason in reasons[: len(self._subscriptions)]):
            raise RunError(
                f"The broker at {self._broker} refused a subscription.",
                "Let this user read the fleet's topics.",
            )

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        self._on_message(MqttMessage(message.topic, bytes(message.payload), bool(message.retain)))

    def _explain(self, error: BaseException) -> RunError:
        subject = f"The broker at {self._broker}"
        match error:
            case RunError():
                return error
            case ssl.SSLCertVerificationError():
                return RunError(
                    f"{subject} can't be trusted: {error.verify_message.rstrip('.')}.",
                    certificate_cure(error.verify_code, self._broker.has_own_ca),
                )
            case ssl.SSLError() | ConnectionResetError():
                return RunError(
                    f"{subject} closed the connection, or stopped answering.",
                    "If this lasts, check the port, `mqtt://` or `mqtts://`, and the broker's log.",
                )
        cause = getattr(error, "strerror", None) or type(error).__name__
        return RunError(
            f"{subject} can't be reached: {cause}.", "Check its address, and that it is running."
        )


def _read(client: Client) -> MQTTErrorCode:
    """TLS may hold more that it has already taken from the socket."""
    while (outcome := client.loop_read()) == MQTTErrorCode.MQTT_ERR_SUCCESS:
        link = client.socket()
        if not (isinstance(link, ssl.SSLSocket) and link.pending()):
            break
    return outcome


def _hang_up(client: Client) -> None:
    if link := client.socket():
        link.close()


def _send(client: Client, message: MqttMessage) -> None:
    client.publish(message.topic, message.payload, retain=message.retained)
