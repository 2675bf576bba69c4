"""The functions of SoapySDR that we use, with Python's types. Only a reader loads the library."""

import ctypes
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_long, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any, Self

from lullwatch_device.receivers.reader.driver import printable
from lullwatch_models.errors import RunError

TIMEOUT, CORRUPTION, OVERFLOW = -1, -3, -4  # What `readStream` may give in place of a count.
READ_TIMEOUT_US = 100_000

_NAMES = ("libSoapySDR.so.0.8", "libSoapySDR.0.8.dylib", "/opt/homebrew/lib/libSoapySDR.0.8.dylib")
# The first searches the network by multicast and hides a backlog. The second lists sound cards.
_UNWANTED_MODULES = ("remote", "audio")
_RECEIVER = c_int(1), c_size_t(0)  # The direction and the channel.

Args = dict[str, str]


class SoapyError(Exception):
    """In the module's own words."""


class Range(ctypes.Structure):
    _fields_ = (("low", c_double), ("high", c_double), ("step", c_double))

    def as_list(self) -> list[float]:
        return [self.low, self.high, self.step]


class _Kwargs(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("keys", POINTER(c_char_p)), ("values", POINTER(c_char_p)))

    @classmethod
    def of(cls, args: Args) -> Self:
        strings = c_char_p * len(args)
        keys, values = (strings(*map(str.encode, texts)) for texts in (args, args.values()))
        return cls(len(args), keys, values)

    def as_dict(self) -> Args:
        return {printable(self.keys[n]): printable(self.values[n]) for n in range(self.size)}


class _SettingInfo(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("texts", c_char_p * 4),
        ("type", c_int),
        ("range", Range),
        ("options", c_void_p * 3),
    )


@cache
def _library() -> ctypes.CDLL:
    for name in _NAMES:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    raise RunError(
        "The library SoapySDR 0.8 is not installed, or can't be loaded.",
        "Install it with your receiver's module, as in sudo apt install --no-install-recommends "
        "soapysdr0.8-module-hackrf.",
    )


def _call(name: str, result: Any, *arguments: Any) -> Any:
    function = getattr(_library(), f"SoapySDR{name}")
    function.restype = result
    return function(*arguments)


def _device_call(name: str, result: Any, *arguments: Any) -> Any:
    """Raises the exception that the module threw, if any."""
    value = _call(f"Device_{name}", result, *arguments)
    if _call("Device_lastStatus", c_int):
        raise SoapyError(printable(_call("Device_lastError", c_char_p)).rstrip("."))
    return value


@cache
def load_modules(wanted_driver: str | None) -> dict[str, str]:
    """Loads them all, or until it has that driver. Gives why each driver failed, or else "".

    Once one has been loaded by name, SoapySDR loads no others by itself.
    """
    count = c_size_t()
    drivers: dict[str, str] = {}
    paths = _call("_listModules", POINTER(c_char_p), byref(count))[: count.value]
    names = {path: Path(path.decode(errors="replace")).name.lower() for path in paths}
    for path in sorted(paths, key=lambda path: (wanted_driver or "") not in names[path]):
        if wanted_driver not in drivers and not any(x in names[path] for x in _UNWANTED_MODULES):
            _call("_loadModule", c_char_p, path)
            drivers |= _call("_getLoaderResult", _Kwargs, path).as_dict()
    return drivers


def find_devices(args: Args) -> list[Args]:
    if not load_modules(args.get("driver")):
        return []  # Asked to search now, SoapySDR would load the unwanted modules.
    count = c_size_t()
    found = _device_call("enumerate", POINTER(_Kwargs), byref(_Kwargs.of(args)), byref(count))
    devices = [one.as_dict() for one in found[: count.value]]
    _call("KwargsList_clear", None, found, count)
    return devices


