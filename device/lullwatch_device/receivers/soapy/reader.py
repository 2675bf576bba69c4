"""The program that reads a receiver through SoapySDR."""

import ctypes
import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import Any

from lullwatch_device.receivers import rtl
from lullwatch_device.receivers.errors import BlindError
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.reader.child import BUFFERED_S, serve
from lullwatch_device.receivers.reader.driver import DriverOutput, Sink
from lullwatch_device.receivers.reader.protocol import Request
from lullwatch_device.receivers.soapy import library
from lullwatch_device.receivers.soapy.address import EVERYTHING, format_address, parse_address
from lullwatch_device.receivers.soapy.capabilities import Capabilities, lowest_from
from lullwatch_device.receivers.soapy.library import Args, DeviceHandle, SoapyError
from lullwatch_device.receivers.soapy.listing import choose, open_device, short_args, title
from lullwatch_device.values.status import Status
from lullwatch_models.errors import RunError

SAMPLE_BYTES = {"CU8": 2, "CS8": 2, "CS16": 4, "CF32": 8}
MAX_RATE_ERROR = 2e-6  # More would pass for an error of the crystal.
MAX_TUNING_ERROR_HZ = 1000  # A synthesiser's step is finer than this.
EMPTY_READ_S = 0.005  # No buffer fills up in this time. If it lasts, the parent reopens the device.
HACKRF_BIAS_KEY = "bias_tx"  # A HackRF's firmware switches it off whenever the stream stops.
REDUCTION = "GR"  # How the names of an SDRplay's stages end. The higher they are, the less gain.


