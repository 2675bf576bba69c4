"""What a check reports, and the machine that it looks at."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


@dataclass(frozen=True)
class Finding:
    check: str
    level: Level
    text: str
    fix: str | None = None


@dataclass(frozen=True)
class Machine:
    """Its /proc, /sys, /boot and /dev, which a test can lay out in a folder."""

    root: Path = Path("/")

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def read(self, name: str | Path) -> str:
        """Empty if there is no such file, or no leave to read it."""
        path = name if isinstance(name, Path) else self.path(name)
        try:
            return path.read_text(errors="replace").strip("\0\n ")
        except OSError:
            return ""
