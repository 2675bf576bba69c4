"""LoRa under the noise, through the command line."""

import numpy as np
import pytest

from lullwatch_sim.api import read_trace, simulate
from tests.device.sensing.lora import LoraAir
from tests.support.command import report, succeed


@pytest.fixture(scope="module")
def eu868(tmp_path_factory):
    """Channel 2 of the preset holds an SF11 packet from 1 s to 2.3 s, 16 dB under the noise."""
    air = LoraAir(3, (-300_000,), rate_hz=2_400_000)
    air.packet(0, 11, -16, 1.0, 80)
    path = tmp_path_factory.mktemp("lora") / "band_867.8M_2400k.cu8"
    air.iq().tofile(path)
    return path


def test_survey_gives_the_share_and_level_of_each_spreading_factor():
    channels = report("survey", "sim:lora", "--iq", "--duration", 12)["channels"]
    truth = simulate("lora", 12).truth.mean(axis=0)
    for one in channels:
        assert sum(kind["share"] for kind in one["chirps"]) == pytest.approx(
            truth[one["channel"]], rel=0.15
        )
    levels = {
        kind["spreading_factor"]: kind["snr_db"] for one in channels for kind in one["chirps"]
    }
    assert levels == pytest.approx({7: 6, 9: -11, 12: -19}, abs=1.5)


def test_survey_with_no_plan_says_that_it_hears_chirps(eu868):
    text = " ".join(succeed("survey", eu868).split())
    assert "LoRa chirps were heard" in text
    assert "SF11 125 kHz" in text
    assert "not searched" not in text


def test_survey_says_when_a_capture_is_too_wide_to_search(tmp_path):
    wide = tmp_path / "noise_868M_5000k.cu8"
    np.random.default_rng(0).normal(127.5, 4, 10_000_000).astype(np.uint8).tofile(wide)
    assert "not searched for LoRa" in " ".join(succeed("survey", wide).split())


def test_traces_get_the_true_start_and_end(eu868, tmp_path):
    succeed("record", eu868, "--plan", "eu868", "-o", tmp_path / "recorded.csv")
    succeed("agent", eu868, "--plan", "eu868", "--record", tmp_path / "heard.csv")
    for name in ("recorded.csv", "heard.csv"):
        times, channels = np.nonzero(read_trace(tmp_path / name).cells == 1)
        assert np.mean(channels == 2) > 0.98
        assert (times[channels == 2].min(), times[channels == 2].max()) == pytest.approx(
            (100, 230), abs=3
        )
