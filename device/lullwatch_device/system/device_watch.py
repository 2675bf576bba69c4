"""Tells when programs open, read, write and close a device, through Linux's inotify."""

import ctypes
import os
import struct
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

_EVENT = struct.Struct("iIII")
"""The watch, what happened, a cookie, and the length of the name that follows."""


class Use(IntEnum):
    READ = 0x01
    WRITE = 0x02
    WRITER_CLOSE = 0x08
    CLOSE = 0x10
    OPEN = 0x20


class DeviceWatch:
    """`fd` is readable when there is news. Reads or writes in a row may be told as one."""

    def __init__(self, device: Path) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        self.fd = _checked(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        try:
            self._watch = _checked(libc.inotify_add_watch(self.fd, bytes(device), sum(Use)))
            # Like events in a row are merged. The folder's come between, so that each one counts.
            comings = Use.OPEN | Use.CLOSE | Use.WRITER_CLOSE
            _checked(libc.inotify_add_watch(self.fd, bytes(device.parent), comings))
        except OSError:
            self.close()
            raise

    def read(self) -> list[Use]:
        uses, at, data = [], 0, b""
        with suppress(BlockingIOError):
            data = os.read(self.fd, 65_536)
        while at < len(data):
            watch, mask, _, name_bytes = _EVENT.unpack_from(data, at)
            uses += [use for use in Use if watch == self._watch and mask & use]
            at += _EVENT.size + name_bytes
        return uses

    def close(self) -> None:
        os.close(self.fd)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result
