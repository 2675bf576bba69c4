"""Keeps one connection to the broker alive from a thread of its own, so that no caller waits.

paho's own thread would queue without limit for a broker that has stopped reading. Here only the
latest message on each topic waits, and paho is handed one only when it has sent the one before.
"""

import logging
import random
import socket
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from lullwatch_device.services.fleet.broker import Broker
from lullwatch_device.services.fleet.certificates import certificate_cure
from lullwatch_device.services.fleet.messages import MAX_MESSAGE_BYTES
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

KEEPALIVE_S = 10
"""A silent peer is given up in twice this at most, by either side."""
POLL_S = 0.05
"""The longest that a message waits for this thread."""
FIRST_RETRY_S = 0.5
LAST_RETRY_S = 8.0
CLOSE_S = 1.0
"""A look-up or a handshake can't be interrupted, and is not worth waiting for."""
HEADER_BYTES = 2048
"""Room for the longest topic."""


@dataclass(frozen=True)
class Message:
    topic: str
    payload: bytes
    retained: bool = False


class Connection:
    """Everything goes at QoS 0 in a clean session: a message that is late is of no use."""

    def __init__(
        self,
        broker: Broker,
        run: str,
        subscriptions: Sequence[str],
        on_message: Callable[[Message], None],
        will: Message | None = None,
        quiet: bool = False,
    ) -> None:
        """`on_message` is called in the connection's thread. `quiet` leaves `trouble` unlogged."""
        self.trouble: RunError | None = None
        self.connections = 0
        """How many times the broker has let us in."""
        self.is_up = False
        self._broker = broker
        self._client_id = f"lullwatch{run}"
        self._subscriptions = subscriptions
        self._on_message = on_message
        self._will = will
        self._faults = None if quiet else FaultLog(log)
        self._announce = not quiet
        self._outbox: dict[str, Message] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_connected, daemon=True)

    def open(self) -> None:
        self._thread.start()

    def publish(self, message: Message) -> None:
        """From any thread. It replaces a message that still waits on the same topic."""
        if self.is_up:
            self._outbox[message.topic] = message

    def close(self) -> None:
        self._closing.set()
        self._thread.join(CLOSE_S)

    def _keep_connected(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._closing.is_set():
            began_s = time.monotonic()
            try:
                self._serve(self._new_client())
            except Exception as error:  # paho lets through whatever a socket or a parser raises.
                self.is_up = False
                self._note(self._explain(error))
            lasted = time.monotonic() - began_s > LAST_RETRY_S
            retry_s = FIRST_RETRY_S if lasted else min(2 * retry_s, LAST_RETRY_S)
            # At random, so that a fleet doesn't come back all at once.
            self._closing.wait(retry_s * random.uniform(0.5, 1))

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

    def _serve(self, client: Client) -> None:
        # paho reads a packet of any size into memory, so the broker must drop the large ones.
        limits: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        limits.MaximumPacketSize = MAX_MESSAGE_BYTES + HEADER_BYTES
        client.connect(self._broker.host, self._broker.port, KEEPALIVE_S, properties=limits)
        if not isinstance(link := client.socket(), socket.socket):
            raise ConnectionResetError
        with link:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            while not self._closing.is_set():
                while self.is_up and self._outbox and not client.want_write():
                    _send(client, self._outbox.pop(min(self._outbox.copy())))
                if client.loop(POLL_S) != MQTTErrorCode.MQTT_ERR_SUCCESS:
                    raise ConnectionResetError
            if self._will and self.is_up:
                _send(client, self._will)
            client.disconnect()

    def _connected(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            raise RunError(
                f"The broker at {self._broker} refused the connection: {reason}.",
                "Check the credentials, and that the broker speaks MQTT 5.",
            )
        client.subscribe([(topic, 0) for topic in self._subscriptions])
        self._outbox.clear()
        self.is_up, self.trouble = True, None
        self.connections += 1
        if self._announce:
            log.info("Connected to the broker at %s.", self._broker)
            self._announce = False

    def _subscribed(
        self, _: Client, __: Any, ___: int, reasons: list[ReasonCode], *rest: Any
    ) -> None:
        if any(reason.is_failure for reason in reasons):
            raise RunError(
                f"The broker at {self._broker} refused a subscription.",
                "Let this user read the fleet's topics.",
            )

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        self._on_message(Message(message.topic, bytes(message.payload), bool(message.retain)))

    def _explain(self, error: Exception) -> RunError:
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

    def _note(self, trouble: RunError) -> None:
        self.trouble = trouble
        if self._faults and not self._closing.is_set():
            self._announce |= self._faults.warn(trouble.problem, trouble.fix, time.monotonic())


def _send(client: Client, message: Message) -> None:
    client.publish(message.topic, message.payload, retain=message.retained)
