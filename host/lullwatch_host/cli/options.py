"""The options that several commands share."""

import math
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from cyclopts import Group, Parameter, validators

from lullwatch_device.agent.sources.opener import SOURCE_HELP
from lullwatch_device.config.plan import Plan, load_plan
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.system.state_dir import default_state_dir
from lullwatch_models.errors import InputError
from lullwatch_models.occupancy import MAX_CHANNELS

_PREFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_PLAN_FLAGS = {
    "slot_ms": "--slot-ms",
    "frame_slots": "--frame-slots",
    "lead_slots": "--lead-slots",
    "hang_ms": "--hang-ms",
    "false_alarm_rate": "--false-alarm-rate",
    "collision_budget": "--collision-budget",
    "hold_ms": "--hold-ms",
    "gain_db": "--gain",
    "ppm": "--ppm",
    "bias_tee": "--bias-tee",
    "antenna": "--antenna",
    "full_duplex": "--full-duplex",
    "sample_rate_hz": "--rate",
}
_RENAMED_FLAGS = _PLAN_FLAGS | {"duration_s": "--duration", "center_hz": "--center"}


def _hertz(_: type, tokens: Any) -> int:
    text = tokens[0].value
    found = re.fullmatch(r"([\d_.]+(?:e\+?\d)?) ?([kmg]?)(?:hz|sps|s/s)?", text.lower())
    if not found:
        raise ValueError("Write it like 433920000, 433.92M or 250k.")
    return round(float(found[1]) * _PREFIXES[found[2]])


def _share(_: type, tokens: Any) -> float:
    text = tokens[0].value
    if text.endswith("%"):
        return float(text[:-1]) / 100
    if 1 <= (share := float(text)) <= 100:
        raise ValueError(f"For {share:g} in 100, write `{share:g}%` or `{share / 100:g}`.")
    return share


def _typed(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def positive(_: type, value: float | None) -> None:
    if value is not None and not 0 < value < math.inf:
        raise ValueError("It must be a number above 0.")


def _decibels(_: type, value: float | None) -> None:
    if value is not None and not -300 <= value <= 300:
        raise ValueError("It must be a number from -300 to 300.")


SourceName = Annotated[str, Parameter(help=SOURCE_HELP)]
Json = Annotated[bool, Parameter(help="Print JSON.", show_default=False)]
Force = Annotated[bool, Parameter(help="Replace files that already exist.", show_default=False)]
OutputPath = Annotated[Path, Parameter(name=["--output", "-o"], help="The file to write.")]
Baud = Annotated[int, Parameter(help="The port's speed.", validator=positive)]
Flag = Annotated[bool, Parameter(show_default=False)]
Share = Annotated[float | None, Parameter(converter=_share)]
Hertz = Annotated[int | None, Parameter(converter=_hertz)]


@Parameter(name="*", group=Group("Listening", sort_key=2))
@dataclass(frozen=True)
class ListenOptions:
    plan: str | None = None
    """A preset's name or a TOML file: what to listen to. The options below override it."""
    duration_s: Annotated[float | None, Parameter(name="--duration", validator=positive)] = None
    """Stop after this many seconds of signal."""
    seed: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lt=2**63))] = None
    """Seeds simulated traffic, training, and the choice between equal channels."""
    slot_ms: float | None = None
    """The length of one sensing interval. By default 1, or the source's own."""
    frame_slots: int | None = None
    """Slots in the frame that one piece of advice covers. By default 10."""
    lead_slots: int | None = None
    """Slots from the last one heard to the frame. By default, what the source needs."""
    packet_ms: Annotated[float | None, Parameter(validator=positive)] = None
    """Your longest exchange. It picks the slot and the frame, where nothing else does."""
    collision_budget: Share = None
    """The share of TR frames that may collide. By default 0.01."""
    full_duplex: Flag = False
    """The radio senses while it sends, and can stop halfway. Frames that will probably be hit then
    get TS, not WAIT."""
    hold_ms: float | None = None
    """The least time on a channel before a move. By default 1000."""
    gain_db: Annotated[float | None, Parameter(name="--gain")] = None
    """The tuner's gain in dB. By default 30."""
    ppm: int | None = None
    """The error of the receiver's crystal. By default it is measured, and remembered."""
    bias_tee: Flag = False
    """Power an amplifier through the antenna socket."""
    antenna: str | None = None
    """Which input of a SoapySDR device to use."""
    hang_ms: float | None = None
    """Keep a channel busy for this long after a signal, to bridge on-off keying."""
    false_alarm_rate: Share = None
    """The share of idle slots that the detector may call busy. By default 0.0001."""
    sample_rate_hz: Annotated[int | None, Parameter(name="--rate", converter=_hertz)] = None
    """The sample rate, such as 250k."""
    center_hz: Annotated[int | None, Parameter(name="--center", converter=_hertz)] = None
    """The centre frequency, such as 433.92M."""
    channels: Annotated[
        int | None, Parameter(validator=validators.Number(gte=1, lte=MAX_CHANNELS))
    ] = None
    """Without a plan: split the band into this many channels. By default 8; 32 for a sweep log."""
    format: Literal["cu8", "cs8", "cu16", "cs16", "cf32", "cf64"] | None = None
    """How raw IQ is stored, if its name does not say. For standard input, by default cu8."""
    threshold_db: Annotated[float | None, Parameter(validator=(positive, _decibels))] = None
    """In a sweep log: how far over the floor is busy. By default 6."""
    floor_db: Annotated[float | None, Parameter(validator=_decibels)] = None
    """In a sweep log: the noise floor, in the log's own dB. By default it is estimated."""
    iq: Flag = False
    """Run a scenario as 8-bit IQ, through the detector."""
    realtime: Flag = False
    """Play a file or scenario against the clock."""

    def arguments(self) -> list[str]:
        """These options as they would be typed."""
        words = []
        for option in fields(self):
            value = getattr(self, option.name)
            flag = _RENAMED_FLAGS.get(option.name, f"--{option.name.replace('_', '-')}")
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                text = _typed(value)
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
        return words

    def settings(self, state_dir: Path | None = None) -> SourceSettings:
        others = {"plan", "plan_name", "state_dir", "seek_chirps"}
        names = {one.name for one in fields(SourceSettings)} - others
        given = {name: getattr(self, name) for name in names}
        return SourceSettings(
            self.merged_plan(), self.plan, state_dir=state_dir or default_state_dir(), **given
        )

    def merged_plan(self) -> Plan:
        plan = Plan() if self.plan is None else load_plan(self.plan)
        for key, flag in _PLAN_FLAGS.items():
            if (value := getattr(self, key)) is not None and value is not False:
                try:
                    msgspec.convert({key: value}, Plan)
                except msgspec.ValidationError as error:
                    bound = re.sub(r".*` ((of length )?[<>]=? \S+).*", r"\1", str(error))
                    problem = f"`{flag} {_typed(value)}` is out of range."
                    raise InputError(problem, f"Give a value {bound}.") from error
                plan = msgspec.structs.replace(plan, **{key: value})
        if self.packet_ms and not self.frame_slots:  # What is typed comes before the plan's frame.
            plan = msgspec.structs.replace(plan, frame_slots=None)
        if self.channels and plan.channels:
            raise InputError("`--channels` and `--plan` both set the channels.", "Drop one.")
        return plan
