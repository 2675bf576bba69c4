"""The channels that the agent listens to, and the `[channels]` table that describes them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise
from typing import Annotated

import msgspec

from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import MAX_CHANNELS

Hertz = Annotated[float, msgspec.Meta(ge=-1e11, le=1e11)]
Width = Annotated[float, msgspec.Meta(ge=100, le=1e10)]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=40)]

LORA_WIDTHS_HZ = (62_500, 125_000, 250_000, 500_000)


class ChirpSearch(Enum):
    """Where the detector listens for LoRa's chirps."""

    NOWHERE = auto()
    ON_CHANNELS = auto()
    ANYWHERE = auto()
    """At any frequency and width, for channels that are only a capture's equal parts."""


@dataclass(frozen=True)
class Channels:
    centers_hz: tuple[int, ...]
    width_hz: float
    names: tuple[str, ...] = ()
    """One for each channel, or none."""
    chirps: ChirpSearch = ChirpSearch.NOWHERE

    def __len__(self) -> int:
        return len(self.centers_hz)

    def only(self, columns: Iterable[int]) -> "Channels":
        """Those that one tuning hears, without their names."""
        return replace(self, centers_hz=tuple(self.centers_hz[n] for n in columns), names=())


class ChannelTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    first_hz: Hertz | None = None
    spacing_hz: Width | None = None
    count: Annotated[int, msgspec.Meta(ge=1, le=MAX_CHANNELS)] | None = None
    hz: Annotated[tuple[Hertz, ...], msgspec.Meta(min_length=1, max_length=MAX_CHANNELS)] = ()
    width_hz: Width | None = None
    around_center: bool = False
    """The frequencies are offsets from `--center`."""
    names: tuple[Name, ...] = ()
    numbered: Name | None = None
    """Names the channels with this and a number from 1, as in "slot 1"."""
    lora: bool = False
    """They are LoRa channels of this width, so listen for chirps under the noise too."""

    def __post_init__(self) -> None:
        grid = (self.first_hz, self.spacing_hz, self.count)
        listed = self.hz and self.width_hz and grid == (None, None, None)
        if not listed and (self.hz or None in grid):
            raise ValueError("give `first_hz`, `spacing_hz` and `count`, or `hz` and `width_hz`")
        for hz in self.hz or (self.first_hz,):
            if hz and 0 < hz < 10_000 and not self.around_center:
                raise ValueError(f"{hz:g} looks like MHz, but frequencies are in Hz")
        for low, high in pairwise(sorted(map(round, self.hz))):
            if low == high:
                raise ValueError(f"{low} Hz is listed twice")
        if self.lora and (self.width_hz or self.spacing_hz) not in LORA_WIDTHS_HZ:
            widths = ", ".join(map(str, LORA_WIDTHS_HZ))
            raise ValueError(f"with `lora`, `width_hz` must be the radios' bandwidth: {widths}")
        count = len(self.hz) or self.count
        if self.names and self.numbered:
            raise ValueError("give `names` or `numbered`, not both")
        if self.names and len(self.names) != count:
            raise ValueError(f"there are {len(self.names)} `names` for {count} channels")
        if not "".join([*self.names, self.numbered or ""]).isprintable():
            raise ValueError("a channel's name holds a line break or a control character")

    def resolve(self, center_hz: int | None = None) -> Channels:
        origin_hz = center_hz if self.around_center else 0
        if origin_hz is None:
            raise InputError(
                "The plan's channels lie around a centre frequency, and none was given.",
                "Add `--center`, such as `--center 806M`.",
            )
        first_hz, spacing_hz = self.first_hz or 0, self.spacing_hz or 0
        centers_hz = self.hz or [first_hz + spacing_hz * n for n in range(self.count or 0)]
        numbers = range(1, len(centers_hz) + 1) if self.numbered else ()
        return Channels(
            tuple(origin_hz + round(hz) for hz in centers_hz),
            self.width_hz or spacing_hz,
            self.names or tuple(f"{self.numbered} {number}" for number in numbers),
            ChirpSearch.ON_CHANNELS if self.lora else ChirpSearch.NOWHERE,
        )
