"""The manual's links lead somewhere, and its tables name what the code has."""

import re
from pathlib import Path

import pytest

from lullwatch_device.values.status import Status
from lullwatch_host.cli.main import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_has_its_target(page):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []


def test_every_status_and_command_is_in_the_manual():
    trouble, manual = (
        (ROOT / "docs/troubleshooting.md").read_text(),
        "".join(map(Path.read_text, PAGES)),
    )
    assert [status.name for status in Status if f"`{status.name}`" not in trouble] == []
    assert [name for name in COMMANDS if not re.search(f"(lullwatch |`){name}\\b", manual)] == []
