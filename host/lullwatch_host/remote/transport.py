"""Carries smpclient's messages over any pyserial port, past advice lines and noise."""

import asyncio

from smpclient.transport import SMPTransport

from lullwatch_device.system.device import Device
from lullwatch_device.wire.sentences import AdviceLine, SentenceReader
from lullwatch_device.wire.smp_packets import MAX_MESSAGE_BYTES, PacketReader, packet_lines


class LineTransport(SMPTransport):
    """smpclient's own serial transport takes no URL, and gives up at the first damaged packet."""

    def __init__(self, device: Device) -> None:
        self.heard_advice = False
        self._device = device
        self._packets = PacketReader()
        self._sentences = SentenceReader()
        self._asked = b""

    async def connect(self, address: str, timeout_s: float) -> None:
        """The port is open already."""

    async def disconnect(self) -> None:
        self._device.close()

    async def send(self, data: bytes) -> None:
        self._asked = data
        self._device.write(b"".join(packet_lines(data)))

    async def receive(self) -> bytes:
        while True:
            data = self._device.read()
            sentences = self._sentences.feed(data)
            self.heard_advice |= any(isinstance(one, AdviceLine) for one in sentences)
            for message in self._packets.feed(data):
                # An answer has the next operation code, and the same group, number and command.
                if message[0] & 7 == (self._asked[0] & 7) + 1 and message[4:8] == self._asked[4:8]:
                    return message
            await asyncio.sleep(0)

    async def send_and_receive(self, data: bytes) -> bytes:
        await self.send(data)
        return await self.receive()

    @property
    def mtu(self) -> int:
        return MAX_MESSAGE_BYTES
