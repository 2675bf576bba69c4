"""The report in a terminal."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from lullwatch_host.display.terminal import printable, table
from lullwatch_host.survey.report import Report
from lullwatch_host.survey.view import sentences, tables


def survey_text(report: Report) -> Iterator[RenderableType]:
    yield f"{printable(report.source).removesuffix(':')}: {sentences.extent(report)}.\n"
    shown = [
        tables.hoppers(report),
        tables.traffic(report),
        tables.chirps(report),
        tables.ranking(report),
    ]
    if tables.periods_need_a_table(report):
        shown.insert(0, tables.periods(report))
    for one in shown:
        if one.rows:
            yield from (table(one.headings[0], one.headings[1:], one.rows), "")
    yield from (sentences.legend(report), "", Text(sentences.verdict(report), "bold"))
    yield from (*sentences.outlook(report), *sentences.caveats(report))
