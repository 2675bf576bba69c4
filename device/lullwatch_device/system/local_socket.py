"""A Unix socket at a path of any length."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lullwatch_device.system.linked_pty import OWNER_AND_GROUP


class ListeningSocket:
    """The socket that a killed agent left at `path` is replaced. Any other file stays."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._remove()
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "another file has that name", str(path))
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            with _short_name(path) as name:
                self.socket.bind(name)
            path.chmod(OWNER_AND_GROUP)
            self.socket.listen()
        except OSError:
            self.close()
            raise
        self.socket.setblocking(False)

    def close(self) -> None:
        self.socket.close()
        with suppress(OSError):
            self._remove()

    def _remove(self) -> None:
        if self._path.is_socket() and not self._path.is_symlink():
            try:
                connect(self._path).close()
            except ConnectionRefusedError:  # So no other program is using it.
                self._path.unlink()


def connect(path: Path) -> socket.socket:
    link = socket.socket(socket.AF_UNIX)
    link.setblocking(False)  # Or it would wait without end for a listener that has hung.
    try:
        with _short_name(path) as name:
            link.connect(name)
    except OSError:
        link.close()
        raise
    return link


@contextmanager
def _short_name(path: Path) -> Iterator[str]:
    """A socket's address holds only 107 bytes."""
    folder_fd = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder_fd}/{path.name}"
    finally:
        os.close(folder_fd)
