import subprocess
from contextlib import closing
from itertools import count

import numpy as np
import pytest

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.services.fleet.broker import find_broker
from lullwatch_device.services.fleet.publisher import Publisher, Role
from lullwatch_device.values.advice import KeepOff, Mode
from lullwatch_device.values.stream import Block
from lullwatch_models.horizon import Horizon
from tests.support.bands import Scripted, band
from tests.support.mosquitto import Mosquitto, eventually

pytestmark = pytest.mark.realtime


def test_a_live_agent_heeds_an_order_but_not_a_rehearsal(program, tmp_path):
    horizon, firsts = Horizon(10, 20), count(0, 10)
    forecaster = Scripted(horizon, lambda starts: np.array([0.001, 0.1, 0.3]))
    advisor = Advisor(band(3), horizon, forecaster, Rules(hold_ms=0))

    def advice_after(*orders):
        command = [program("mosquitto_pub"), *broker.address, "-t", "lullwatch/keep-off", "-l"]
        subprocess.run(command, input="\n".join(orders), text=True, check=True)
        block = Block(next(firsts), np.zeros((10, 3), dtype=np.int8))
        publisher.hear(block)
        return advisor.advise(block)[-1]

    rehearsed = '{"channels_hz": [433125000], "duration_ms": 60000, "rehearsal": true}'
    meant = '{"channels_hz": [433100000, 868000000], "duration_ms": 60000}'
    with Mosquitto(program("mosquitto"), tmp_path) as broker:
        role = Role("mast", live=True, obeys_keep_off=True)
        publisher = Publisher(find_broker(broker.url), role, advisor, health=pytest.fail)
        publisher.connection.open()
        with closing(publisher.connection):
            eventually(lambda: advice_after(rehearsed, meant).channel != 0, "the order")
            advisor.obey(KeepOff(0, 0), 0)  # The radio lifts only its own.
            last = advice_after(rehearsed, meant.replace("60000", "0"))
    assert (last.channel, last.mode) == (1, Mode.TS)
