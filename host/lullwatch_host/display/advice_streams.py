"""Advice on standard output, as JSON lines or as the lines that a radio would get."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec

from lullwatch_device.values.advice import Moment, Outgoing
from lullwatch_device.wire.advice_lines import AdviceLines
from lullwatch_host.display.streams import Print, print_now
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band


def emit(line: bytes) -> None:
    print_now(lambda: line)


def emit_json(value: dict[str, Any], write: Print = print_now) -> None:
    write(lambda: msgspec.json.encode(value) + b"\n")


class JsonLines:
    def __init__(
        self, band: Band, horizon: Horizon, model_id: str, per_channel: bool, write: Print
    ) -> None:
        self._write = write
        self._channels_hz = band.channels_hz
        self._per_channel = per_channel
        emit_json(
            {
                "type": "start",
                "channels_hz": band.channels_hz,
                "slot_ms": band.slot_ms,
                "frame_slots": horizon.frame_slots,
                "lead_slots": horizon.lead_slots,
                "model": model_id,
            },
            write,
        )

    def send(self, batch: Sequence[Outgoing]) -> None:
        for outgoing in batch:
            advice = outgoing.advice
            line: dict[str, Any] = {
                "type": "advice",
                "seq": outgoing.seq,
                "slot": advice.slot,
                "channel": advice.channel,
                "hz": None if advice.channel is None else self._channels_hz[advice.channel],
                "best": advice.best,
                "mode": advice.mode,
                "risk": _rounded(advice.risk, 5),
                "idle_ms": _rounded(advice.idle_ms, 1),
                "status": advice.status.name,
                "fallback": advice.fallback,
                "go": advice.moment and _moment(advice.moment),
            }
            if self._per_channel:
                unknown = [None] * len(self._channels_hz)
                risks = unknown if advice.forecast is None else advice.forecast[0].tolist()
                line["risks"] = [_rounded(risk, 5) for risk in risks]
            emit_json(line, self._write)


class PlainLines:
    def __init__(self, lines: AdviceLines, write: Print) -> None:
        self._write = write
        self._lines = lines

    def send(self, batch: Sequence[Outgoing]) -> None:
        for outgoing in batch:
            self._write(partial(self._line, outgoing))

    def _line(self, outgoing: Outgoing) -> bytes | None:
        return self._lines.line(outgoing, time.monotonic())


def _moment(moment: Moment) -> dict[str, Any]:
    fields = msgspec.structs.asdict(moment)
    return fields | {
        name: _rounded(fields[name], 5) for name in ("risk", "starts_idle", "other_risk")
    }


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None or math.isnan(value) else round(value, digits)
