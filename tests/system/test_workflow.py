"""From a source to a trace, a bundle, a score and advice, as a user would go."""

import hashlib
import json
import signal
import time
import tomllib

import numpy as np
import pytest

from lullwatch_device.formats.trace.reader import TraceSource
from lullwatch_host.cli.main import run
from tests.support.command import advice_in, report, start, succeed


def cells_of(path):
    return np.concatenate([block.cells for block in TraceSource(path).blocks()])


def test_a_recorded_iq_file_shows_its_bursts_from_the_first_slot(iq_file, tmp_path):
    succeed("record", iq_file, "-o", tmp_path / "a.csv.gz")
    cells = cells_of(tmp_path / "a.csv.gz")
    phase = np.arange(len(cells)) % 100
    assert (cells[phase > 70, 6] == 1).all()
    assert (cells[(phase > 1) & (phase < 69)] == 0).mean() > 0.999


def test_a_recording_that_is_stopped_is_whole(tmp_path):
    path = tmp_path / "a.csv.gz"
    recorder = start("record", "sim:tdma", "--realtime", "-o", path)
    while not path.exists() or path.stat().st_size < 1000:
        assert recorder.poll() is None
        time.sleep(0.05)
    recorder.send_signal(signal.SIGTERM)
    said, errors = recorder.communicate(timeout=20)
    assert (recorder.returncode, errors) == (0, "")
    assert f"{len(cells_of(path)) / 1000:g} s" in said


def test_a_printed_preset_is_a_plan(tmp_path):
    text = succeed("plan", "eu868")
    unnamed = text.partition("names = [")[0]
    (tmp_path / "mine.toml").write_text(unnamed.replace("count = 8", "count = 3"))
    assert tomllib.loads(text)["channels"]["count"] == 8
    advice = advice_in(
        succeed(
            "agent",
            "sim:tdma",
            "--plan",
            tmp_path / "mine.toml",
            "--duration",
            4,
            "--json",
            "--per-channel",
        )
    )
    assert [(one["slot"], len(one["risks"])) for one in advice] == [
        (40 * n, 3) for n in range(1, 11)
    ]


@pytest.fixture
def here(capfd):
    """Runs a command in this process, which loads TensorFlow only once, and gives its JSON."""

    def report_of(*arguments):
        status = run([*map(str, arguments), "--json"])
        output, errors = capfd.readouterr()
        assert status == 0, errors
        return json.loads(output)

    return report_of


def train_and_advise(here, source, tmp_path, *options):
    trace, bundle = tmp_path / "site.csv.gz", tmp_path / "site.lull"
    succeed("record", source, "-o", trace, *options)
    trained = here("train", trace, "-o", bundle)
    scores = trained["scores"]
    assert trained["id"] == hashlib.sha256(bundle.read_bytes()).hexdigest()
    assert here("inspect", bundle)["id"] == trained["id"]
    assert "detector" in trained["provenance"]["labels"]
    assert scores["int8"]["auc"] > max(scores["float"]["auc"] - 0.01, scores["duty"]["auc"] + 0.1)
    gain = scores["int8"]["brier_skill"] - scores["default"]["brier_skill"]
    assert gain > -0.02
    assert ("no better" in trained["verdict"]) == (gain < 0.01)

    ours, default = (
        succeed("agent", trace, "--json", *model) for model in (["--model", bundle], [])
    )
    assert trained["id"] in ours
    assert len(advice_in(ours)) == len(advice_in(default)) > 1000
    assert advice_in(ours) != advice_in(default)


def test_record_train_and_advise_on_a_scenario(here, tmp_path):
    train_and_advise(here, "sim:multirate", tmp_path, "--duration", 40)


def test_record_train_and_advise_on_a_real_trace(here, recordings, tmp_path):
    train_and_advise(here, recordings / "traces" / "periodic_interferers.csv.gz", tmp_path)


@pytest.mark.parametrize(("name", "ratio"), [("tdma", 0.97), ("multirate", 0.87)])
def test_trained_at_the_site_it_nears_always_tr_in_closed_loop(here, name, ratio, tmp_path):
    """Always-TR pays for no guards, and makes no pauses to listen."""
    here("train", f"sim:{name}", "--lead-slots", 0, "-o", tmp_path / "a.lull")
    source = f"sim:{name}", "--closed-loop", "--full-duplex", "--seed", 1, "--seeds", 1
    mode = here("eval", *source, "--model", tmp_path / "a.lull")["modes"]["model"]
    assert mode["throughput_ratio"] >= ratio
    assert mode["collision_rate"] <= 0.012


def test_training_from_nothing_is_repeatable_in_another_process(here, tmp_path):
    first = here("train", "--synthetic", 2, "-o", tmp_path / "a")
    second = report("train", "--synthetic", 2, "-o", tmp_path / "b")
    assert first["id"] == second["id"]
    assert first["scores"]["int8"]["auc"] > 0.6


@pytest.mark.parametrize(("name", "magic"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml")])
def test_eval_prints_every_baseline_and_draws_its_plot(tmp_path, name, magic):
    text = succeed("eval", "sim:crowded", "--duration", 6, "--seeds", 2, "--plot", tmp_path / name)
    for words in (
        "always TR",
        "always TS",
        "persistence",
        "hazard table",
        "perfect foresight",
        "±",
    ):
        assert words in text
    assert "This band is predictable" in text
    assert (tmp_path / name).read_bytes().startswith(magic)


def test_eval_scores_the_advice_that_the_agent_gives():
    arguments = "sim:beacon", "--duration", 20, "--seed", 3
    advice = advice_in(succeed("agent", *arguments, "--json"))
    modes = [one["mode"] for one in advice if 4000 <= one["slot"] < 20_000]
    scores = report("eval", *arguments, "--seeds", 1)["modes"]["model"]
    assert scores["tr_share"] == pytest.approx(modes.count("TR") / len(modes), abs=1e-9)
