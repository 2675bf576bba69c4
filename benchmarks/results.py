"""Writes a benchmark's figures into its own section of docs/results.md.

The page marks a section with `<!-- begin NAME -->` and `<!-- end NAME -->`. The heading, the
command and the method stand above the marks, and are written by hand.
"""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "results.md"


def table(headings: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    heading, *body = (f"| {' | '.join(map(str, row))} |" for row in (headings, *rows))
    return "\n".join([heading, "|---" * len(headings) + "|", *body])


def machine() -> str:
    """A sentence to publish under figures that depend on the hardware."""
    model = re.search(r"(?:model name|Model)\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = model[1] if model else platform.machine()
    return f"Measured on {os.cpu_count()} cores of {name}, with Python {platform.python_version()}."


def publish(name: str, *paragraphs: str, page: Path = PAGE) -> None:
    """Prints tables and sentences, and puts them in place of the section `name`."""
    figures = "\n\n".join(paragraphs)
    print(figures, end="\n\n", flush=True)
    before, begin, rest = page.read_text().partition(f"<!-- begin {name} -->\n")
    _, end, after = rest.partition(f"<!-- end {name} -->\n")
    if not end:
        raise LookupError(f"{page} has no marks for {name!r}. Add them under a heading.")
    page.write_text(f"{before}{begin}{figures}\n{end}{after}")
