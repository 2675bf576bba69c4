"""What the tests of a live agent share."""

import signal
from contextlib import contextmanager
from enum import IntEnum

from tests.support.command import Radio, start

FREE = (4, 11)
"""The idle channels in the `pmr446` fixture."""

Field = IntEnum("Field", "SEQ CHANNEL HZ MODE START_MS FRAME_MS RISK IDLE_MS BEST STATUS", start=0)


@contextmanager
def advising(*arguments):
    with Radio() as radio:
        agent = start("agent", *arguments, "--serial", radio.port)
        try:
            yield radio
        finally:
            agent.send_signal(signal.SIGINT)
            errors = agent.communicate(timeout=20)[1]
        assert agent.returncode == 0, errors
