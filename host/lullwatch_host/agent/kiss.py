"""The options of an agent's KISS bridge."""

import math
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from lullwatch_device.agent.assembly import KissSettings
from lullwatch_device.agent.sources.listening import Listening
from lullwatch_device.follower.kiss.air_time import AirTime, BitRate, Fixed, LoRa, meshcore_preamble
from lullwatch_device.follower.kiss.settings import (
    LONGEST_DEADLINE_MS,
    VOICE_KEYING_MS,
    BridgeSettings,
)
from lullwatch_device.wire.advice_lines import wire_s
from lullwatch_host.cli.options import Flag, Hertz, ListenOptions, Share
from lullwatch_models.errors import InputError

TYPICAL_BYTES, LONG_BYTES = 64, 260
CHEAP_LEAD_S = 0.025
"""This much more still fits the longest lead that the shipped bundle knows, at slots of 1 ms."""
OVERHEAD_BYTES = 12
SAME_CHANNEL_HZ = 1000
VOICE_BITS_PER_S = 9600
"""A slower modem is taken to send audio through a voice radio, as Dire Wolf does."""
UARTS = ("ttyUSB", "ttyAMA", "ttyS")

_NUMBER = r"\d+(?:\.\d+)?"
_LORA = re.compile(
    rf"(?:sf)?(\d+),(?:bw)?({_NUMBER})(k|khz|hz)?(?:,(?:cr)?(?:4/)?(\d))?(?:,(\d+))?"
)


def _within(least: float, most: float) -> Parameter:
    return Parameter(validator=validators.Number(gte=least, lte=most))


