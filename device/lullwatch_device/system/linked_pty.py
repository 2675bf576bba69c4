"""A pseudo-terminal that other programs reach through a symbolic link."""

import errno
import os
import select
import tty
from contextlib import suppress
from pathlib import Path

OWNER_AND_GROUP = 0o660


def is_pty_link(path: Path) -> bool:
    try:
        return path.readlink().parent == Path("/dev/pts")
    except OSError:
        return False


class LinkedPty:
    """`fd` is our end, and doesn't block. The link that a killed agent left at `path` is replaced.

    Anything else there is somebody's file: it stays, and `FileExistsError` is raised.
    """

    def __init__(self, path: Path, is_linked: bool = True) -> None:
        """Unless it `is_linked`, nobody can find it until `link` is called."""
        self._path = path
        if is_pty_link(path):
            path.unlink()
        elif os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, "another file has that name", str(path))
        self.fd, far_fd = os.openpty()
        try:
            tty.setraw(far_fd)
            # A new pty belongs to the group `tty`, which has no business with an agent.
            os.fchown(far_fd, -1, os.getegid())
            os.fchmod(far_fd, OWNER_AND_GROUP)
            self.device = Path(os.ttyname(far_fd))
            if is_linked:
                self.link()
        except OSError:
            os.close(self.fd)
            raise
        finally:
            os.close(far_fd)
        os.set_blocking(self.fd, False)

    def link(self) -> None:
        self._path.symlink_to(self.device)

    @property
    def is_in_use(self) -> bool:
        """Whether a program has the far end open, or has left bytes to be read."""
        poll = select.poll()
        poll.register(self.fd, select.POLLIN)
        return poll.poll(0) != [(self.fd, select.POLLHUP)]

    def close(self) -> None:
        with suppress(OSError):
            if self._path.readlink() == self.device:
                self._path.unlink()
        os.close(self.fd)
