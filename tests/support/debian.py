"""Throw-away roots for the real dpkg, and Debian's arm64 packages unpacked into one for qemu."""

import os
import platform
import subprocess

CPUINFO = (
    "processor\t: {}\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n\n"
)


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def dpkg(root, *arguments):
    """The package's scripts run on this machine, and find the root through DPKG_ROOT."""
    (root / "var/lib/dpkg").mkdir(parents=True, exist_ok=True)
    (root / "etc").mkdir(exist_ok=True)
    forced = "--force-script-chrootless,not-root,depends,architecture,bad-path,unsafe-io"
    # Containers tell dpkg to leave documents out.
    return call("dpkg", f"--root={root}", "--log=/dev/null", "--path-include=*", forced, *arguments)


def unpack_dependencies(package, suite, root):
    """Those that apt picks for the arm64 `package` on that Debian. It installs nothing here."""
    apt = root / "apt"
    for part in ("lists/partial", "cache/archives/partial", "empty"):
        (apt / part).mkdir(parents=True)
    (apt / "status").touch()
    (apt / "sources.list").write_text(f"deb {mirror()} {suite} main\n")
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Sandbox::User": os.environ.get("USER", "root"),
        "Debug::NoLocking": "1",
        "Dir::Cache": apt / "cache",
        "Dir::Etc::SourceList": apt / "sources.list",
        "Dir::Etc::SourceParts": apt / "empty",
        "Dir::State::lists": apt / "lists",
        "Dir::State::status": apt / "status",
    }
    apt_get = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
    call(*apt_get, "update")
    call(*apt_get, "install", "--download-only", "--no-install-recommends", package)
    for dependency in (apt / "cache/archives").glob("*.deb"):
        call("dpkg", "-x", dependency, root)
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    # LiteRT reads this, and crashes if it describes the host's processor.
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(map(CPUINFO.format, range(os.cpu_count()))))


def mirror():
    """The one that this machine uses."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    targets = "apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)"
    return call(*targets, f"Release: {release}", "Component: main").split()[0]
