from types import SimpleNamespace

import numpy as np
import pytest

from lullwatch_device.agent import swap
from lullwatch_device.agent.core import Agent
from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.services.recent_slots import RecentSlots
from lullwatch_models.bundle.archive import read_bundle
from lullwatch_models.bundle.loaded import LoadedBundle
from lullwatch_models.horizon import Horizon
from tests.released.cases import FILES
from tests.support.bands import blocks_of, fixed_model, simulated

HORIZON = Horizon(10, 20)
SWAP_SLOTS = 3003, 6006


@pytest.fixture(scope="module")
def bundles():
    """The released two have the same inputs, and different nets."""
    released = {name: read_bundle(FILES / f"{name}.lull") for name in ("default", "site")}
    return {name: LoadedBundle(one) for name, one in released.items()} | {"shipped": fixed_model()}


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(swap, "PAUSE_S", 0)


def risks(*runs):
    """By frame. Each run is a bundle and a horizon, and takes over at the next of `SWAP_SLOTS`."""
    recording, ((loaded, horizon), *later), sent = simulated("three", 10), runs, []
    forecaster = loaded.forecaster(recording.band, horizon)
    agent = Agent(Advisor(recording.band, horizon, forecaster, Rules(calibrates=False)))
    recent = RecentSlots(recording.band)
    swapper, swaps = (
        swap.Swapper(agent, recent, loaded, most_seats=8),
        dict(zip(SWAP_SLOTS, later, strict=False)),
    )
    agent.call = lambda job: job()
    agent.listeners.append(recent.hear)
    agent.outputs.append(SimpleNamespace(send=sent.extend))
    for block in blocks_of(recording.cells, [77]):
        if block.first_slot in swaps:
            swapper.swap(*swaps[block.first_slot])
        agent.run([block])
    slots = [outgoing.advice.slot for outgoing in sent]
    assert slots == sorted(set(slots)), "a frame was advised twice"
    return {outgoing.advice.slot: outgoing.advice.risk for outgoing in sent}


def assert_spliced(swapped, *all_along):
    """Between the swaps, the risks are those of each bundle as if it had run from the start."""
    edges = [0, *(slot + 21 for slot in SWAP_SLOTS[: len(all_along) - 1]), np.inf]
    assert list(swapped) == list(all_along[0])
    for number, wanted in enumerate(all_along):
        slots = [slot for slot in swapped if edges[number] <= slot < edges[number + 1]]
        assert [swapped[slot] for slot in slots] == [wanted[slot] for slot in slots]
        assert np.mean([wanted[slot] != all_along[1 - number % 2][slot] for slot in slots]) > 0.3


def test_new_nets_carry_on_with_what_the_estimators_know(bundles, monkeypatch):
    monkeypatch.setattr(swap, "MOST_WARM_UP_SLOTS", 0)  # New estimators would know nothing.
    old, new = (bundles["default"], HORIZON), (bundles["site"], HORIZON)
    assert_spliced(risks(old, new), risks(old), risks(new))


def test_a_bundle_for_older_inputs_can_be_swapped_in_and_out_again(bundles):
    assert bundles["site"].recipe.feature_version < bundles["shipped"].recipe.feature_version
    new, old = (bundles["shipped"], HORIZON), (bundles["site"], HORIZON)
    assert_spliced(risks(new, old, new), risks(new), risks(old), risks(new))


@pytest.mark.parametrize("lead", [3, 47])
def test_estimators_for_a_new_lead_first_hear_the_past(bundles, lead):
    new = bundles["site"], Horizon(10, lead)
    swapped, all_along = risks((bundles["default"], HORIZON), new), risks(new)
    assert list(swapped.items())[-690:] == list(all_along.items())[-690:]
