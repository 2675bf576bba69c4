"""Keeps each receiver's crystal error in the state directory."""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from lullwatch_device.receivers.crystal.meter import MAX_ERROR_PPM, UNKNOWN
from lullwatch_device.system.output_file import write_output
from lullwatch_device.values.stream import Crystal

log = logging.getLogger(__name__)

REMEMBERED_DOUBT_PPM = 5.0  # It was measured at another temperature.


def crystal_path(state_dir: Path, device: str) -> Path:
    """A device's name comes from its USB strings, which may hold anything."""
    return state_dir / f"crystal-{hashlib.sha256(device.encode()).hexdigest()[:12]}.json"


def recall(state_dir: Path, device: str) -> Crystal:
    path = crystal_path(state_dir, device)
    try:
        stored = json.loads(path.read_bytes())
        error_ppm, doubt_ppm = float(stored["error_ppm"]), float(stored["doubt_ppm"])
        if not (abs(error_ppm) <= MAX_ERROR_PPM and 0 <= doubt_ppm <= UNKNOWN.doubt_ppm):
            raise ValueError("no crystal has these values")
    except (FileNotFoundError, NotADirectoryError):
        return UNKNOWN
    except (OSError, ValueError, LookupError, TypeError) as error:
        log.warning("%s can't be read (%s), so the crystal is measured anew.", path, error)
        return UNKNOWN
    return Crystal(error_ppm, max(doubt_ppm, REMEMBERED_DOUBT_PPM))


def remember(state_dir: Path, device: str, crystal: Crystal) -> None:
    """Raises a `RunError`."""
    with suppress(OSError):  # Writing will then say what is wrong.
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
    text = json.dumps({"device": device} | asdict(crystal))
    write_output(crystal_path(state_dir, device), f"{text}\n".encode(), mode=0o644)
