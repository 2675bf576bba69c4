"""Histories made up for tests."""

import numpy as np

from lullwatch_device.history.entries import HistoryBatch, HistoryEntry, ListeningSetup
from lullwatch_device.history.figures import ChannelFigures, pack

SETUP = ListeningSetup("rtlsdr:", (868_100_000, 868_300_000))
MIDNIGHT_S = 1_800_057_600  # 2027-01-16, in UTC.


def minute(number, duty=0.1, noise=-60.0, *, run=1, setup=SETUP, start_s=MIDNIGHT_S, **more):
    duty, noise, heard = (np.full(len(setup.channels_hz), one) for one in (duty, noise, 1.0))
    words = pack(ChannelFigures(duty, duty, np.minimum(2 * duty, 1), heard, noise, noise))
    at_s = start_s + 60 * number
    faults_s, link = more.get("faults_s", {}), more.get("link", {})
    return HistoryEntry(run, number, setup, at_s, at_s + 60, 60, words, faults_s, link)


def batch(entries, events=(), start_s=MIDNIGHT_S):
    return HistoryBatch(entries[0].run, start_s, list(entries), list(events))
