"""Plays one scene with both schemes, in ns-3 and in `link`'s simulator."""

import random

import numpy as np

from benchmarks.judge.neighbours import Neighbours
from benchmarks.judge.ns3 import Ns3
from benchmarks.judge.scenes import DURATION_S, OUR_DBM, Scene, Setup
from benchmarks.judge.stations import FollowerBoard, SharedLine, Stations
from benchmarks.scenes import bundle
from lullwatch_device.config.plan import Plan
from lullwatch_device.config.timing import Timing
from lullwatch_device.policy.advisor import Advisor
from lullwatch_device.wire.advice_lines import DEFAULT_BAUD
from lullwatch_models.occupancy import Cells
from lullwatch_sim.api import simulate
from lullwatch_sim.emitters import Emitter
from lullwatch_sim.link import rivals
from lullwatch_sim.link.air import Air
from lullwatch_sim.link.log import Log
from lullwatch_sim.link.network import Network
from lullwatch_sim.link.schemes import CSMA, OURS, AgentSetup, play_followers
from lullwatch_sim.link.scores import Score
from lullwatch_sim.link.study import Study
from lullwatch_sim.link.traffic import LinkSettings
from lullwatch_sim.link.wire import WiredAgent, dongle_horizon
from lullwatch_sim.scenario import Scenario
from lullwatch_sim.source import Simulation
from lullwatch_sim.traffic import misread

THRESHOLD_DBM = -96.6
"""The agent's is that of ns-3's channel check, 10 dB over its receiver's sensitivity."""


class Ns3Receiver(Air):
    """The agent's receiver: a threshold on ns-3's energy, with the scenario's sensing errors.

    It hears our stations too, so it tells the agent nothing of the neighbours while they send.
    """

    def __init__(self, like: Air, ns3: Ns3, seed: int) -> None:
        super().__init__(like.recording)
        self._ns3, self._errors_rng = ns3, np.random.default_rng(seed)

    def cells(self, rows: slice) -> Cells:
        loud = self._ns3.heard_dbm(rows)[:, np.newaxis] > THRESHOLD_DBM
        return misread(loud, self.recording.band.errors, self._errors_rng)


def in_link(scene: Scene, seeds: int) -> dict[str, Score]:
    study = Study(scene.link, same_band=False)
    for seed in range(seeds):
        air = _air(scene.emitters, seed)
        ours = play_followers(air, scene.link, _agent_setup(air, scene.link), seed)
        study.add(air, seed, {CSMA: rivals.Csma.play(air, scene.link, 0, seed), OURS: ours})
    return study.scores


def in_ns3(scene: Scene, setup: Setup, seeds: int) -> dict[str, Score]:
    study = Study(scene.link, same_band=False)
    for seed in range(seeds):
        empty = _air((), seed)
        logs = {scheme: _play_ns3(scene, setup, empty, scheme, seed) for scheme in (CSMA, OURS)}
        study.add(empty, seed, logs)
    return study.scores


def _play_ns3(scene: Scene, setup: Setup, empty: Air, scheme: str, seed: int) -> Log:
    """`empty` gives only the band's description and its length."""
    ns3, network = Ns3(seed, empty.slot_ms, OUR_DBM), Network(empty, scene.link, seed)
    neighbours = Neighbours(ns3, scene.emitters, setup, empty.duration_ms, seed)
    stations = Stations(ns3, network, neighbours.note_packet)
    if scheme == CSMA:
        for station in range(scene.link.stations):
            ns3.spawn(stations.csma(station, ns3.add_mac(OUR_DBM, setup.backoff_exponents)))
    else:
        line = SharedLine(_wired_agent(Ns3Receiver(empty, ns3, seed), scene.link, seed))
        for station in range(scene.link.stations):
            radio = ns3.add_phy(OUR_DBM)
            ns3.spawn(FollowerBoard(stations, station, radio, line, setup.backoff_us).run())
    ns3.run(empty.duration_ms)
    return network.log


def _air(emitters: tuple[Emitter, ...], seed: int) -> Air:
    scenario = Scenario(emitters)
    return Air(simulate(scenario, DURATION_S, seed), Simulation(scenario, seed))


def _agent_setup(air: Air, link: LinkSettings) -> AgentSetup:
    timing = Timing(Plan(), bundle().bundle.manifest.valid_for, link.packet_ms)
    return AgentSetup(bundle().forecaster, dongle_horizon(timing, air.slot_ms, DEFAULT_BAUD))


def _wired_agent(air: Air, link: LinkSettings, seed: int) -> WiredAgent:
    band, setup = air.recording.band, _agent_setup(air, link)
    advisor = Advisor(band, setup.horizon, setup.make_forecaster(band, setup.horizon), setup.rules)
    return WiredAgent(advisor, air, setup.baud, random.Random(seed).random(), link.advice_delay_ms)
