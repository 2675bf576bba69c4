"""The modem's timing parameters: those that the application wants, and those that we impose."""

from lullwatch_device.follower.kiss.frames import Command, encode

UNIT_MS = 10
_DEFAULTS = {Command.TX_DELAY: 50, Command.PERSISTENCE: 63, Command.SLOT_TIME: 10}
"""The specification's. KISS has no way to read a parameter back."""
_NO_BACKOFF = {Command.PERSISTENCE: 255, Command.SLOT_TIME: 0}
"""Send as soon as there is no carrier. Full duplex would be as quick, but senses nothing."""
_KEYING = (Command.TX_DELAY, Command.TX_TAIL)


class Parameters:
    """The bytes that its methods give are for the modem."""

    def __init__(self) -> None:
        self.are_imposed = False
        self._imposed = dict(_NO_BACKOFF)
        self._wanted: dict[Command, int] = {}

    @property
    def keying_ms(self) -> int:
        """What the application has asked the modem to transmit before and after each packet."""
        return UNIT_MS * sum(self._wanted.get(one, 0) for one in _KEYING)

    def skip_tx_delay(self) -> None:
        """MeshCore waits out TXDELAY in silence, after its channel check, which is then stale."""
        self._imposed |= {Command.TX_DELAY: 0}

    def impose(self) -> bytes:
        """With the application's own, which a modem that has restarted has lost."""
        self.are_imposed = True
        return _commands(self._wanted | self._imposed)

    def restore(self) -> bytes:
        were_imposed, self.are_imposed = self.are_imposed, False
        before = _DEFAULTS | self._wanted
        return _commands({one: before[one] for one in self._imposed if were_imposed})

    def filter(self, kiss_frame: bytes) -> bytes:
        """Takes a command from the application. One that would undo ours is kept for `restore`."""
        if kiss_frame[0] == Command.RETURN:
            return self.restore() + encode(kiss_frame)
        if len(kiss_frame) == 2 and kiss_frame[0] in (*_NO_BACKOFF, *_KEYING):
            self._wanted[Command(kiss_frame[0])] = kiss_frame[1]
            if kiss_frame[0] in self._imposed:
                return b""
        return encode(kiss_frame)


def _commands(values: dict[Command, int]) -> bytes:
    return b"".join(encode(bytes(pair)) for pair in values.items())
