"""The researcher's commands, as a researcher would run them."""

import csv
import json
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lullwatch_models.bundle.archive import read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.horizon import Horizon
from lullwatch_sim.api import read_trace
from lullwatch_sim.papers.nn_ams import Link
from lullwatch_sim.papers.nn_ams_slots import play
from lullwatch_sim.scoring.evaluation import Setting, replay
from tests.support.bands import simulated
from tests.support.browser import AWKWARD, PHONE, browser, visit  # noqa: F401
from tests.support.bundles import GOOD, edited, replace
from tests.support.command import advice_in, assert_refused, report, run, succeed

API_PAGE = Path(__file__).parents[2] / "docs" / "training.md"
SHORT = "--duration", 10, "--seeds", 1


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def example(first_line):
    block = re.search(rf"^    {first_line}\n(?:(?:    .*)?\n)+", API_PAGE.read_text(), re.M)
    return textwrap.dedent(block[0])


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "paper.lull"
    assert "Algorithm 1" in succeed("train", "sim:tdma", "--recipe", "paper", "-o", path)
    return path


def test_the_paper_bundle_holds_the_papers_nets_and_runs_on_the_agent(paper):
    about = report("inspect", paper)
    assert (about["mode"]["layers"], about["channel"]["layers"]) == (
        [75, 15, 20, 1],
        [16, 15, 20, 2],
    )
    assert (about["valid_for"]["lead_slots"], about["provenance"]["examples"]) == ([0, 0], 1000)
    assert about["scores"]["int8"]["pe"] == pytest.approx(about["scores"]["float"]["pe"], abs=0.005)

    advice = advice_in(succeed("agent", "sim:tdma", "--model", paper, "--duration", 5, "--json"))
    assert {one["mode"] for one in advice} == {"TR", "TS"}
    in_tr = [one for one in advice if one["mode"] == "TR"]
    assert np.mean([one["risk"] for one in in_tr]) < 0.1
    assert 15 < np.mean([one["idle_ms"] for one in in_tr]) < 40


def test_the_papers_sizes_are_options(tmp_path):
    sizes = "--history-slots", 20, "--tau-slots", 4, "--sets", 300, "--frame-slots", 5
    arguments = "sim:csit", "--recipe", "paper", "--duration", 10, "--lead-slots", 2, *sizes
    about = report("train", *arguments, "-o", tmp_path / "a.lull")
    assert (about["mode"]["layers"][0], about["channel"]["layers"][0]) == (20, 8)
    assert about["valid_for"] == {"slot_ms": 1, "frame_slots": [5, 5], "lead_slots": [2, 2]}
    assert about["provenance"]["examples"] == 300


def test_in_closed_loop_the_agent_follows_algorithm_1(paper):
    model, recording = LoadedBundle(read_bundle(paper)), simulated("tdma", 10, seed=5)
    setting = Setting(Horizon(10, 0), closed_loop=True, radio_is_sensor=True)
    agent = replay(recording, model.forecaster, setting).whole()
    # The agent takes the time before it started to have been busy.
    readings = np.concatenate([np.ones((65, 1), dtype=bool), recording.cells > 0])
    played = play(Link(), readings, model.mode_net, np.random.default_rng(0))
    assert (played.tr & played.busy.any(axis=1)).any()
    np.testing.assert_array_equal(agent.mode[:-1] == "TR", played.wants_tr[:, 0])


def test_eval_puts_a_paper_bundle_beside_the_default_at_the_lead_they_share(paper):
    both = report("eval", "sim:tdma", *SHORT, "--model", "default", "--model", paper)
    alone = report("eval", "sim:tdma", *SHORT, "--model", paper)
    assert (both["lead_slots"], list(both["models"])) == (0, ["default", "paper"])
    assert both["forecasts"]["paper"] == alone["forecasts"]["model"]
    assert both["forecasts"]["paper"]["auc"] > 0.9
    assert "`paper` picks TR by its own rule" in both["verdict"]


