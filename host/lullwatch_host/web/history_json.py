"""A range of the history, as `static/history.js` reads it."""

import math

import msgspec

from lullwatch_device.history.entries import MINUTE_S
from lullwatch_device.history.figures import merge
from lullwatch_device.history.overview import HistoryReader, overview
from lullwatch_device.values.link_proof import link_proof
from lullwatch_device.values.words import fault_times
from lullwatch_host.display.link_figures import link_figures
from lullwatch_host.web.messages import LinkWords

LEAST_SPAN_S = 5 * MINUTE_S


def history_json(history: HistoryReader, since_s: float, until_s: float, note: str) -> bytes:
    """A range with no end is cut down to the part that is recorded."""
    if not (found := overview(history, since_s, until_s)):
        return msgspec.json.encode({"note": note, "channels_hz": [], "columns": []})
    whole = merge(found.columns)
    if until_s == math.inf:
        since_s, until_s = min(whole.start_s, whole.end_s - LEAST_SPAN_S), whole.end_s
    columns = [
        {
            "start_s": column.start_s,
            "end_s": column.end_s,
            "words": column.words,
            "faults": fault_times(column.faults_s),
            "link": _link(column.link),
        }
        for column in found.columns
    ]
    return msgspec.json.encode(
        {
            "note": note,
            "since_s": since_s,
            "until_s": until_s,
            "step_s": found.step_s,
            "channels_hz": found.setup.channels_hz,
            "names": found.setup.names,
            "numbers": found.numbers,
            "columns": columns,
            "gaps": found.gaps,
            "events": [(event.at_s, event.text) for event in found.events],
            "link": LinkWords.of(link_proof(whole.link)),
        }
    )


def _link(counts: dict[str, float]) -> str:
    figures = link_figures(link_proof(counts)) if counts else ()
    return ", ".join(f"{label.lower()} {value}" for label, value, _ in figures)
