"""How far the system's clock can be trusted as a standard of frequency."""

import ctypes
import sys
from functools import cache
from pathlib import Path

FREE_RUNNING_PPM = 25.0  # Without NTP, a computer's crystal is little better than a dongle's.

_UNSYNCHRONISED, _NANOSECONDS = 0x0040, 0x2000  # Bits of the kernel's `timex.status`.
_PLL_SHIFT = 2  # Each second, Linux slews away 2 ** -(this + constant) of the offset.


class _Timex(ctypes.Structure):
    _fields_ = (
        ("modes", ctypes.c_uint),
        ("offset", ctypes.c_long),
        ("frequency_and_errors", ctypes.c_long * 3),
        ("status", ctypes.c_int),
        ("constant", ctypes.c_long),
        ("rest", ctypes.c_byte * 256),
    )


def host_doubt_ppm() -> float:
    """How far off the rate of `time.monotonic()` may be just now."""
    if sys.platform != "linux":
        return 0.0  # macOS keeps its clock by NTP unless it is told not to.
    timex = _Timex()  # With no modes set, the call only reads.
    if _libc().adjtimex(ctypes.byref(timex)) < 0 or timex.status & _UNSYNCHRONISED:
        return 0.0 if _is_virtual() else FREE_RUNNING_PPM
    # While NTP works an offset away, it runs the clock fast or slow on purpose.
    offset_us = abs(timex.offset) / (1000 if timex.status & _NANOSECONDS else 1)
    return float(offset_us / 2 ** (_PLL_SHIFT + timex.constant))


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


@cache
def _is_virtual() -> bool:
    """A virtual machine gets its clock from its host, and its kernel can't say how that is kept."""
    cpus = Path("/proc/cpuinfo")
    return cpus.exists() and " hypervisor" in cpus.read_text()
