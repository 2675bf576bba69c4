"""Debian's arm64 Python and lullwatch's aarch64 wheels, unpacked into a folder for qemu-user."""

import os
import subprocess
import sys

CPUINFO = (
    "processor\t: {}\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n\n"
)


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def unpack_python(folder):
    """Uses the machine's apt sources, with lists of its own, and installs nothing on it."""
    root, apt = folder / "root", folder / "apt"
    for part in ("lists/partial", "cache/archives/partial"):
        (apt / part).mkdir(parents=True)
    (apt / "status").touch()
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Sandbox::User": os.environ.get("USER", "root"),
        "Debug::NoLocking": "1",
        "Dir::Cache": apt / "cache",
        "Dir::State::lists": apt / "lists",
        "Dir::State::status": apt / "status",
    }
    apt_get = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
    subprocess.run([*apt_get, "update"], capture_output=True)  # Other sources may lack arm64.
    call(
        *apt_get,
        "install",
        "--download-only",
        "--no-install-recommends",
        "python3.11",
        "libstdc++6",
    )
    for package in (apt / "cache/archives").glob("*.deb"):
        call("dpkg", "-x", package, root)

    # LiteRT reads this, and crashes if it describes the host's processor.
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(map(CPUINFO.format, range(os.cpu_count()))))
    return root


def install(wheel, folder):
    tags = ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 37))]
    pure = folder / "pure"
    # smpclient needs crcmod, which is published only as source. Without a compiler it is pure.
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-cache-dir", "-w", pure, "crcmod"],
        env=os.environ | {"CC": "false"},
        capture_output=True,
    )
    for built in pure.glob("crcmod-*.whl"):
        built.rename(pure / f"crcmod-{built.name.split('-')[1]}-py3-none-any.whl")
    target = ["--target", folder / "packages", "--python-version", "3.11", "--only-binary", ":all:"]
    call(
        *pip,
        "install",
        *target,
        *(f"--platform={tag}" for tag in tags),
        "--find-links",
        pure,
        wheel,
    )
    return folder / "packages"
