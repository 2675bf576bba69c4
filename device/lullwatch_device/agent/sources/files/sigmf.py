"""Opens a SigMF recording, which may have been retuned."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from lullwatch_device.agent.sources.files.iq import open_recorded
from lullwatch_device.agent.sources.opener import DEFAULT_CHANNELS, Opened, Opener
from lullwatch_device.agent.sources.retuned import RetunedSource, split_visits
from lullwatch_device.formats.sigmf.reader import SigmfFile
from lullwatch_device.values.stream import SampleTap
from lullwatch_models.errors import InputError


def open_sigmf(opener: Opener, path: Path) -> Opened:
    settings, table = opener.settings, opener.timing.plan.channels
    iq = SigmfFile(path, sample_rate_hz=settings.sample_rate_hz, center_hz=settings.center_hz)
    if len(iq.visits) == 1:
        return replace(open_recorded(opener, iq), files=iq.paths, start_time=iq.start_time)
    with ExitStack() as on_failure:
        on_failure.callback(iq.close)
        if settings.center_hz is not None and not (table and table.around_center):
            raise InputError(f"{path} has several centre frequencies.", "Drop `--center`.")
        channels = opener.planned_channels(settings.center_hz)
        channels = channels or split_visits(iq.visits, settings.channels or DEFAULT_CHANNELS)
        taps: list[SampleTap] = []
        source = RetunedSource(iq.visits, channels, opener.detect, taps, iq.close)
        on_failure.pop_all()
    captures = tuple(dict.fromkeys(visit.iq.capture for visit in iq.visits))
    return Opened(source, iq, channels, captures, taps, files=iq.paths, start_time=iq.start_time)