class SoapyDriver:
    """A `Driver`."""

    min_devices = 1

    def __init__(self, request: Request, output: DriverOutput) -> None:
        self._args, _ = parse_address(request.selector)
        self._found = choose(self._args, output)
        self._output = output
        self._is_rtl = self._found["driver"] == rtl.SOAPY_DRIVER
        self._opened: DeviceHandle | None = None
        self.selector = request.selector
        self.device = f"soapy {format_address(self._args)}"
        if self._is_rtl:  # The same crystal and the same noise, whichever way it is reached.
            self.device = rtl.device_name(self._found["product"], self._found["serial"])
        self.block_bytes = self.sample_bytes = 0
        self.gains_db: list[float] = []
        self._needs_bias_again = False

    @property
    def _sdr(self) -> DeviceHandle:
        assert self._opened is not None
        return self._opened

    def open(self, request: Request, front_end: FrontEnd, buffers: int) -> None:
        self._opened = sdr = open_device(self._args, self._found, self._output)
        rate_hz, stream_args = request.sample_rate_hz, {}
        with _refusals():
            if self._is_rtl:
                self._check_dongle()
                stream_args = _dongle_stream_args(request, buffers)
            self._set_rate(rate_hz)
            self._set_front_end(front_end)
            sample_format, _ = _stream_format(sdr)
            # A block is a whole number of the module's, or blocks would come in bursts.
            chunk = max(sdr.set_up_stream(sample_format, stream_args), 1)
        self.sample_bytes = SAMPLE_BYTES[sample_format]
        self.block_bytes = (
            max(round(request.block_s * rate_hz) // chunk, 1) * chunk * self.sample_bytes
        )

    def tune(self, center_hz: int) -> str | None:
        try:
            self._sdr.tune(center_hz)
            found_hz = self._sdr.number("getFrequency")
        except SoapyError as error:
            return str(error)
        is_there = abs(found_hz - center_hz) <= MAX_TUNING_ERROR_HZ
        return None if is_there else f"it went to {found_hz:.0f} Hz"

    def check_path(self, center_hz: int) -> None:
        if self._is_rtl:
            rtl.check_bypass(self._sdr.read_setting("direct_samp") != "0", center_hz)

    def switch_bias_tee(self, on: bool) -> None:
        with _refusals():
            if key := _bias_tee_key(self._sdr):
                self._sdr.write_setting(key, "true" if on else "false")
                self._needs_bias_again = on and key == HACKRF_BIAS_KEY

    def stream(self, sink: Sink) -> None:
        sdr, size = self._sdr, self.sample_bytes
        block = (ctypes.c_ubyte * self.block_bytes)()
        view, address = memoryview(block).cast("B"), ctypes.addressof(block)
        filled, goes_on = 0, True
        sdr.start()
        if self._needs_bias_again:
            sdr.write_setting(HACKRF_BIAS_KEY, "true")
        while goes_on:
            count = sdr.read(address + filled, (self.block_bytes - filled) // size)
            if count > 0:
                filled += count * size
            elif (
                count == 0
            ):  # An Airspy that has stopped says so at once, however often it is asked.
                time.sleep(EMPTY_READ_S)
            elif count in (library.OVERFLOW, library.CORRUPTION):
                filled = 0
                sink.note_loss()
            elif count != library.TIMEOUT:  # An unplug gives only these, so the parent must act.
                break
            if filled == self.block_bytes:
                filled, goes_on = 0, sink.take(view)
        sdr.stop()

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    def _check_dongle(self) -> None:
        if self._sdr.hardware_key() == "UNKNOWN":
            raise rtl.tuner_not_found()
        rtl.check_model(self._found["product"], self._output.read())

    def _set_rate(self, rate_hz: int) -> None:
        sdr = self._sdr
        sdr.set("SampleRate", rate_hz)
        if abs((found_hz := sdr.number("getSampleRate")) - rate_hz) > 1 + MAX_RATE_ERROR * rate_hz:
            raise BlindError(
                f"The receiver samples at {found_hz:,.0f} Hz, but was asked for {rate_hz:,} Hz.",
                "Give its own rate with --rate.",
                Status.WRONG_RATE,
            )
        # Left as it was, its filter might be too narrow to hear the outer channels.
        if widths_hz := sdr.ranges("getBandwidthRange"):
            sdr.set("Bandwidth", lowest_from(widths_hz, rate_hz))

    def _set_front_end(self, front_end: FrontEnd) -> None:
        sdr = self._sdr
        if front_end.antenna:
            sdr.set("Antenna", front_end.antenna)
        if sdr.has("GainMode"):
            sdr.set("GainMode", False)
        if self._is_rtl:
            tuner = rtl.TUNER_TYPES.get(sdr.hardware_key(), rtl.UNKNOWN_TUNER)
            sdr.set(
                "GainElement", "TUNER", rtl.nearest_gain_tenth_db(tuner, front_end.gain_db) / 10
            )
            self.gains_db = rtl.gain_steps_db(tuner)
            sdr.write_setting("digital_agc", "false")
            if front_end.ppm:
                sdr.set("FrequencyCorrection", front_end.ppm)
        else:
            self._set_total_gain(front_end.gain_db)
        for name, gain_db in front_end.stages_db:
            sdr.set("GainElement", name, gain_db)

    def _set_total_gain(self, gain_db: float) -> None:
        """SoapySDR shares it out in the stages' order, so an SDRplay turns its IF down first."""
        stages = self._sdr.names("listGains")
        low_db, high_db, _ = self._sdr.range("getGainRange") if stages else (gain_db, gain_db, 0)
        self.gains_db = [low_db, high_db]
        runs_backwards = bool(stages) and all(name.endswith(REDUCTION) for name in stages)
        self._sdr.set("Gain", low_db + high_db - gain_db if runs_backwards else gain_db)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except SoapyError as error:
        raise RunError(
            f"The receiver refused a setting: {error}.", "Check its cable and power."
        ) from error


def _dongle_stream_args(request: Request, buffers: int) -> Args:
    """The module's own blocks last 55 ms and more."""
    return {
        "bufflen": str(rtl.block_bytes(request.block_s, request.sample_rate_hz)),
        "buffers": str(math.ceil(BUFFERED_S / request.block_s)),
        "asyncBuffs": str(buffers),
    }


def _stream_format(sdr: DeviceHandle) -> tuple[str, float]:
    """With its full scale. Floats are the one other format whose full scale is known."""
    name, full_scale = sdr.native_format()
    return (name, full_scale) if name in SAMPLE_BYTES and full_scale > 0 else ("CF32", 1.0)


def _bias_tee_key(sdr: DeviceHandle) -> str | None:
    """Modules call it biastee, biasT_ctrl, biastee_rx or (HackRF, for its one socket) bias_tx."""
    keys = [key for key in sdr.setting_keys() if key.lower().startswith("bias")]
    return min(keys, key=lambda key: "tx" in key, default=None)


def describe(selector: str, output: DriverOutput) -> dict[str, Any]:
    """An `Capabilities`, or for `EVERYTHING` the modules' drivers and what they find."""
    if selector == EVERYTHING:
        drivers = [name for name, failure in library.load_modules(None).items() if not failure]
        return {"drivers": drivers, "devices": list(map(title, library.find_devices({})))}
    args, _ = parse_address(selector)
    found = choose(args, output)
    with closing(open_device(args, found, output)) as sdr, _refusals():
        is_deaf = found["driver"] == rtl.SOAPY_DRIVER and sdr.hardware_key() == "UNKNOWN"
        stages = {name: [sdr.range("getGainElementRange", name)] for name in sdr.names("listGains")}
        capabilities = Capabilities(
            title(found),
            found["driver"],
            format_address(args | short_args(found)),
            *_stream_format(sdr),
            rates_hz=sdr.ranges("getSampleRateRange"),
            # Its tuner may yet be found when it is opened again, so refuse nothing for that.
            centers_hz=[] if is_deaf else sdr.ranges("getFrequencyRange"),
            gain_db=[] if is_deaf or not stages else [sdr.range("getGainRange")],
            stages_db=stages,
            antennas=sdr.names("listAntennas"),
            has_bias_tee=_bias_tee_key(sdr) is not None,
        )
    return asdict(capabilities)


if __name__ == "__main__":
    serve(SoapyDriver, describe)
