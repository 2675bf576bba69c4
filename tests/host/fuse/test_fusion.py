import pytest

from lullwatch_device.policy.advisor import Rules
from lullwatch_device.services.fleet.topics import Leaf
from lullwatch_device.values.advice import KeepOff, Mode, Pin
from lullwatch_device.values.status import Status
from lullwatch_host.fuse.fusion import Fuser
from lullwatch_host.fuse.roster import Roster
from lullwatch_models.errors import InputError
from lullwatch_sim.scenario import load_scenario
from lullwatch_sim.source import Simulation
from tests.support.fleet import SERVER, forecast_message, layout, rehearse

QUIET = {"risk": [0.001, 0.002]}


class Server:
    def __init__(self, quorum=1):
        self.roster = Roster(SERVER, rehearsal=False)
        self.fuser = Fuser(self.roster, layout(2), Rules(), quorum)
        self.now_ms = 0

    def run(self, duration_s, **sensors):
        """The advice while each of `sensors` repeats its message."""
        advice, first_ms = [], self.now_ms
        self.now_ms += 1000 * duration_s
        for ms in range(first_ms, self.now_ms, 10):
            for name, fields in sensors.items() if ms % 250 == 0 else ():
                payload = forecast_message(seq=ms, echo={SERVER: ms}, **fields)
                member = self.roster.receive(name, Leaf.FORECAST, payload, False, ms / 1000)
                self.fuser.hear(member, ms / 1000)
            advice.append(self.fuser.advise(ms + 50, ms / 1000))
        return advice


def test_each_value_comes_from_the_sensor_for_which_it_is_worst():
    a = {"risk": [0.1, 0.02], "starts_idle": [0.9, 0.7], "idle_ms": [80, 30]}
    b = {"risk": [0.03, None], "starts_idle": [0.6, None], "idle_ms": [50, None], "hit": [0.2, 0]}
    forecast = Server().run(1, a=a, b=b)[-1].forecast
    assert forecast.ravel() == pytest.approx([0.2, 0.02, 0.6, 0.7, 50, 30])


def test_advice_stops_within_two_seconds_of_the_last_message():
    server = Server()
    assert {(one.mode, one.status) for one in server.run(1)} == {(Mode.WAIT, Status.STALE)}
    assert server.run(10, a=QUIET)[-1].mode == Mode.TR
    silence = server.run(3)  # The last message was 0.25 s before this.
    assert silence[160].mode == Mode.TR
    assert {(one.mode, one.status) for one in silence[175:]} == {(Mode.WAIT, Status.STALE)}


def test_a_channel_that_too_few_can_see_is_never_advised():
    half_blind = {"risk": [None, 0.3]}
    assert {one.channel for one in Server(quorum=2).run(2, a=QUIET, b=half_blind)} == {1}
    assert {one.mode for one in Server(quorum=2).run(2, a=QUIET)} == {Mode.WAIT}
    assert {one.mode for one in Server().run(2, a=QUIET | {"status": "NO_SDR"})} == {Mode.WAIT}


def test_a_channel_that_one_sensor_hears_fill_up_is_left_at_once():
    server = Server()
    assert server.run(5, a=QUIET, b={"risk": [0.001, 0.02]})[-1].channel == 0
    jammed = server.run(1, a=QUIET, b={"risk": [0.001, 0.02], "busy": [1, 0]})
    assert {one.channel for one in jammed[6:]} == {1}


@pytest.mark.parametrize("status", ["OVERLOAD", "JAMMED"])
def test_a_sensor_that_a_signal_blinds_makes_the_fleet_wait(status):
    server, loud = Server(), {"risk": [None, None], "status": status}
    assert server.run(10, a=QUIET, b=QUIET)[-1].mode == Mode.TR
    assert {(one.mode, one.status.name) for one in server.run(5, a=QUIET, b=loud)[6:]} == {
        (Mode.WAIT, status)
    }
    assert {one.mode for one in server.run(20, a=QUIET)} == {Mode.WAIT}
    assert server.run(5, a=QUIET, b=QUIET)[-1].mode == Mode.TR


