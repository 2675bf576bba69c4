"""The system that gets the service: this one, one under a folder, or none in a dry run."""

import logging
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lullwatch_device.system.output_file import write_output
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TargetSystem:
    root: Path | None
    dry_run: bool

    @property
    def is_this_one(self) -> bool:
        return not self.root and not self.dry_run

    def path(self, path: Path) -> Path:
        return self.root / path.relative_to("/") if self.root else path

    def insist(self, error: Exception) -> None:
        """A dry run goes on, to show the rest."""
        if not self.dry_run:
            raise error
        log.warning("%s", error)

    def check_access(self) -> None:
        if not self.is_this_one:
            return
        if not Path("/run/systemd/system").is_dir():
            raise RunError("systemd is not running here.", "`--dry-run` shows what would be done.")
        if os.geteuid():
            raise RunError("Only root may change services.", "Run it again with `sudo`.")

    def write(self, path: Path, content: bytes, is_secret: bool = False) -> None:
        print(f"{'Would write' if self.dry_run else 'Writing'} {self.path(path)}")
        if not self.dry_run:
            self.path(path).parent.mkdir(parents=True, exist_ok=True)
            if is_secret and self.path(path).exists():
                self.path(path).chmod(0o600)  # A replaced file keeps its mode.
            write_output(self.path(path), content, mode=0o600 if is_secret else 0o644)
        elif not is_secret and path.suffix != ".lull":
            print(content.decode(errors="replace"))

    def remove(self, path: Path) -> None:
        if self.path(path).exists():
            print(f"{'Would remove' if self.dry_run else 'Removing'} {self.path(path)}")
            if not self.dry_run:
                self.path(path).unlink()

    def call(self, commands: Iterable[Sequence[str]]) -> None:
        for command in () if self.root else commands:
            print(f"{'Would run' if self.dry_run else 'Running'} {shlex.join(command)}", flush=True)
            if not self.dry_run and subprocess.run(command).returncode:
                raise RunError(f"`{shlex.join(command)}` failed.", "Mend that, and run this again.")
