"""How the live views draw TR, TS and WAIT. Height tells them apart where colour can't."""

from collections import Counter
from collections.abc import Iterable

from rich.text import Text

from lullwatch_device.values.advice import Mode

_LOOKS = {Mode.TR: ("▇", "green"), Mode.TS: ("▄", "yellow"), Mode.WAIT: ("▁", "red")}
MODE_WORDS: dict[str, str] = {Mode.TR: "send (TR)", Mode.TS: "with care (TS)", Mode.WAIT: "WAIT"}


def mode_strip(modes: Iterable[Mode | None]) -> Text:
    return Text.assemble(*(_LOOKS[mode] if mode else " " for mode in modes), no_wrap=True)


def mode_shares(counts: Counter[Mode]) -> Text:
    total = max(counts.total(), 1)
    return Text.assemble(
        *(
            (f"{mark} {MODE_WORDS[mode]} {counts[mode] / total:4.0%}  ", style)
            for mode, (mark, style) in _LOOKS.items()
        )
    )
