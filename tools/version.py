"""The version of this tree, which the changelog's first heading gives.

`## 1.2.0` is that release. `## 1.2.0 (unreleased)` is a build on the way to it. Such a build is
numbered by the time of its last commit, so that pip and apt take a later one for an upgrade.
"""

import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def version(root: Path = ROOT) -> str:
    changelog = (root / "CHANGELOG.md").read_text(encoding="utf-8")
    heading = re.findall(r"^## .*", changelog, re.MULTILINE)[0]
    found = re.fullmatch(r"## (\d+\.\d+\.\d+)( \(unreleased\))?", heading)
    if not found:
        raise SystemExit(f"CHANGELOG.md has `{heading}`. Write it like `## 1.2.0 (unreleased)`.")
    return f"{found[1]}.dev{_last_commit_time(root)}" if found[2] else found[1]


def _last_commit_time(root: Path) -> str:
    """An sdist carries its own version, so only a bare copy of the files gets 0."""
    if not (root / ".git").exists():
        return "0"
    seconds = subprocess.check_output(["git", "log", "-1", "--format=%ct"], cwd=root)
    return f"{datetime.fromtimestamp(int(seconds), UTC):%Y%m%d%H%M%S}"
