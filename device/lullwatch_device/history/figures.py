"""Packs the channels' figures into an entry, and merges entries."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lullwatch_device.history.entries import NO_WORD, PER_NOISE_DB, PER_SHARE, HistoryEntry
from lullwatch_models.occupancy import Floats

_STEPS = np.array([*[PER_SHARE] * 4, *[PER_NOISE_DB] * 2])[:, None]
_LEAST_POWER = 1e-30


class ChannelFigures(NamedTuple):
    """Each is `(channels,)` or `(entries, channels)`, with NaN for unknown."""

    duty: Floats
    """The busy share of the slots that were heard."""
    busiest_minute: Floats
    peak: Floats
    """These two are the duty of the busiest minute, and of the busiest second."""
    heard: Floats
    """The share of the time that was heard."""
    noise_dbfs: Floats
    noisiest_minute_dbfs: Floats


def pack(figures: ChannelFigures) -> bytes:
    steps = np.array(figures) * _STEPS
    return np.where(np.isnan(steps), NO_WORD, steps.round()).astype("<i2").tobytes()


def unpack(entries: Sequence[HistoryEntry]) -> ChannelFigures:
    """`(entries, channels)`. They must have one setup."""
    words = np.frombuffer(b"".join(entry.words for entry in entries), "<i2")
    words = words.reshape(len(entries), len(_STEPS), -1)
    return ChannelFigures(*np.where(words == NO_WORD, np.nan, words / _STEPS).swapaxes(0, 1))


def merge(entries: Sequence[HistoryEntry]) -> HistoryEntry:
    """One entry in place of several that have one setup. No peak is averaged away."""
    if len(entries) == 1:
        return entries[0]
    each = unpack(entries)
    seconds = np.array([entry.seconds for entry in entries])[:, None]
    figures = ChannelFigures(
        duty=_mean(each.duty, seconds * np.fmax(each.heard, 0.5 / PER_SHARE)),
        busiest_minute=np.fmax.reduce(each.busiest_minute),
        peak=np.fmax.reduce(each.peak),
        heard=_mean(each.heard, seconds),
        noise_dbfs=mean_dbfs(each.noise_dbfs, seconds),
        noisiest_minute_dbfs=np.fmax.reduce(each.noisiest_minute_dbfs),
    )
    return replace(
        entries[-1],
        start_s=min(entry.start_s for entry in entries),
        end_s=max(entry.end_s for entry in entries),
        seconds=float(seconds.sum()),
        words=pack(figures),
        faults_s=_sums(entry.faults_s for entry in entries),
        link=_sums(entry.link for entry in entries),
    )


def mean_dbfs(levels_dbfs: Floats, weights: Floats) -> Floats:
    """A mean of powers, in which a jammer shows however briefly it was on."""
    powers = np.exp(levels_dbfs * (np.log(10) / 10))
    return 10 * np.log10(np.maximum(_mean(powers, weights), _LEAST_POWER))


def ratio(part: Floats, whole: Floats) -> Floats:
    """NaN where there is no whole."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def _mean(values: Floats, weights: Floats) -> Floats:
    is_known = ~np.isnan(values)
    weighted = np.where(is_known, values * weights, 0)
    return ratio(weighted.sum(axis=0), (is_known * weights).sum(axis=0))


def _sums(counts: Iterable[Mapping[str, float]]) -> dict[str, float]:
    total = Counter[str]()
    for some in filter(None, counts):
        total.update(some)
    return {name: round(value, 3) for name, value in total.items()}