class DeviceHandle:
    """Its first receiving channel. Every method may raise a `SoapyError`."""

    def __init__(self, args: Args) -> None:
        self._handle = c_void_p(_device_call("make", c_void_p, byref(_Kwargs.of(args))))
        self._stream = c_void_p()
        self._read = _library()["SoapySDRDevice_readStream"]
        self._read.argtypes = [*[c_void_p] * 3, c_size_t, c_void_p, c_void_p, c_long]
        self._target, self._flags, self._time = c_void_p(), c_int(), ctypes.c_longlong()
        self._outputs = byref(self._flags), byref(self._time)

    def set(self, name: str, *values: str | float) -> None:
        """Calls `set` + `name`."""
        self._ask(f"set{name}", c_int, *values)

    def tune(self, center_hz: int) -> None:
        # By default the crystal's correction counts as a stage of the tuning, and is reset.
        tuning = c_double(center_hz), byref(_Kwargs.of({"CORR": "IGNORE"}))
        _device_call("setFrequency", c_int, self._handle, *_RECEIVER, *tuning)

    def number(self, name: str) -> float:
        return float(self._ask(name, c_double))

    def has(self, name: str) -> bool:
        return bool(self._ask(f"has{name}", c_bool))

    def names(self, name: str) -> list[str]:
        return [printable(one) for one in self._list(name, c_char_p, *_RECEIVER)]

    def range(self, name: str, *values: str) -> list[float]:
        return Range.as_list(self._ask(name, Range, *values))

    def ranges(self, name: str) -> list[list[float]]:
        return [one.as_list() for one in self._list(name, Range, *_RECEIVER)]

    def hardware_key(self) -> str:
        return printable(_device_call("getHardwareKey", c_char_p, self._handle))

    def native_format(self) -> tuple[str, float]:
        """With its full scale."""
        scale = c_double()
        name = _device_call(
            "getNativeStreamFormat", c_char_p, self._handle, *_RECEIVER, byref(scale)
        )
        return printable(name), scale.value

    def setting_keys(self) -> list[str]:
        return [printable(info.key) for info in self._list("getSettingInfo", _SettingInfo)]

    def read_setting(self, key: str) -> str:
        return printable(_device_call("readSetting", c_char_p, self._handle, key.encode()))

    def write_setting(self, key: str, value: str) -> None:
        _device_call("writeSetting", c_int, self._handle, key.encode(), value.encode())

    def set_up_stream(self, sample_format: str, args: Args) -> int:
        """Gives the number of samples that the module hands over at a time."""
        direction, channel = _RECEIVER
        stream = direction, sample_format.encode(), byref(channel), c_size_t(1)
        self._stream.value = _device_call(
            "setupStream", c_void_p, self._handle, *stream, byref(_Kwargs.of(args))
        )
        return int(_device_call("getStreamMTU", c_size_t, self._handle, self._stream))

    def start(self) -> None:
        now, endless = ctypes.c_longlong(0), c_size_t(0)
        if code := _device_call(
            "activateStream", c_int, self._handle, self._stream, 0, now, endless
        ):
            raise SoapyError(f"error {code}")

    def read(self, address: int, samples: int) -> int:
        """How many samples it has put there, or an error code."""
        self._target.value, self._flags.value = address, 0
        targets = byref(self._target)
        return int(
            self._read(
                self._handle, self._stream, targets, samples, *self._outputs, READ_TIMEOUT_US
            )
        )

    def stop(self) -> None:
        _device_call("deactivateStream", c_int, self._handle, self._stream, 0, ctypes.c_longlong(0))

    def close(self) -> None:
        if self._stream:
            _call("Device_closeStream", c_int, self._handle, self._stream)
        _call("Device_unmake", c_int, self._handle)

    def _ask(self, name: str, result: Any, *values: str | float) -> Any:
        return _device_call(name, result, self._handle, *_RECEIVER, *map(_to_c, values))

    def _list(self, name: str, element: Any, *arguments: Any) -> list[Any]:
        count = c_size_t()
        first = _device_call(name, POINTER(element), self._handle, *arguments, byref(count))
        return list(first[: count.value]) if count.value else []


def _to_c(value: str | float) -> Any:
    if isinstance(value, str):
        return value.encode()
    return c_bool(value) if isinstance(value, bool) else c_double(value)
