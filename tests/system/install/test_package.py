"""The Debian packages, under the real dpkg in a throw-away root."""

import gzip
import json
import os
import platform
import shutil
import sys
from functools import cache

import pytest

from lullwatch_host.cli.main import COMMANDS
from tests.support.command import advice_in, succeed
from tests.support.debian import call, dpkg, unpack_dependencies
from tools.version import ROOT, version

pytestmark = pytest.mark.install
native, arm64 = pytest.mark.xdist_group("native"), pytest.mark.xdist_group("arm64")

RELEASED = ROOT / "tests/released/files"
UNIT = "usr/lib/systemd/system/lullwatch.service"
ENABLED = "etc/systemd/system/multi-user.target.wants/lullwatch.service"
UNCOMPRESSED = os.environ | {"DPKG_DEB_COMPRESSOR_TYPE": "none"}


@pytest.fixture(scope="module")
def package_for(wheel_for):
    @cache
    def build(machine):
        wheel = wheel_for(machine)
        call(sys.executable, "-m", "tools.deb", wheel, cwd=ROOT, env=UNCOMPRESSED)
        return next(wheel.parent.glob(f"lullwatch_{version().replace('.dev', '~dev')}_*.deb"))

    return build


@pytest.fixture
def package(package_for, program):
    program("dpkg"), program("systemd-sysusers")
    return package_for(platform.machine())


@pytest.fixture
def later_package(package, tmp_path):
    """The same, but for its version and one more module."""
    tree = tmp_path / "later"
    call("dpkg-deb", "--raw-extract", package, tree)
    control = tree / "DEBIAN/control"
    control.write_text(control.read_text().replace("Version: ", "Version: 1"))
    for site in tree.glob("usr/lib/lullwatch/lib/*/site-packages"):
        (site / "lullwatch_later").mkdir()
        (site / "lullwatch_later/__init__.py").touch()
    call("dpkg-deb", "--root-owner-group", "--build", tree, f"{tree}.deb", env=UNCOMPRESSED)
    return f"{tree}.deb"


def give_data(root):
    """What a released service left, with the modes that an administrator chose."""
    shutil.copytree(RELEASED / "state", root / "var/lib/lullwatch")
    (root / "etc/lullwatch").mkdir(parents=True, exist_ok=True)
    shutil.copy(RELEASED / "agent.toml", root / "etc/lullwatch")
    (root / "etc/lullwatch/agent.toml").chmod(0o640)
    (root / ENABLED).parent.mkdir(parents=True, exist_ok=True)


def data_in(root):
    paths = (one for folder in ("etc", "var/lib") for one in root.glob(f"{folder}/lullwatch/*"))
    return {path: (path.read_bytes(), path.stat().st_mode) for path in paths if path.is_file()}


@native
def test_data_outlives_an_upgrade_a_downgrade_and_removal_but_not_a_purge(
    package, later_package, tmp_path
):
    root = tmp_path / "root"
    lullwatch = root / "usr/bin/lullwatch"
    assert "install-service" in dpkg(root, "--install", package)
    assert "lullwatch:" in (root / "etc/passwd").read_text()
    assert call(lullwatch, "--version").strip() == version()
    call(lullwatch, "install-service", "--plan", "pmr446", "--root", root)
    assert not (root / "etc/systemd/system/lullwatch.service").exists()

    give_data(root)
    (root / ENABLED).symlink_to(f"/{UNIT}")
    data = data_in(root)
    dpkg(root, "--install", later_package)
    call(root / "usr/lib/lullwatch/bin/python", "-c", "import lullwatch_later", env={})
    assert data_in(root) == data

    dpkg(root, "--install", package)
    assert (data_in(root), list(root.rglob("lullwatch_later"))) == (data, [])
    assert dpkg(root, "--verify", "lullwatch") == ""
    assert "CSMA" in call(lullwatch, "demo", cwd=tmp_path)

    dpkg(root, "--remove", "lullwatch")
    assert (data_in(root), (root / ENABLED).is_symlink()) == (data, True)
    assert not (root / "usr/lib/lullwatch").exists()
    dpkg(root, "--purge", "lullwatch")
    assert list(root.rglob("*lullwatch*")) == []


