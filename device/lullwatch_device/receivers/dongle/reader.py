"""The program that reads a dongle through pyrtlsdr."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from lullwatch_device.receivers import rtl
from lullwatch_device.receivers.dongle.library import load_pyrtlsdr
from lullwatch_device.receivers.dongle.listing import (
    ACCESS_DENIED,
    BUSY,
    Listing,
    choose,
    list_dongles,
)
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.reader.child import serve
from lullwatch_device.receivers.reader.driver import DriverOutput, Sink
from lullwatch_device.receivers.reader.protocol import Request
from lullwatch_device.receivers.reader.sinks import FixedSink
from lullwatch_models.errors import RunError

_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_void_p)


class DongleDriver:
    """A `Driver`. Where pyrtlsdr would close the dongle on an error, it calls the library."""

    sample_bytes = 2

    def __init__(self, request: Request, output: DriverOutput) -> None:
        dongles = list_dongles()
        self._dongle = dongle = choose(dongles, request.selector, request.min_devices)
        self.device = rtl.device_name(dongle.product, dongle.serial)
        self.selector, self.min_devices = request.selector, 1
        has_twin = [other.serial for other in dongles].count(dongle.serial) > 1
        if has_twin:
            self.device += f" #{dongle.index}"
        if request.selector.startswith("#"):
            if dongle.serial and not has_twin:
                self.selector = dongle.serial
            else:
                self.min_devices = len(dongles)
        self.block_bytes = rtl.block_bytes(request.block_s, request.sample_rate_hz)
        self.gains_db: list[float] = []
        self._output = output
        self._library = load_pyrtlsdr().librtlsdr
        # pyrtlsdr declares a Python callback and a Python object, but these may be addresses.
        self._library.rtlsdr_read_async.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_uint32] * 2
        self._sdr: Any = None
        self._buffers = 0

    def open(self, request: Request, front_end: FrontEnd, buffers: int) -> None:
        self._buffers = buffers
        self._output.read()
        try:
            self._sdr = sdr = _open_sdr(self._dongle.index)
        except OSError as error:
            raise _open_error(self._dongle, error, self._output.read()) from error
        if sdr.get_tuner_type() == rtl.UNKNOWN_TUNER:
            raise rtl.tuner_not_found()
        self.gains_db = rtl.gain_steps_db(sdr.get_tuner_type())
        rtl.check_model(self._dongle.product, self._output.read())
        try:
            sdr.set_sample_rate(request.sample_rate_hz)
            if front_end.ppm:  # Setting the value that it already has is an error.
                sdr.set_freq_correction(front_end.ppm)
            sdr.set_agc_mode(False)
            sdr.set_gain(front_end.gain_db)
        except OSError as error:
            raise RunError(
                f"The dongle refused a setting: {error}.", "Check its cable and power."
            ) from error

    def tune(self, center_hz: int) -> str | None:
        code = self._library.rtlsdr_set_center_freq(self._sdr.dev_p, center_hz)
        return f"error {code}" if code < 0 else None

    def check_path(self, center_hz: int) -> None:
        rtl.check_bypass(self._library.rtlsdr_get_direct_sampling(self._sdr.dev_p) > 0, center_hz)

    def switch_bias_tee(self, on: bool) -> None:
        if self._library.rtlsdr_set_bias_tee(self._sdr.dev_p, int(on)) < 0:
            raise RunError("The dongle's bias tee can't be switched.", "Check its cable and power.")

    def stream(self, sink: Sink) -> None:
        library, handle = self._library, self._sdr.dev_p
        cancel = partial(library.rtlsdr_cancel_async, handle)
        if isinstance(sink, FixedSink):
            function, context = sink.outbox.as_callback(cancel)
        else:
            function, context = _callback(sink, cancel), None
        library.rtlsdr_reset_buffer(handle)
        library.rtlsdr_read_async(handle, function, context, self._buffers, self.block_bytes)

    def close(self) -> None:
        if self._sdr:
            self._sdr.close()


def _callback(sink: Sink, cancel: Callable[[], object]) -> Any:
    goes_on = True

    def deliver(address: int, length: int, _context: int) -> None:
        nonlocal goes_on
        if goes_on and length >= 2:
            block = (ctypes.c_ubyte * (length - length % 2)).from_address(address)
            if not (goes_on := sink.take(memoryview(block).cast("B"))):
                cancel()

    return _Callback(deliver)


def _open_sdr(index: int) -> Any:
    class Forgiving(load_pyrtlsdr().RtlSdr):  # type: ignore[misc]
        def set_center_freq(self, hz: float) -> None:
            """pyrtlsdr tunes to 80 MHz on opening, and gives up if that fails, as it may once."""
            load_pyrtlsdr().librtlsdr.rtlsdr_set_center_freq(self.dev_p, int(hz))

    return Forgiving(index)


def _open_error(dongle: Listing, error: OSError, driver_output: str) -> RunError:
    if error.errno == ACCESS_DENIED:
        return rtl.no_permission()
    if error.errno == BUSY or "kernel driver failed" in driver_output:
        return rtl.held_error(str(dongle), driver_output)
    return RunError(
        f"Dongle {dongle} can't be opened: {error}.",
        "Unplug it and plug it in again, and check its cable and power.",
    )


def describe(_selector: str, _output: DriverOutput) -> dict[str, Any]:
    """The dongles, and the library's file where Linux says which it has mapped."""
    dongles = [str(dongle) for dongle in list_dongles()]
    maps = Path("/proc/self/maps")
    lines = maps.read_text().splitlines() if maps.exists() else []
    files = (line.split(None, 5)[-1] for line in lines)
    library = next((name for name in files if "librtlsdr" in Path(name).name), None)
    return {"dongles": dongles, "library": library}


if __name__ == "__main__":
    serve(DongleDriver, describe)
