"""A client that we did not write. benchmarks/kiss.py counts the losses over a longer run."""

import pytest

from tests.device.follower.kiss.modems import PERSISTENCE, SLOT_TIME
from tests.device.follower.kiss.reticulum import exchange
from tests.support.bands import simulated

pytestmark = pytest.mark.realtime


def test_two_reticulum_instances_exchange_data_through_bridges(tmp_path):
    band = simulated("three", 60)
    result = exchange(tmp_path, band, 8, 0.15, bridged=True, meshcore=(False, True))
    sender, _ = result.channel.modems
    packets = [one for one in result.channel.log if one.modem is sender]
    # Whatever the band let through was decrypted, so no byte of it was changed.
    assert len(packets) == 8
    assert sorted(result.received) == [n for n, one in enumerate(packets) if not one.is_lost]
    assert len(result.proved) >= 3
    for modem, counts in zip(result.channel.modems, result.counts, strict=True):
        assert not any(counts[cause] for cause in ("queue_full", "malformed", "unsendable"))
        # Reticulum's own defaults, which the modem got only at the end.
        assert [one[1] for one in modem.given if one[0] == PERSISTENCE][-2:] == [255, 64]
        assert modem.parameters[SLOT_TIME] == 2
