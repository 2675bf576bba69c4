import numpy as np

from benchmarks.detector import score_recording


def test_decoded_bursts_read_busy_and_little_else_does(recordings):
    scores = [score_recording(path) for path in (recordings / "iq").glob("*.cu8")]
    assert np.concatenate([score.burst_coverage for score in scores]).min() >= 0.1
    assert np.nanmedian([score.busy_elsewhere for score in scores]) <= 0.05
