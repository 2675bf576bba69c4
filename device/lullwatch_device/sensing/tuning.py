"""Where to tune for a set of channels, and which channels a capture holds."""

from itertools import pairwise

from lullwatch_device.config.channels import Channels
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import MAX_CHANNELS

DEFAULT_SAMPLE_RATE_HZ = 2_400_000  # The fastest that an RTL-SDR streams without losing samples.
USABLE_FRACTION = 0.8  # Beyond this the anti-alias filter rolls off and lets aliases in.
DC_CLEARANCE_HZ = 50_000  # Clear of the DC spike and of the flicker noise around it.


def tune(channels: Channels, sample_rate_hz: int | None = None) -> Capture:
    """Picks the centre that keeps the band edges off the channels, and then DC.

    DC goes beside the channels or into a gap between them. Failing that, it goes on a boundary.
    """
    rate_hz = DEFAULT_SAMPLE_RATE_HZ if sample_rate_hz is None else sample_rate_hz
    centers_hz = sorted(channels.centers_hz)
    half_width_hz = channels.width_hz / 2
    low_hz, high_hz = centers_hz[0] - half_width_hz, centers_hz[-1] + half_width_hz
    span_hz = high_hz - low_hz
    if span_hz > rate_hz:
        raise InputError(
            f"The channels span {span_hz / 1e6:g} MHz, but one capture at {rate_hz / 1e6:g} MS/s"
            f" covers only {rate_hz / 1e6:g} MHz.",
            "List fewer channels in the plan, or raise its sample_rate_hz.",
        )

    def reach_hz(center_hz: float) -> float:
        return max(center_hz - low_hz, high_hz - center_hz)

    def clearance_hz(center_hz: float) -> float:
        return min(DC_CLEARANCE_HZ, *(abs(hz - center_hz) - half_width_hz for hz in centers_hz))

    usable_hz = USABLE_FRACTION * rate_hz / 2
    # A plan that overflows the usable part anyway may still shift DC onto a boundary.
    limit_hz = min(max(usable_hz, span_hz / 2 + half_width_hz), rate_hz / 2)
    candidates_hz = [
        max(low_hz - DC_CLEARANCE_HZ, high_hz - usable_hz),
        *((below + above) / 2 for below, above in pairwise(centers_hz)),
        (low_hz + high_hz) / 2,
    ]
    best_hz = min(
        (hz for hz in candidates_hz if reach_hz(hz) <= limit_hz),
        key=lambda hz: (-clearance_hz(hz), reach_hz(hz)),
    )
    return Capture(round(best_hz), rate_hz)


def split_capture(capture: Capture, count: int) -> Channels:
    """Divides the usable middle of a capture into equal channels."""
    most = min(MAX_CHANNELS, int(USABLE_FRACTION * capture.sample_rate_hz))
    if not 1 <= count <= most:
        raise InputError(
            f"The capture can't be split into {count} channels.",
            f"Ask for 1 to {most} channels.",
        )
    width_hz = USABLE_FRACTION * capture.sample_rate_hz / count
    first_hz = capture.center_hz - (count - 1) * width_hz / 2
    return Channels(tuple(round(first_hz + n * width_hz) for n in range(count)), width_hz)


def check_inside(channels: Channels, capture: Capture) -> None:
    """Raises an `InputError` unless the capture covers the whole of every channel."""
    half_span_hz = capture.sample_rate_hz / 2
    for index, hz in enumerate(channels.centers_hz):
        # Centres are rounded to whole hertz, which may push an edge out by half of one.
        if abs(hz - capture.center_hz) + channels.width_hz / 2 > half_span_hz + 0.5:
            raise InputError(
                f"Channel {index} ({_mhz(hz)} MHz, {channels.width_hz / 1e3:g} kHz wide) reaches"
                f" outside the capture, which spans {_mhz(capture.center_hz - half_span_hz)} to"
                f" {_mhz(capture.center_hz + half_span_hz)} MHz.",
                "Use a plan whose channels lie in that span, or correct --center and --rate.",
            )


def _mhz(hz: float) -> str:
    return f"{hz / 1e6:.10g}"
