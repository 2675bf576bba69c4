"""The history as CSV: a row for each channel in each entry."""

from collections.abc import Iterable, Iterator

from lullwatch_device.history.entries import HistoryEntry, ListeningSetup, iso_time
from lullwatch_device.history.figures import unpack
from lullwatch_device.history.overview import HistoryReader
from lullwatch_host.display.csv_text import UTF_8_MARK, csv_line

HEADER = ("time", "seconds", "channel", "name", "hz", "duty", "heard", "noise_dbfs", "faults")


def csv_pieces(history: HistoryReader, since_s: float, until_s: float) -> Iterator[bytes]:
    """The file, an entry at a time."""
    channels = {setup: _channel_cells(setup) for setup in history.setups()}
    is_ascii = all(cells.isascii() for some in channels.values() for cells in some)
    yield (b"" if is_ascii else UTF_8_MARK) + f"{csv_line(HEADER)}\n".encode()
    for entry in history.entries(since_s, until_s):
        rows = _rows(entry, channels.get(entry.setup) or _channel_cells(entry.setup))
        yield "".join(rows).encode(errors="replace")


def _channel_cells(setup: ListeningSetup) -> list[str]:
    names = setup.names or [""] * len(setup.channels_hz)
    channels = enumerate(zip(names, setup.channels_hz, strict=True))
    return [csv_line([number, name, hz]) for number, (name, hz) in channels]


def _rows(entry: HistoryEntry, channels: Iterable[str]) -> Iterator[str]:
    start = f"{iso_time(entry.start_s)},{round(entry.seconds, 1):.10g}"
    faults = "; ".join(f"{name} {length_s:g} s" for name, length_s in entry.faults_s.items())
    figures = unpack([entry])
    columns = (
        one[0].tolist() for one in (figures.duty, figures.heard.round(2), figures.noise_dbfs)
    )
    for channel, duty, heard, noise_dbfs in zip(channels, *columns, strict=True):
        numbers = f"{duty:g},{heard:g},{noise_dbfs:g}".replace("nan", "")
        yield f"{start},{channel},{numbers},{faults}\n"
