"""Gives a new service the quiet floors and crystal errors that `doctor` measured before it."""

from pathlib import Path

from lullwatch_device.system.output_file import write_output

PATTERNS = ("floor-*", "crystal-*.json")


def copy_measurements(ours: Path, services: Path) -> list[Path]:
    """Only into a new folder, which systemd gives to the service's user, with all that it holds."""
    paths = sorted(path for one in PATTERNS for path in ours.glob(one) if path.is_file())
    if services.exists() or not paths:
        return []
    services.mkdir(mode=0o750, parents=True)
    for path in paths:
        write_output(services / path.name, path.read_bytes(), mode=0o644)
    return paths
