"""What the agent tells the page. Each message is one line of JSON, with bytes in base64.

`static/recording.js` reads the packed fields.
"""

from typing import Any, Final, Self, TypeAlias

import msgspec

from lullwatch_device.history.entries import HistoryBatch
from lullwatch_device.values.booking import BookingSummary
from lullwatch_device.values.link_proof import LinkProof
from lullwatch_host.display.link_figures import LinkFigure, link_figures

NO_BYTE: Final = 255
"""Stands for an unknown value."""
PER_CHANCE: Final = 250
PER_DOUBLING: Final = 25
PER_DB: Final = 2
"""Steps of a byte: for a chance, for the logarithm of an idle time, and for dB under full scale."""

WATCHED, UNWATCHED = b"1", b"0"
"""All that the server tells the agent."""


class UnopenedSource(msgspec.Struct, frozen=True, tag="unopened"):
    """In place of `AboutAgent`, while the source can't be opened."""

    source: str
    problem: str
    fix: str


class AboutAgent(msgspec.Struct, frozen=True, tag="about"):
    """What doesn't change while the agent runs."""

    run: str
    source: str
    receiver: str
    channels_hz: tuple[int, ...]
    names: tuple[str, ...]
    """One for each channel, or none."""
    slot_ms: float
    column_slots: int
    explanations: dict[str, tuple[str, str]]
    """Each status's cause and cure."""


class HeardColumns(msgspec.Struct, frozen=True):
    """Some columns of the waterfall in a row, with a byte for each channel in each."""

    first_column: int
    cells: bytes
    """`BUSY` if any slot is, or else `NO_BYTE` if any is unknown, or else `IDLE`."""
    levels: bytes | None
    """The strongest slot's power, if the source has levels."""


class ForecastColumns(msgspec.Struct, frozen=True):
    """The advice for the frames that begin some columns."""

    columns: list[int]
    modes: list[str]
    channels: list[int | None]
    hit: bytes
    """For each channel, the chance that the frame is hit."""
    idle: bytes
    """For each channel, the median idle time from the frame's start, in slots."""


class WaterfallUpdate(msgspec.Struct, frozen=True, tag="live"):
    """What has happened since the last one."""

    lead_slots: int
    heard: HeardColumns
    foreseen: ForecastColumns
    transmissions: list[Any]
    """The latest of the link's log. They are repeated, since their results come later."""


class LinkWords(msgspec.Struct, frozen=True):
    finding: str
    sentence: str
    figures: list[LinkFigure]

    @classmethod
    def of(cls, proof: LinkProof) -> Self:
        return cls(proof.finding, proof.sentence, list(link_figures(proof)))


class PageSummary(msgspec.Struct, frozen=True, tag="summary"):
    """Its lists have an item for each channel."""

    status: Any
    """What `status --json` prints."""
    link: LinkWords
    duties: list[float]
    safe: list[float]
    noise_dbfs: list[float]
    senders: list[list[tuple[float, float, int]]]
    """Each periodic sender's period and burst length in ms, and how many channels it uses."""
    lora: list[list[tuple[int, float, float]]] | None
    """Each spreading factor, its share of the time and its SNR. None if chirps are not sought."""
    bookings: BookingSummary


class UnsavedHistory(msgspec.Struct, frozen=True, tag="unsaved"):
    """For the server alone: where the history is, and what is not there yet."""

    path: str | None = None
    batch: HistoryBatch = HistoryBatch()
    note: str = ""
    """What a reader of this history should know."""


PageMessage: TypeAlias = (
    UnopenedSource | AboutAgent | WaterfallUpdate | PageSummary | UnsavedHistory
)
