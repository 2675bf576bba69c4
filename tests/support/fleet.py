"""Hand-made messages, and a whole fleet run in simulated time with no broker."""

import heapq
import json
from dataclasses import dataclass

import numpy as np

from lullwatch_device.policy.advisor import Advisor, Rules
from lullwatch_device.services.fleet.digest import Digest
from lullwatch_device.services.fleet.messages import ForecastMessage, Layout, encode
from lullwatch_device.services.fleet.topics import Leaf
from lullwatch_device.values.advice import Mode
from lullwatch_device.values.stream import Block
from lullwatch_host.fuse.fusion import Fuser
from lullwatch_host.fuse.roster import Roster
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.source import Simulation
from lullwatch_sim.traffic import misread
from tests.support.bands import band, fixed_model

SERVER = "5" * 12
RUN = "a" * 12
PERIOD_SLOTS = 250


def layout(channels):
    return Layout(band(channels).channels_hz, 1.0, 10)


def forecast_message(risk, seq, echo, *, run=RUN, live=True, frame_slots=10, **summary):
    """Written from docs/protocol.md, with none of the code that reads it."""
    count = len(risk)
    channels = {
        "status": "OK",
        "risk": risk,
        "starts_idle": [1.0] * count,
        "idle_ms": [500.0] * count,
        "span_ms": 250,
        "busy": [0.0] * count,
        "hit": [0.0] * count,
    }
    plan = {"channels_hz": band(count).channels_hz, "slot_ms": 1, "frame_slots": frame_slots}
    message = {"version": 1, "run": run, "seq": seq, "live": live, "echo": echo, "plan": plan}
    return json.dumps(message | {"channels": channels | summary}).encode()


@dataclass(frozen=True)
class Tally:
    """Frames that the radio sent: those advised TR or TS whose first slot was idle."""

    sent: int
    collisions: int
    tr: int
    tr_collisions: int


def tally(advice, truth, skipped_slots=0):
    counts = np.zeros(4, dtype=int)
    for one in advice:
        first = one.slot + skipped_slots
        if one.mode != Mode.WAIT and first + 10 <= len(truth) and not truth[first, one.channel]:
            hit, tr = truth[first : first + 10, one.channel].any(), one.mode == Mode.TR
            counts += [True, hit, tr, hit and tr]
    return Tally(*counts.tolist())


def rehearse(sources, duration_s, seed, budget=0.01):
    """The tallies of the first sensor alone and of the fleet, against all that was on the air.

    Each sensor starts at its own moment and misreads on its own, and each way through the broker
    takes 5 to 300 ms.
    """
    rng, slots = np.random.default_rng(seed), 1000 * duration_s
    whole = Simulation(load_scenario(sources[0].partition("@")[0]), seed)
    truth, plan = whole.traffic().read(slots), Layout(whole.channels.centers_hz, 1.0, 10)
    rules, horizon, mail, alone = Rules(budget), Horizon(10, 20), [], None
    for number, source in enumerate(sources):
        scenario, late = load_scenario(source), int(rng.integers(PERIOD_SLOTS))
        cells = misread(Simulation(scenario, seed).traffic().read(slots), scenario.errors, rng)
        heard = Band(plan.channels_hz, 1.0, scenario.errors)
        advisor = Advisor(heard, horizon, fixed_model().forecaster(heard, horizon), rules)
        digest, advice = Digest(plan, scenario.errors), []
        for seq, first in enumerate(range(late, slots - PERIOD_SLOTS, PERIOD_SLOTS)):
            block = Block(first - late, cells[first : first + PERIOD_SLOTS])
            for one in advisor.advise(block):
                digest.note(one)
                advice.append(one)
            digest.hear(block)
            now_ms, (down_ms, up_ms) = first + PERIOD_SLOTS, rng.integers(5, 300, 2).tolist()
            echo = {SERVER: max(now_ms - down_ms, 0) // PERIOD_SLOTS * PERIOD_SLOTS}
            payload = encode(ForecastMessage(1, RUN, seq, True, echo, plan, digest.take()))
            heapq.heappush(mail, ((now_ms + up_ms) / 1000, f"sensor {number}", payload))
        alone = alone or tally(advice, truth, late)

    roster, fused = Roster(SERVER, rehearsal=False), []
    fuser = Fuser(roster, plan, rules, quorum=1)
    for slot in range(100, slots, 10):
        now_s = (slot - fuser.horizon.lead_slots) / 1000
        while mail and mail[0][0] <= now_s:
            at_s, name, payload = heapq.heappop(mail)
            outcome = roster.receive(name, Leaf.FORECAST, payload, False, at_s)
            if outcome in roster.fused(at_s):
                fuser.hear(outcome, at_s)
        fused.append(fuser.advise(slot, now_s))
    return alone, tally(fused, truth)
