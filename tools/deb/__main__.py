"""Makes a Debian package from a wheel of `make wheels`.

python -m tools.deb WHEEL...      writes each package beside its wheel
"""

import os
import shutil
import subprocess
import sys
from hashlib import md5
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from tools.deb import documents, environment
from tools.version import ROOT

FILES, DEPLOY = Path(__file__).with_name("files"), ROOT / "device/lullwatch_device/deploy"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
SCRIPTS = ("postinst", "prerm", "postrm")
COPIES = {
    **{f"DEBIAN/{name}": FILES / name for name in (*SCRIPTS, "triggers")},
    "usr/bin/lullwatch": FILES / "lullwatch",
    "usr/lib/modprobe.d/lullwatch.conf": FILES / "modprobe.conf",
    "usr/lib/systemd/system/lullwatch.service": DEPLOY / "lullwatch.service",
    "usr/lib/sysusers.d/lullwatch.conf": DEPLOY / "sysusers.conf",
    "usr/lib/udev/rules.d/60-lullwatch.rules": DEPLOY / "60-lullwatch.rules",
    "usr/share/lintian/overrides/lullwatch": FILES / "lintian-overrides",
}


def build(wheel: Path) -> Path:
    version = wheel.name.split("-")[1].replace(".dev", "~dev")  # So it sorts before its release.
    machine = next(one for one in ARCHITECTURES if wheel.stem.endswith(one))
    fields = {
        "version": version,
        "architecture": ARCHITECTURES[machine],
        "maintainer": f"lullwatch <{os.environ.get('DEBEMAIL', 'nobody@lullwatch.invalid')}>",
    }
    package = wheel.with_name(f"lullwatch_{version}_{fields['architecture']}.deb")
    with TemporaryDirectory() as folder:
        tree = Path(folder, "lullwatch")
        bundled = environment.create(tree / "usr/lib/lullwatch", wheel, machine)
        documents.write(tree / "usr/share", bundled, version, fields["maintainer"])
        for place, source in COPIES.items():
            (tree / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, tree / place)
        _write_control(tree, fields)
        _set_modes(tree)
        subprocess.run(["dpkg-deb", "--root-owner-group", "--build", tree, package], check=True)
    return package


def _write_control(tree: Path, fields: dict[str, str]) -> None:
    files = sorted(one for one in tree.glob("usr/**/*") if one.is_file() and not one.is_symlink())
    sums = (f"{md5(one.read_bytes()).hexdigest()}  {one.relative_to(tree)}\n" for one in files)
    (tree / "DEBIAN/md5sums").write_text("".join(sums))
    size_kib = sum({one.stat().st_ino: one.stat().st_size // 1024 + 1 for one in files}.values())
    control = Template((FILES / "control").read_text()).substitute(fields, size_kib=size_kib)
    (tree / "DEBIAN/control").write_text(control)


def _set_modes(tree: Path) -> None:
    """Neither the builder's umask nor a wheel's own modes get into the package."""
    programs = {tree / "usr/bin/lullwatch", *(tree / "DEBIAN" / name for name in SCRIPTS)}
    for path in (tree, *tree.rglob("*")):
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() or path in programs else 0o644)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        build(Path(name))