def test_a_predictor_from_the_manual_is_scored_and_dumped(tmp_path):
    (tmp_path / "mine.py").write_text(example("# mine.py") + "print('chatter')\n")
    (tmp_path / "=1+1,x.lull").write_bytes(GOOD.data)
    succeed("record", "sim:tdma", "--duration", 10, "-o", tmp_path / "a.csv")
    contenders = "--model", "default", "--model", "=1+1,x.lull", "--predictor", "mine:OnePeriodAgo"
    arguments = "eval", "a.csv", *contenders, "--dump", "frames.csv", "--json"
    scores = json.loads(succeed(*arguments, cwd=tmp_path))["forecasts"]

    rows = rows_of(tmp_path / "frames.csv")
    cells = read_trace(tmp_path / "a.csv").cells[:, 0]
    assert [int(row["hit"]) for row in rows] == cells[2000:].reshape(-1, 10).max(axis=1).tolist()
    scored = [row for row in rows if row["scored"] == "1"]
    for name in ("OnePeriodAgo", "=1+1,x", "duty"):
        hit, risk = ([float(row[key]) for row in scored] for key in ("hit", f"risk:{name}"))
        assert roc_auc_score(hit, risk) == pytest.approx(scores[name]["auc"], abs=1e-4)
    assert scores["OnePeriodAgo"]["auc"] > 0.9
    assert_refused(run(*arguments, cwd=tmp_path), 2, "--force")


def test_the_python_example_prints_what_the_manual_says(tmp_path):
    (tmp_path / "mine.py").write_text(example("# mine.py"))
    script = example("# study.py")
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == re.findall(r"print\(.*  # (.*)", script), done.stderr
    assert done.stdout


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("eval sim:tdma --predictor mine", "module:Class"),
        ("eval sim:tdma --predictor gone:Mine", "No module named 'gone'"),
        ("eval sim:tdma --predictor mine:Other", "no attribute 'Other'"),
        ("eval sim:tdma --predictor mine:Mine", "(band, horizon)"),
        ("eval sim:tdma --model default --model far.lull", "far is for 300"),
        ("eval sim:tdma --model far.lull --dump far.lull --force", "also the input"),
        ("train sim:tdma -o a.lull --sets 500", "--recipe paper"),
        ("train --synthetic 2 -o a.lull --recipe paper", "Give a source"),
        ("train sim:tdma -o a.lull --recipe paper --duration 8", "--sets"),
        ("reproduce -o mine.py", "can't be made a folder"),
        ("reproduce -o .", "--force"),
    ],
)
def test_bad_input(tmp_path, command, words):
    (tmp_path / "mine.py").write_text("class Mine: pass")
    (tmp_path / "index.html").touch()
    far = replace(GOOD.manifest.valid_for, lead_slots=(300, 300))
    (tmp_path / "far.lull").write_bytes(edited(valid_for=far))
    assert_refused(run(*command.split(), cwd=tmp_path), 2, words)


def test_reproduce_writes_every_figure_and_an_honest_page(tmp_path, visit):  # noqa: F811
    claims = report("reproduce", "--quick", "-o", tmp_path)["claims"]
    assert visit((tmp_path / "index.html").as_uri(), PHONE).evaluate(AWKWARD) == []
    figures = [f"nn-ams-fig{n}" for n in (4, 5, 6)] + [f"csit-fig{n}" for n in range(7, 15)]
    page = (tmp_path / "index.html").read_text()
    for name in (*figures, "csit-table2"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert rows_of(tmp_path / f"{name}.csv")
        assert f'id="{name}"' in page
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}

    collisions = {
        (row["scheme"], row["method"]): float(row["collision"])
        for row in rows_of(tmp_path / "nn-ams-fig6.csv")
        if row["frame_slots"] == "10"
    }
    closed, simulated = (
        collisions["NN-AMS", method] / collisions["always TR", method]
        for method in ("paper's closed form", "slot by slot")
    )
    assert 0.08 <= closed <= 0.11
    assert simulated > 0.9
    assert f"<b>{closed:.1%}</b>" in page
    assert f"<b>{simulated:.1%}</b>" in page
    for words, verdict in (("fall to 8%", "does not hold"), ("up to 92%", "holds")):
        assert [one["verdict"] for one in claims if words in one["claim"]] == [verdict]
