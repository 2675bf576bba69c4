"""Sorts what arrives on a port: the radio's orders, and on a management port, SMP requests."""

from collections.abc import Callable

from lullwatch_device.services.ports.port import Port
from lullwatch_device.values.advice import Order
from lullwatch_device.wire.sentences import AdviceLine, SentenceReader
from lullwatch_device.wire.smp_packets import PacketReader


class Inbox:
    def __init__(
        self, obey: Callable[[Order], None], manage: Callable[[Port, bytes], None] | None
    ) -> None:
        self._obey = obey
        self._manage = manage
        self._sentences = SentenceReader()
        self._packets = PacketReader()

    def __call__(self, port: Port, data: bytes) -> None:
        for sentence in self._sentences.feed(data):
            if not isinstance(sentence, AdviceLine):  # A line that echoes returns our own advice.
                self._obey(sentence)
        if self._manage:
            for message in self._packets.feed(data):
                self._manage(port, message)
