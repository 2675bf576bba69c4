"""`fuse --json`: an agent's lines, and a line for the fleet whenever it changes."""

from collections.abc import Sequence

import msgspec

from lullwatch_device.values.advice import Outgoing
from lullwatch_host.display.advice_streams import JsonLines, emit_json
from lullwatch_host.display.streams import Print
from lullwatch_host.fuse.server import Fleet
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band

MODEL = "fused"


class FleetJson:
    def __init__(self, per_channel: bool, write: Print) -> None:
        self._write = write
        self._per_channel = per_channel
        self._shown: object = None
        self.begin(Band((), 1.0), Horizon(1, 0))

    def begin(self, band: Band, horizon: Horizon) -> None:
        self._lines = JsonLines(band, horizon, MODEL, self._per_channel, self._write)

    def send(self, batch: Sequence[Outgoing]) -> None:
        self._lines.send(batch)

    def watch(self, fleet: Fleet) -> None:
        states = [(one.name, one.run, one.state, one.shares_name) for one in fleet.sensors]
        if (news := (fleet.connected, fleet.plan, states, fleet.refused)) != self._shown:
            self._shown = news
            emit_json({"type": "fleet"} | msgspec.structs.asdict(fleet), self._write)
