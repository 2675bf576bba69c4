import json
import os
import subprocess
from importlib.metadata import version as installed_version

import pytest
from packaging.version import Version

from tests.support.command import succeed
from tools.version import ROOT, version


def test_the_command_shows_the_installed_version():
    assert succeed("--version").strip() == installed_version("lullwatch") != "0.0.0"


def test_builds_are_ordered_by_their_commits_and_come_before_their_release(tmp_path, program):
    def after_commit(heading, date):
        (tmp_path / "CHANGELOG.md").write_text(f"# Changelog\n\n## {heading}\n\n## 1.1.0\n")
        git = program("git"), "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@localhost"
        for command in (["init"], ["commit", "--allow-empty", "--message=a"]):
            dated = os.environ | {"GIT_COMMITTER_DATE": date}
            subprocess.run([*git, *command], env=dated, check=True, capture_output=True)
        return version(tmp_path)

    first = after_commit("1.2.0 (unreleased)", "2030-01-31T23:00:00-05:00")
    second = after_commit("1.2.0 (unreleased)", "2030-02-01T04:00:01+00:00")
    release = after_commit("1.2.0", "2030-02-02T00:00:00+00:00")
    assert (first, release) == ("1.2.0.dev20300201040000", "1.2.0")
    assert Version("1.1.0") < Version(first) < Version(second) < Version(release)
    with pytest.raises(SystemExit, match="Write it like"):
        after_commit("Unreleased", "2030-02-03T00:00:00+00:00")


def test_the_arduino_library_in_the_tree_names_the_same_release():
    release, radio = Version(version()).base_version, ROOT / "device/radio"
    assert json.loads((radio / "library.json").read_text())["version"] == release
    assert f"\nversion={release}\n" in (radio / "library.properties").read_text()
