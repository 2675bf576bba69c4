"""What holds for every RTL-SDR, whether pyrtlsdr, rtl_tcp or SoapySDR reaches it."""

from lullwatch_device.receivers.errors import BlindError, UnavailableError
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.values.status import Status
from lullwatch_models.errors import InputError, RunError

RATE_RANGES_HZ = ((225_001, 300_000), (900_001, 3_200_000))  # What the RTL2832U can resample to.
MAX_CENTER_HZ = 2_200_000_000  # The top of the widest tuner, the E4000.
MAX_DIRECT_HZ = 28_800_000  # Up to here, bypassing the tuner is how a dongle hears short wave.
GAIN_RANGE_DB = (-10, 60)  # Every tuner's steps lie inside; beyond is a slip such as 297 for 29.7.
MAX_PPM = 488  # The most that the RTL2832U's correction register holds.
USB_PACKET_BYTES = 512  # The driver swaps any other block size for 256 KiB, without a word.
SOAPY_DRIVER = "rtlsdr"
UNKNOWN_TUNER = 0
TUNER_TYPES = {"E4000": 1, "FC0012": 2, "FC0013": 3, "FC2580": 4, "R820T": 5, "R828D": 6}

_R82XX_GAINS = (
    *(0, 9, 14, 27, 37, 77, 87, 125, 144, 157, 166, 197, 207, 229, 254),
    *(280, 297, 328, 338, 364, 372, 386, 402, 421, 434, 439, 445, 480, 496),
)
_FC0013_GAINS = (
    *(-99, -73, -65, -63, -60, -58, -54, 58, 61, 63, 65, 67, 68, 70, 71),
    *(179, 181, 182, 184, 186, 188, 191, 197),
)
_GAINS_TENTH_DB = {
    1: (-10, 15, 40, 65, 90, 115, 140, 165, 190, 215, 240, 290, 340, 420),
    2: (-99, -40, 71, 179, 192),
    3: _FC0013_GAINS,
    5: _R82XX_GAINS,
    6: _R82XX_GAINS,
}

NEWER_MODELS = {
    "Blog V4": (
        "Blog V4 Detected",
        "Install librtlsdr 2.0 or later, which Raspberry Pi OS 13 has. Outside the Debian "
        "package, `pip install pyrtlsdrlib` does too.",
    ),
    "Blog V4L": (
        "V4 Lite Detected",
        "Install librtlsdr 2.0.3 or later, from its source if need be. If pyrtlsdrlib is "
        "installed, remove it: its older copy is loaded first.",
    ),
}
"""By USB product name: what a library that knows the model prints on opening it, and the cure."""


def check_settings(center_hz: int, sample_rate_hz: int, front_end: FrontEnd) -> None:
    """A dongle would ignore a bad setting in silence, and listen to something else."""
    if not any(low <= sample_rate_hz <= high for low, high in RATE_RANGES_HZ):
        ranges = " or ".join(f"from {low:,} to {high:,}" for low, high in RATE_RANGES_HZ)
        raise InputError(
            f"An RTL-SDR can't sample at {sample_rate_hz:,} Hz.", f"Choose a rate {ranges} Hz."
        )
    if not 0 < center_hz <= MAX_CENTER_HZ:
        raise InputError(
            f"An RTL-SDR can't tune to {center_hz:,} Hz.",
            "Choose channels in its tuner's range, which for most is 24 to 1766 MHz.",
        )
    if not GAIN_RANGE_DB[0] <= front_end.gain_db <= GAIN_RANGE_DB[1]:
        raise InputError(
            f"An RTL-SDR has no gain of {front_end.gain_db:g} dB.", "Set --gain between 0 and 50."
        )
    if front_end.antenna:
        raise InputError("An RTL-SDR has only one antenna input.", "Drop --antenna.")
    check_ppm(front_end.ppm)


def check_ppm(ppm: int | None) -> None:
    if abs(ppm or 0) > MAX_PPM:
        raise InputError(
            f"An RTL-SDR can't correct its crystal by {ppm} ppm.",
            f"Set --ppm between -{MAX_PPM} and {MAX_PPM}.",
        )


def device_name(product: str, serial: str) -> str:
    return f"rtlsdr {product} {serial}"


def block_bytes(duration_s: float, sample_rate_hz: int) -> int:
    """The size of a USB transfer that lasts this long, or a little less."""
    return round(2 * sample_rate_hz * duration_s) // USB_PACKET_BYTES * USB_PACKET_BYTES


def gain_steps_db(tuner: int) -> list[float]:
    """A tuner whose steps we don't know is taken for the commonest."""
    return [step / 10 for step in _GAINS_TENTH_DB.get(tuner, _R82XX_GAINS)]


def nearest_gain_tenth_db(tuner: int, gain_db: float) -> int:
    """Given any other value, an R820T rounds up and an E4000 keeps the gain that it had."""
    wanted = round(10 * gain_db)
    return min(_GAINS_TENTH_DB.get(tuner, (wanted,)), key=lambda step: abs(step - wanted))


def check_model(product: str, driver_output: str) -> None:
    """A library that does not know a newer model opens it all the same, and tunes it wrongly."""
    if product in NEWER_MODELS:
        greeting, cure = NEWER_MODELS[product]
        if greeting not in driver_output:
            raise BlindError(
                f"The driver library is too old for an RTL-SDR {product}, which would be deaf.",
                cure,
                Status.OLD_DRIVER,
            )


def tuner_not_found() -> BlindError:
    return BlindError(
        "The driver did not find the dongle's tuner, and without it the dongle is deaf.",
        "If this lasts, unplug the dongle and plug it in again, and check its power.",
        Status.NO_TUNER,
    )


def check_bypass(direct_sampling: bool, center_hz: int) -> None:
    if direct_sampling and center_hz > MAX_DIRECT_HZ:
        raise BlindError(
            f"Direct sampling bypasses the dongle's tuner, so it can't hear {center_hz:,} Hz.",
            "Turn it off where it was forced: in the SoapySDR arguments, or in the EEPROM.",
            Status.NO_TUNER,
        )


def no_permission() -> UnavailableError:
    return UnavailableError(
        "This user has no permission to open the dongle.",
        "Install the udev rules (sudo apt install rtl-sdr), join the group plugdev, "
        "log in again and replug the dongle.",
    )


def held_error(dongle: str, driver_output: str) -> RunError:
    """The error code is the same whoever holds a dongle; only the library's words differ."""
    words = driver_output.lower()
    if "kernel driver is active" in words or "detaching kernel driver failed" in words:
        return RunError(
            f"The kernel's DVB television driver holds dongle {dongle}.",
            "Run sudo modprobe -r dvb_usb_rtl28xxu, and to keep it away, put "
            "'blacklist dvb_usb_rtl28xxu' in /etc/modprobe.d/rtl-sdr.conf.",
        )
    return UnavailableError(
        f"Another process is using dongle {dongle}.",
        "Stop it first; sudo fuser -v /dev/bus/usb/*/* names it.",
    )