@Parameter(name="*", group=Group("KISS bridge", sort_key=4))
@dataclass(frozen=True)
class KissOptions:
    kiss: str | None = None
    """A KISS modem's device or pyserial URL. Your application then opens `kiss` in the state
    directory. It implies `--realtime`."""
    kiss_channel: str | None = None
    """The modem's channel: its frequency, such as 868.1M, its name, or its index from 0."""
    kiss_baud: Annotated[int | None, _within(50, 12e6)] = None
    """The speed of the modem's port. By default, as `--baud`."""
    kiss_tnc_port: Annotated[int | None, _within(0, 15)] = None
    """On a modem with several radios, the KISS port of the one on that channel. By default 0."""
    kiss_meshcore: Flag = False
    """The modem runs MeshCore's KISS firmware."""
    kiss_lora: str | None = None
    """Work air times out from SF,BANDWIDTH[,RATE[,PREAMBLE]], such as 7,125k,4/5,8."""
    kiss_bit_rate: Hertz = None
    """Work air times out from this many bits a second, such as 9600 or 50k."""
    kiss_overhead_bytes: Annotated[int | None, _within(0, 10_000)] = None
    """With a bit rate: what the modem adds to each packet. By default 12."""
    deadline_ms: Annotated[float | None, _within(0, LONGEST_DEADLINE_MS)] = None
    """A packet is held only while it can still be over within this. By default 20 packets, or
    for MeshCore as long as lets its TxDone come within 5 s."""
    duty_limit: Share = None
    """The most of any hour that the modem may spend sending, such as 1%."""

    def given(self) -> dict[str, str | float]:
        """By their names in a configuration file."""
        values = {one.name: getattr(self, one.name) for one in fields(self)}
        return {name: one for name, one in values.items() if one is not None and one is not False}

    def fit(self, options: ListenOptions) -> ListenOptions:
        """Checks these options, and gives those with which the agent serves the bridge."""
        if self.kiss is None:
            if names := list(self.given()):
                flag = f"--{names[0].replace('_', '-')}"
                raise InputError(f"`{flag}` is for the KISS bridge.", "Add `--kiss PORT`.")
            return options
        if not self.kiss:
            raise InputError("`--kiss` is empty.", "Give the modem's port, such as /dev/ttyUSB0.")
        if self.kiss_meshcore and self.kiss_tnc_port:
            raise InputError("MeshCore's modem has only port 0.", "Drop `--kiss-tnc-port`.")
        if self.duty_limit is not None and not 0.001 <= self.duty_limit < 1:
            raise InputError("`--duty-limit` is out of range.", "Give 0.1% to under 100%.")
        typical_ms = self._typical_ms(options.packet_ms)
        if not (options.packet_ms or options.merged_plan().frame_slots):
            options = replace(options, packet_ms=typical_ms)
        return replace(options, realtime=True)

    def check_apart_from(self, *advice_ports: str | None) -> None:
        if self.kiss and Path(self.kiss).resolve() in {
            Path(port).resolve() for port in advice_ports if port
        }:
            raise InputError(
                f"Lines of advice would go to the modem on {self.kiss}.",
                "Drop `--serial` or `--radio`: the bridge needs neither.",
            )

    def cable_s(self, baud: int) -> float:
        """How much earlier advice must come, since a packet leaves before its moment."""
        if not self.kiss:
            return 0.0
        typical_s, long_s = (wire_s(n, self.kiss_baud or baud) for n in (TYPICAL_BYTES, LONG_BYTES))
        return max(typical_s, min(long_s, CHEAP_LEAD_S))

    def channel(self, channels_hz: Sequence[int], names: Sequence[str]) -> int:
        text = (self.kiss_channel or "").strip().lower()
        if not text and len(channels_hz) == 1:
            return 0
        if text in (lowered := [name.lower() for name in names]):
            return lowered.index(text)
        if text.isdecimal() and len(text) < 6 and int(text) < len(channels_hz):
            return int(text)
        if found := re.fullmatch(rf"({_NUMBER}) ?([kmg]?)(?:hz)?", text):
            # A bare number such as 868.1 is in MHz.
            for scale in {"": (1, 1e6), "k": (1e3,), "m": (1e6,), "g": (1e9,)}[found[2]]:
                errors_hz = [abs(hz - scale * float(found[1])) for hz in channels_hz]
                if min(errors_hz) <= SAME_CHANNEL_HZ:
                    return errors_hz.index(min(errors_hz))
        listed = ", ".join(f"{hz / 1e6:.10g}M" for hz in channels_hz[:16])
        raise InputError(
            f"The plan has no channel `{self.kiss_channel}`."
            if text
            else f"The modem stays on one channel, and the plan has {len(channels_hz)}.",
            f"Give `--kiss-channel` one of {listed}{', ...' if len(channels_hz) > 16 else ''}, "
            f"or an index from 0 to {len(channels_hz) - 1}.",
        )

    def settings(self, baud: int) -> KissSettings | None:
        """None without `--kiss`."""
        if not self.kiss:
            return None

        def bridge(listening: Listening) -> BridgeSettings:
            names = listening.opened.channels.names if listening.opened.channels else ()
            channel = self.channel(listening.band.channels_hz, names)
            settings = self.bridge_settings(listening.settings.packet_ms, self.kiss_baud or baud)
            return replace(
                settings, channel=channel, channel_hz=listening.band.channels_hz[channel]
            )

        return KissSettings(self.kiss, self.cable_s(baud), bridge)

    def bridge_settings(self, packet_ms: float | None, baud: int) -> BridgeSettings:
        return BridgeSettings(
            self._air_time(packet_ms),
            packet_ms or self._typical_ms(),
            baud,
            self.deadline_ms,
            tnc_port=self.kiss_tnc_port or 0,
            is_meshcore=self.kiss_meshcore,
            has_uart=Path(self.kiss or "").resolve().name.startswith(UARTS),
            has_voice_radio=self._has_voice_radio,
            duty_permille=math.floor(1000 * (self.duty_limit or 0) + 1e-6),
            seed=secrets.randbits(16),
        )

    @property
    def _has_voice_radio(self) -> bool:
        """An overhead that is given is the whole of it."""
        return (
            self.kiss_overhead_bytes is None and (self.kiss_bit_rate or math.inf) < VOICE_BITS_PER_S
        )

    def _typical_ms(self, packet_ms: float | None = None) -> float:
        return self._air_time(packet_ms).ms(TYPICAL_BYTES) + VOICE_KEYING_MS * self._has_voice_radio

    def _air_time(self, packet_ms: float | None) -> AirTime:
        if self.kiss_bit_rate is not None:
            if self.kiss_lora:
                problem = "`--kiss-lora` and `--kiss-bit-rate` both set the air time."
                raise InputError(problem, "Drop one.")
            if self.kiss_bit_rate < 30:
                problem = f"`--kiss-bit-rate` is {self.kiss_bit_rate} bits a second."
                raise InputError(problem, "Write it like 9600 or 9.6k.")
            overhead = self.kiss_overhead_bytes
            return BitRate(self.kiss_bit_rate, OVERHEAD_BYTES if overhead is None else overhead)
        if self.kiss_overhead_bytes is not None:
            raise InputError("`--kiss-overhead-bytes` needs a bit rate.", "Add `--kiss-bit-rate`.")
        if self.kiss_lora:
            return _lora(self.kiss_lora, self.kiss_meshcore)
        if not packet_ms:
            raise InputError(
                "The bridge must know how long a packet is on the air.",
                "Add `--packet-ms`, `--kiss-lora` or `--kiss-bit-rate`.",
            )
        return Fixed(packet_ms)


def _lora(text: str, is_meshcore: bool) -> LoRa:
    with suppress(ValueError):
        if found := _LORA.fullmatch(text.lower().replace(" ", "")):
            factor, width, rate = int(found[1]), float(found[2]), int(found[4] or 5)
            width_hz = width if found[3] == "hz" or (width > 2000 and not found[3]) else 1e3 * width
            preamble = int(found[5] or (meshcore_preamble(factor) if is_meshcore else 8))
            if (lora := LoRa(factor, width_hz, rate, preamble)).is_valid:
                return lora
    raise InputError(
        f"`--kiss-lora {text}` is not a LoRa setting.",
        "Write it like 7,125k or 7,125k,4/5,8: a spreading factor from 5 to 12, the bandwidth, "
        "a coding rate from 4/5 to 4/8, and the preamble's symbols.",
    )
