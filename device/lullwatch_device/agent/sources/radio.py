"""Opens a live receiver: at one tuning if the plan fits a capture, and scanning if not."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from lullwatch_device.agent.sources.opener import Opened, Opener
from lullwatch_device.config.channels import Channels
from lullwatch_device.config.plan import Plan, preset_names
from lullwatch_device.config.timing import SHORTEST_TICK_MS, TRANSIT_MS
from lullwatch_device.receivers.dongle.source import dongle
from lullwatch_device.receivers.front_end import FrontEnd
from lullwatch_device.receivers.reader.parent import LocalReceiver
from lullwatch_device.receivers.receiver import Receiver
from lullwatch_device.receivers.remote.inflow import TRANSIT_S
from lullwatch_device.receivers.remote.rtl_tcp import RtlTcp
from lullwatch_device.receivers.scanning.pace import retune_ms
from lullwatch_device.receivers.scanning.segments import Segment, split_plan
from lullwatch_device.receivers.soapy.address import parse_address
from lullwatch_device.receivers.soapy.source import SoapyDevice
from lullwatch_device.receivers.supervisor import Scanner, Supervisor
from lullwatch_device.sensing.tuning import DEFAULT_SAMPLE_RATE_HZ, USABLE_FRACTION, check_inside
from lullwatch_device.values.stream import Capture
from lullwatch_models.errors import InputError

log = logging.getLogger(__name__)


def open_dongle(opener: Opener, address: str) -> Opened:
    channels, segments = _lay_out(opener, opener.timing.plan.sample_rate_hz)
    return _open_local(opener, _dongle(opener, address, segments), channels, segments)


def open_soapy(opener: Opener, address: str) -> Opened:
    plan, device = opener.timing.plan, SoapyDevice(address)
    rate_hz = plan.sample_rate_hz
    # The presets' rate suits a dongle. Unless it was typed, it gives way to the device's own.
    if rate_hz in (None, DEFAULT_SAMPLE_RATE_HZ) and not opener.settings.sample_rate_hz:
        channels = opener.planned_channels(opener.settings.center_hz)
        needed_hz = channels.width_hz / USABLE_FRACTION if channels else 0
        rate_hz = device.capabilities.rate_from(max(DEFAULT_SAMPLE_RATE_HZ, needed_hz))
    channels, planned = _lay_out(opener, rate_hz)
    segments = [replace(one, capture=device.capture(one.capture)) for one in planned]
    captures = [segment.capture for segment in segments]
    receiver = device.receiver(
        captures, _front_end(plan), _block_s(opener, segments), retune_ms(plan) / 1000
    )
    return _open_local(opener, receiver, channels, segments)


def open_rtl_tcp(opener: Opener, address: str) -> Opened:
    return _open_fixed(opener, *_rtl_tcp(opener, address))


def check_receiver(opener: Opener, scheme: str, address: str) -> tuple[Channels, float]:
    """Refuses settings that are plainly wrong, and opens nothing. Gives the usual delay too."""
    if scheme == "rtl_tcp":
        server, channels = _rtl_tcp(opener, address)
        return channels, server.block_s + server.transit_s
    channels, segments = _lay_out(opener, opener.timing.plan.sample_rate_hz)
    if scheme == "rtlsdr":
        _dongle(opener, address, segments)
    else:
        parse_address(address)
    return channels, _block_s(opener, segments) + TRANSIT_MS / 1000


def _dongle(opener: Opener, address: str, segments: Sequence[Segment]) -> LocalReceiver:
    plan, captures = opener.timing.plan, [segment.capture for segment in segments]
    block_s = _block_s(opener, segments)
    return dongle(address, captures, _front_end(plan), block_s, retune_ms(plan) / 1000)


def _rtl_tcp(opener: Opener, address: str) -> tuple[RtlTcp, Channels]:
    plan = opener.timing.plan
    channels, segments = _lay_out(opener, plan.sample_rate_hz)
    if len(segments) > 1:
        raise InputError(
            f"The plan needs {len(segments)} tunings, and rtl_tcp can't be scanned: it queues "
            "samples and marks no retune, so a burst could be put on the wrong channel.",
            "Run lullwatch on the dongle's own machine with `rtlsdr:`, or list fewer channels.",
        )
    tick_s = opener.timing.tick_ms(transit_ms=1000 * TRANSIT_S) / 1000
    return RtlTcp(f"rtl_tcp:{address}", segments[0].capture, _front_end(plan), tick_s), channels


def _front_end(plan: Plan) -> FrontEnd:
    return FrontEnd(plan.gain_db, plan.ppm, plan.bias_tee, plan.antenna)


def _block_s(opener: Opener, segments: Sequence[Segment]) -> float:
    """A visit of a scan ends only with a block, so long ones would slow the whole round."""
    return (SHORTEST_TICK_MS if len(segments) > 1 else opener.timing.tick_ms()) / 1000


def _lay_out(opener: Opener, rate_hz: int | None) -> tuple[Channels, Sequence[Segment]]:
    table, center_hz = opener.timing.plan.channels, opener.settings.center_hz
    channels = opener.planned_channels(center_hz)
    if center_hz and not (table and table.around_center):
        capture = Capture(center_hz, rate_hz or DEFAULT_SAMPLE_RATE_HZ)
        channels = channels or opener.split(capture)
        check_inside(channels, capture)
        return channels, [Segment(capture, channels, tuple(range(len(channels))))]
    if not channels:
        raise InputError(
            "A receiver needs to be told what to listen to.",
            f"Add `--plan` with your own TOML file, or one of: {', '.join(preset_names())}.",
        )
    return channels, split_plan(channels, rate_hz)


def _open_fixed(opener: Opener, receiver: Receiver, channels: Channels) -> Opened:
    iq = Supervisor(receiver, opener.settings.state_dir)
    with ExitStack() as on_failure:
        on_failure.callback(iq.close)
        opened = opener.detected(iq, channels)
        on_failure.pop_all()
    return opened


def _open_local(
    opener: Opener, receiver: LocalReceiver, channels: Channels, segments: Sequence[Segment]
) -> Opened:
    if len(segments) == 1:
        return _open_fixed(opener, receiver, channels)
    scanner = Scanner(receiver, opener.settings.state_dir)
    with ExitStack() as on_failure:
        on_failure.callback(scanner.close)
        slot_ms = opener.timing.slot_ms(scanner.delay_s)
        schedule = opener.schedule(opener.timing.plan, segments, slot_ms, 1000 * receiver.block_s)
        opened = opener.scanned(scanner, channels, schedule, slot_ms)
        on_failure.pop_all()
    revisit_s = schedule.pace.revisit_slots * slot_ms / 1000
    log.info("Scanning %d segments, each revisited within %.3g s.", len(segments), revisit_s)
    return opened
