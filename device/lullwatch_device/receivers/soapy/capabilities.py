"""What a SoapySDR device can do, and whether it can do what was asked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_models.errors import InputError

Ranges: TypeAlias = Sequence[Sequence[float]]
"""The values that a setting allows, as `(low, high, step)`. A step of 0 allows any between."""


@dataclass(frozen=True)
class Capabilities:
    title: str
    driver: str
    selector: str
    """Finds the same device again."""
    sample_format: str
    full_scale: float
    rates_hz: Ranges
    centers_hz: Ranges
    gain_db: Ranges
    stages_db: Mapping[str, Ranges]
    antennas: list[str]
    has_bias_tee: bool

    def rate_from(self, least_hz: float) -> int:
        """The lowest rate that is at least this, or failing that the highest."""
        return round(lowest_from(self.rates_hz, least_hz) if self.rates_hz else least_hz)

    def check_rate(self, rate_hz: int) -> None:
        if abs(self.rate_from(rate_hz - 1) - rate_hz) > 1:  # Its rates need not be whole hertz.
            raise self._refusal(f"sample at {rate_hz / 1e6:g} MS/s", self._rates)

    def check_center(self, center_hz: int) -> None:
        if not _spans(self.centers_hz, center_hz):
            raise self._refusal(f"tune to {center_hz / 1e6:.7g} MHz", self._centers)

    def check_front_end(self, front_end: FrontEnd) -> None:
        if not _spans(self.gain_db, front_end.gain_db):
            raise self._refusal(f"take `--gain {front_end.gain_db:g}`", self._gains)
        for name, gain_db in front_end.stages_db:
            if name not in self.stages_db or not _spans(self.stages_db[name], gain_db):
                raise self._refusal(f"take {name}={gain_db:g}", self._gains)
        if front_end.antenna and front_end.antenna not in self.antennas:
            raise self._refusal(f"take `--antenna {front_end.antenna}`", self._antennas)
        if front_end.bias_tee and not self.has_bias_tee:
            raise InputError(f"{self.title} has no bias tee.", "Drop `--bias-tee`.")

    def __str__(self) -> str:
        bias_tee = "a bias tee" if self.has_bias_tee else "no bias tee"
        return "; ".join([self._centers, self._rates, self._gains, self._antennas, bias_tee])

    @property
    def _rates(self) -> str:
        return _in_words(self.rates_hz, "MS/s", 1e6)

    @property
    def _centers(self) -> str:
        return _in_words(self.centers_hz, "MHz", 1e6)

    @property
    def _gains(self) -> str:
        stages = (f"{name} {_in_words(ranges, 'dB')}" for name, ranges in self.stages_db.items())
        return f"a gain of {_in_words(self.gain_db, 'dB')} ({', '.join(stages) or 'in one stage'})"

    @property
    def _antennas(self) -> str:
        return f"the antenna {' or '.join(self.antennas)}" if self.antennas else "one antenna"

    def _refusal(self, wish: str, offered: str) -> InputError:
        return InputError(f"{self.title} can't {wish}.", f"It offers {offered}.")


def lowest_from(ranges: Ranges, least: float) -> float:
    """The lowest value that is at least this, or failing that the highest of all."""
    values = []
    for low, high, step in ranges:
        value = max(least, low)
        if step:
            value = low + step * math.ceil((value - low) / step - 1e-9)
        if value <= high:
            values.append(value)
    return min(values, default=max(high for _, high, _ in ranges))


def _spans(ranges: Ranges, value: float) -> bool:
    """Steps apart, since a device rounds to them. One that gives no range may take anything."""
    return not ranges or any(low <= value <= high for low, high, _ in ranges)


def _in_words(ranges: Ranges, unit: str, scale: float = 1.0) -> str:
    words = [
        f"{low / scale:.7g}" if low == high else f"{low / scale:.7g} to {high / scale:.7g}"
        for low, high, _ in sorted(ranges, key=lambda one: one[0])
    ]
    return f"{', '.join(words) or 'any'} {unit}"