@native
def test_an_install_from_source_is_taken_over_with_its_settings_and_state(package, tmp_path):
    succeed("install-service", "--plan", "pmr446", "--root", tmp_path)
    give_data(tmp_path)
    (tmp_path / ENABLED).symlink_to("/etc/systemd/system/lullwatch.service")
    (tmp_path / "usr/local/bin").mkdir(parents=True)
    (tmp_path / "usr/local/bin/lullwatch").symlink_to("/opt/lullwatch/bin/lullwatch")
    old_unit = tmp_path / "etc/systemd/system/lullwatch.service"
    data, old_text = data_in(tmp_path), old_unit.read_text()

    dpkg(tmp_path, "--install", package)
    assert (data_in(tmp_path), str((tmp_path / ENABLED).readlink())) == (data, f"/{UNIT}")
    hiding = [*tmp_path.glob("usr/local/bin/*"), *tmp_path.glob("etc/*/**/*lullwatch.*")]
    assert hiding == [tmp_path / ENABLED]
    assert (tmp_path / "var/backups/lullwatch/lullwatch.service").read_text() == old_text

    state = tmp_path / "var/lib/lullwatch"
    source = f"sim:{RELEASED / 'scenario.toml'}"
    agent = "agent", source, "--duration=1", "--state-dir", state, "--json"
    start = json.loads(call(tmp_path / "usr/bin/lullwatch", *agent).splitlines()[0])
    assert start["model"] == json.loads(data[state / "state.json"][0])["active"]

    shutil.copy(tmp_path / UNIT, old_unit)  # As `systemctl edit --full` does.
    dpkg(tmp_path, "--install", package)
    assert old_unit.exists()


@native
def test_the_package_has_a_manual_page_completion_and_each_licence(package, tmp_path):
    call("dpkg", "-x", package, tmp_path)
    share = tmp_path / "usr/share"
    page = gzip.decompress((share / "man/man1/lullwatch.1.gz").read_bytes()).decode()
    assert all(f".SS lullwatch \\&{name}" in page.replace("\\-", "-") for name in COMMANDS)

    completion = share / "bash-completion/completions/lullwatch"
    typed = "COMP_WORDS=(lullwatch agent --pack); COMP_CWORD=2"
    script = f". {completion}; {typed}; $(complete -p lullwatch | cut -d' ' -f3); echo $COMPREPLY"
    assert call("bash", "-c", script) == "--packet-ms\n"

    notice = (share / "doc/lullwatch/copyright").read_text()
    assert "pyrtlsdr 0.5" in notice
    assert "Apache" in (share / "doc/lullwatch/licences/ai-edge-litert/LICENSE").read_text()

    train = tmp_path / "usr/bin/lullwatch", "train", "sim:tdma", "-o", tmp_path / "a.lull"
    assert "leaves it out" in call("sh", "-c", '"$@" 2>&1 || true', "-", *train)


@arm64
def test_lintian_has_nothing_unexplained_to_say(package_for, program):
    uncompressed = "uses-no-compression-for-control-tarball,uses-no-compression-for-data-tarball"
    options = "--fail-on=error,warning", f"--suppress-tags={uncompressed}"
    call(program("lintian"), *options, package_for("aarch64"))


@pytest.fixture(scope="module")
def main_job(tmp_path_factory):
    recording = tmp_path_factory.mktemp("band") / "band.sigmf-meta"
    # Processors round differently, so TR can begin one round of learning, 32 frames, sooner on one.
    succeed("record", "sim:crowded", "--iq", "--rate", "300k", "--duration", 60, "-o", recording)
    center_hz = json.loads(recording.read_text())["captures"][0]["core:frequency"]
    iq = recording.with_suffix(".sigmf-data").rename(recording.with_name("band_300k.cu8"))
    arguments = "agent", iq, "--center", int(center_hz), "--hold-ms", 0, "--json"
    return arguments, advice_in(succeed(*arguments))


@arm64
@pytest.mark.parametrize(("suite", "python"), [("bookworm", "3.11"), ("trixie", "3.13")])
def test_an_emulated_pi_gives_the_same_advice(
    suite, python, package_for, main_job, tmp_path, program
):
    qemu, *_ = map(program, ("qemu-aarch64-static", "aarch64-linux-gnu-gcc", "apt-get"))
    package = package_for("aarch64")
    dpkg(tmp_path, "--install", package)
    unpack_dependencies(package, suite, tmp_path)
    # A script can't start an emulated program, so this does what /usr/bin/lullwatch would.
    as_installed = "-0", tmp_path / "usr/lib/lullwatch/bin/python", tmp_path / "usr/bin/python3"
    on_pi = qemu, "-cpu", "cortex-a53", "-L", tmp_path, *as_installed, "-P"
    script = (
        "import aiohttp, paho.mqtt.client, platform, pyfftw, sigmf, smpclient;"
        "print(platform.machine(), platform.python_version())"
    )
    assert call(*on_pi, "-c", script, env={}).startswith(f"aarch64 {python}.")

    arguments, here = main_job
    there = advice_in(call(*on_pi, "-m", "lullwatch_host", *arguments, env={"HOME": tmp_path}))
    keys = "slot", "channel", "mode", "status"
    same = [all(a[key] == b[key] for key in keys) for a, b in zip(here, there, strict=True)]
    print(f"The same advice in {sum(same)} of {len(same)} frames.")
    assert len({(one["channel"], one["mode"]) for one in here}) > 6
    assert sum(same) >= 0.99 * len(same) > 5900
