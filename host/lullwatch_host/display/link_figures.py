"""The figures behind a link's proof, in the words that `status`, `history` and the page share."""

from collections.abc import Iterator
from typing import NamedTuple

from lullwatch_device.values.link_proof import LinkProof, Proportion
from lullwatch_device.values.words import timespan


class LinkFigure(NamedTuple):
    label: str
    value: str
    detail: str


def link_figures(proof: LinkProof) -> Iterator[LinkFigure]:
    yield from _share("Delivered in time", proof.delivered_in_time, "packets")
    yield from _share("Sent in time", proof.sent_in_time, "packets")
    if proof.tries_per_packet is not None:
        yield LinkFigure("Tries", f"{proof.tries_per_packet:.2f}", "for each packet")
    if proof.delay_ms is not None:
        yield LinkFigure("Delay", timespan(proof.delay_ms), "for the mean packet")
    yield from _share("Advised tries lost", proof.advised_lost, "tries")
    yield from _share("Control tries lost", proof.control_lost, "by plain CSMA")
    yield from _share("Other tries lost", proof.plain_lost, "tries")
    if proof.transmissions and not (proof.delivered_in_time or proof.sent_in_time):
        yield LinkFigure("Transmissions", f"{proof.transmissions:,}", "announced by the radio")


def link_rows(proof: LinkProof) -> Iterator[tuple[str, str]]:
    """For a terminal."""
    yield "link", proof.sentence
    for label, value, detail in link_figures(proof):
        yield label.lower(), f"{value} ({detail})"


def _share(label: str, one: Proportion | None, unit: str) -> Iterator[LinkFigure]:
    if one:
        interval = f"95% interval {one.low:.1%} to {one.high:.1%}"
        yield LinkFigure(
            label, f"{one.share:.1%}", f"{one.count:,} of {one.of:,} {unit}; {interval}"
        )
