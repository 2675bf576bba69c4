"""Opens IQ that was recorded at one tuning: a raw, WAV or SDRangel file, or standard input."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from lullwatch_device.agent.sources.opener import Opened, Opener
from lullwatch_device.formats.iq.raw import IqFile, StandardInput
from lullwatch_device.formats.iq.sdriq import SdriqFile
from lullwatch_device.formats.iq.wav import WavFile, is_wav
from lullwatch_device.values.stream import IqSource


def open_raw(opener: Opener, path: Path) -> Opened:
    given = opener.settings
    iq = IqFile(
        path, sample_rate_hz=given.sample_rate_hz, center_hz=given.center_hz, format=given.format
    )
    return replace(open_recorded(opener, iq), files=(iq.note,) if iq.note else ())


def open_standard_input(opener: Opener) -> Opened:
    given = opener.settings
    iq = StandardInput(
        sample_rate_hz=given.sample_rate_hz, center_hz=given.center_hz, format=given.format
    )
    return open_recorded(opener, iq)


def open_wav(opener: Opener, path: Path) -> Opened:
    given = opener.settings
    if given.format and not (path.is_file() and is_wav(path)):
        return open_raw(opener, path)
    iq = WavFile(
        path, sample_rate_hz=given.sample_rate_hz, center_hz=given.center_hz, format=given.format
    )
    return replace(open_recorded(opener, iq), start_time=iq.start_time)


def open_sdriq(opener: Opener, path: Path) -> Opened:
    given = opener.settings
    iq = SdriqFile(path, sample_rate_hz=given.sample_rate_hz, center_hz=given.center_hz)
    return replace(open_recorded(opener, iq), start_time=iq.start_time)


def open_recorded(opener: Opener, iq: IqSource) -> Opened:
    with ExitStack() as on_failure:
        on_failure.callback(iq.close)
        channels = opener.planned_channels(iq.capture.center_hz) or opener.split(iq.capture)
        opened = opener.detected(iq, channels)
        on_failure.pop_all()
    return opened