@pytest.mark.parametrize(
    "then",
    [
        {},
        {"b": {"risk": [None, None], "status": "NO_SDR"}},
        {"b": {"risk": [None, 0.3]}},
        {"b": {"risk": [None, None], "status": "WARMUP", "run": "b" * 12}},
    ],
    ids=["silent", "blind", "blind on one channel", "restarted"],
)
def test_losing_a_sensor_makes_advice_no_bolder_at_once(then):
    server = Server()
    before = server.run(5, a=QUIET, b={"risk": [0.2, 0.3]})[-1]
    assert (before.mode, before.risk) == (Mode.TS, pytest.approx(0.2))
    assert {(one.mode, one.risk) for one in server.run(20, a=QUIET, **then)} == {
        (Mode.TS, before.risk)
    }


def test_a_lost_sensors_last_word_fades_and_its_return_replaces_it():
    server = Server()
    server.run(1, a=QUIET, b={"risk": [0.2, 0.3]})
    server.now_ms = 90_000
    assert server.run(1, a=QUIET)[-1].risk == pytest.approx(0.1, abs=0.005)
    assert server.run(1, a=QUIET, b=QUIET | {"run": "b" * 12})[-1].risk == pytest.approx(0.001)
    server.run(1, a=QUIET, c={"risk": [0.2, 0.3]})
    server.now_ms += 120_000
    assert server.run(1, a=QUIET)[-1].risk == pytest.approx(0.001)


def test_a_frame_that_will_probably_be_hit_gets_wait():
    assert Server().run(1, a={"risk": [0.5, 0.9]})[-1].mode == Mode.WAIT


def test_tr_is_withheld_where_sensors_hear_more_hits_than_they_forecast():
    advice = Server().run(20, a=QUIET, b={"risk": [0.001, 0.001], "hit": [0.02, 0.02]})
    assert {one.mode for one in advice} == {Mode.TS}


def test_a_keep_off_names_only_traffic_that_some_sensor_misses():
    server, shared = Server(), {"risk": [0.3, 0.001]}
    server.run(1, a=shared, b=shared)
    assert server.fuser.keep_off(1) is None
    server.run(1, a=shared, b={"risk": [0.6, 0.001]})
    assert server.fuser.keep_off(2).channels_hz == {433_100_000}
    assert server.fuser.keep_off(5).channels_hz == {433_100_000}  # Silence lifts nothing at once.
    assert server.fuser.keep_off(125) is None


def test_a_keep_off_leaves_the_fleet_its_best_channel():
    server = Server()
    server.run(1, a=QUIET, b={"risk": [0.4, 0.2]})
    assert server.fuser.keep_off(1).channels_hz == {433_100_000}


def test_the_radios_orders_are_obeyed_and_its_keep_off_is_passed_on():
    server = Server()
    server.fuser.obey(KeepOff(0, 5000), 0)
    assert server.run(1, a=QUIET)[-1].channel == 1
    assert server.fuser.keep_off(1).channels_hz == {433_100_000}
    server.fuser.obey(Pin(0), 1)
    last = server.run(1, a=QUIET)[-1]
    assert (last.channel, last.mode, last.best) == (0, Mode.WAIT, 1)


def test_a_place_misses_its_hidden_emitter_and_nothing_else():
    whole, valley = (
        Simulation(load_scenario(name), seed=3).traffic().read(30_000)
        for name in ("hidden", "hidden@valley")
    )
    assert (whole[:, 1:] == valley[:, 1:]).all()
    assert (whole[:, 0].mean(), valley[:, 0].mean()) == pytest.approx((0.2, 0), abs=0.03)
    with pytest.raises(InputError, match="valley"):
        load_scenario("hidden@vally")


def test_fusing_halves_the_collisions_of_a_sensor_that_misses_an_emitter():
    alone, fused = rehearse(["hidden@valley", "hidden", "hidden"], duration_s=60, seed=0)
    assert fused.collisions <= alone.collisions / 2
    assert fused.tr_collisions <= alone.tr_collisions / 2
    # Not by holding back: it sends as much, a good part of it as TR, and within the budget.
    assert fused.sent >= alone.sent
    assert fused.tr >= fused.sent / 3
    assert fused.tr_collisions <= 0.01 * fused.tr
