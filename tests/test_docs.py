"""The manual's links lead somewhere, and its tables name what the code has."""

import re
import shlex
from pathlib import Path

import pytest

from lullwatch_device.values.status import Status
from lullwatch_host.cli.main import COMMANDS, build_app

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


@pytest.mark.parametrize("page", [PAGES[0], *PAGES[2:]], ids=lambda page: page.name)
def test_every_command_line_that_is_shown_is_accepted(page):
    lines = re.findall(
        r"^ {4,}(?:sudo )?lullwatch (.*)", page.read_text().replace("\\\n", ""), re.M
    )
    for line in lines:
        words = shlex.split(line.partition(" > ")[0], comments=True)
        build_app().parse_args(words, exit_on_error=False, print_error=False)


def test_every_option_that_is_named_exists():
    app, manual = build_app(), "".join(map(Path.read_text, [PAGES[0], *PAGES[2:]]))
    options = (one for name in COMMANDS for one in app[name].assemble_argument_collection())
    known = {name for one in options for name in one.names} | {"--help", "--version", "--timeout"}
    assert set(re.findall(r"`(--[a-z-]+)", manual)) - known == set()  # smpmgr has --timeout.
