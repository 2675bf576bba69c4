"""Both ends of a link on mock RadioLib chips, built with sanitizers."""

import random
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from lullwatch_device.follower.steps import Outcome, Role
from tests.device.follower.rig import advice, fault
from tests.support.command import sentence

HERE = Path(__file__).parent
FLAGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
CHIPS = ["SX1262", "SX1262-FSK", "SX1276", "SX1272-FSK", "CC1101", "CC1101-GDO0"]
NEAR, FAR = 0, 1
HOME, THIRD = 8671, 8677  # In units of 100 kHz.


@pytest.fixture(scope="module")
def play(library, program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("boards")
    subprocess.run(
        [program("cc"), "-std=c99", *FLAGS, "-c", *library.glob("src/*.c")], cwd=folder, check=True
    )
    includes = library / "src", library / "examples", HERE / "mocks/board", HERE / "mocks/RadioLib"
    compiler = [
        program("c++"),
        "-std=c++14",
        "-DARDUINO",
        *FLAGS,
        *(f"-I{one}" for one in includes),
    ]
    subprocess.run(
        [*compiler, HERE / "two_boards.cpp", *folder.glob("*.o")], cwd=folder, check=True
    )

    def play(*orders, until=1000, chip="CC1101", role=Role.STAY):
        """Gives the time and the words of each thing that happened, by its kind."""
        script = "".join(
            f"{ms} agent {len(what)} {what.hex()}\n"
            if isinstance(what, bytes)
            else f"{ms} {what} {' '.join(map(str, rest))}\n"
            for ms, what, *rest in sorted([*orders, (until, "end", 0, 0)], key=lambda one: one[0])
        )
        command = [folder / "a.out", chip, str(role.value)]
        done = subprocess.run(
            command,
            input=script,
            capture_output=True,
            text=True,
            env={"ASAN_OPTIONS": "detect_leaks=0"},
        )
        assert done.returncode == 0, done.stderr
        events = defaultdict(list)
        for ms, kind, *words in (row.split(" ") for row in done.stdout.splitlines()):
            events[kind].append((float(ms), *words))
        return events

    return play


def agent(until, fields=lambda ms: advice(), start=10):
    return [(ms, sentence(f"PLWA,0,{fields(ms)}")) for ms in range(start, until, 10)]


def packets(events):
    return [packet for _, packet, _ in events]


def outcomes(events):
    return [Outcome(int(result)) for *_, result in events["done"]]


@pytest.mark.parametrize("chip", CHIPS)
def test_packets_go_both_ways_in_order_and_within_the_time_told_to_the_agent(play, chip):
    events = play((5, "send", 3, 0), (5, "send", 40, 0), (600, "far_send", 2, 0), chip=chip)
    assert packets(events["far_got"]) == packets(events["done"]) == ["01" * 3, "02" * 40]
    assert outcomes(events) == 2 * [Outcome.DELIVERED]
    assert packets(events["near_got"]) == ["0303"]
    on_air = [(ms, int(line[5:])) for ms, line in events["told"] if line.startswith("PLWT")]
    for (told_ms, length_ms), (done_ms, *_) in zip(on_air, events["done"], strict=True):
        assert length_ms - 3 < done_ms - told_ms <= length_ms


@pytest.mark.parametrize("chip", CHIPS)
def test_nothing_is_sent_into_a_busy_channel(play, chip):
    orders = (0, "busy", NEAR, 0), (0, "send", 3, 0), (400, "busy", NEAR, -1)
    events = play(*orders, chip=chip)
    assert events["near"][0][0] >= 400
    assert outcomes(events) == [Outcome.DELIVERED]


@pytest.mark.parametrize(("level_dbm", "is_busy"), [(-89, True), (-91, False)])
@pytest.mark.parametrize("chip", ["SX1262", "SX1276"])
def test_the_level_is_true_under_868_mhz(play, chip, level_dbm, is_busy):
    orders = (0, "busy", NEAR, 0), (0, "level", NEAR, level_dbm), (5, "send", 3, 0)
    assert bool(play(*orders, chip=chip)["near"]) != is_busy


@pytest.mark.parametrize("chip", ["SX1262", "SX1276"])
def test_nothing_is_sent_into_lora_under_the_noise(play, chip):
    weak = (0, "busy", NEAR, 0), (0, "level", NEAR, -120), (0, "lora", NEAR, 1)
    events = play(*weak, (0, "send", 3, 0), (400, "busy", NEAR, -1), chip=chip)
    assert events["near"][0][0] >= 400
    assert outcomes(events) == [Outcome.DELIVERED]


def test_a_check_does_not_cut_off_a_packet_that_is_coming_in(play):
    events = play((5, "far_send", 200, 0), (150, "send", 1, 0), chip="SX1262")
    assert [len(one) // 2 for one in packets(events["far"])] == [204, 4]
    assert outcomes(events) == [Outcome.DELIVERED]


@pytest.mark.parametrize("ends", [[NEAR], [FAR], [NEAR, FAR]])
@pytest.mark.parametrize("chip", ["SX1262", "SX1262-FSK"])
def test_the_first_answer_is_heard_whichever_end_has_a_tcxo(play, chip, ends):
    events = play(*((0, "tcxo", end, 5) for end in ends), (50, "send", 3, 0), chip=chip)
    assert (len(events["near"]), outcomes(events)) == (1, [Outcome.DELIVERED])


@pytest.mark.parametrize("sleep_us", [2**31, 2**32, 1000 * 2**31, 1000 * 2**32 - 70_000_000])
def test_a_sleep_across_any_wrap_ends_a_keep_off_and_holds_nothing_up(play, sleep_us):
    sleep = 300, "sleep", *divmod(sleep_us, 1_000_000)
    events = play(*agent(290), (5, "keep_off", 0, 2000), sleep, (310, "send", 1, 0), until=400)
    assert outcomes(events) == [Outcome.DELIVERED]


@pytest.mark.parametrize(("spent_ms", "sent"), [(None, 0), (0, 5), (3600 - 40, 2)])
def test_under_a_duty_limit_a_burst_goes_only_once_the_link_knows_what_it_has_spent(
    play, spent_ms, sent
):
    resume = [] if spent_ms is None else [(1, "resume", spent_ms, 0)]
    events = play((0, "duty", 1, 0), *resume, *5 * [(5, "send", 1, 0)], until=400)
    assert len(events["done"]) == sent


@pytest.mark.parametrize(("chip", "longest"), [("SX1276", 251), ("SX1272-FSK", 57), ("CC1101", 57)])
def test_a_packet_that_the_chip_cannot_carry_is_refused_at_once(play, chip, longest):
    events = play(
        (5, "send", longest + 1, 0), (5, "send", 256, 0), (5, "send", longest, 0), chip=chip
    )
    assert packets(events["refused"]) == ["01", "02"]
    assert packets(events["far_got"]) == ["03" * longest]


def test_a_full_queue_refuses_and_a_drop_takes_the_oldest(play):
    events = play(*5 * [(5, "send", 250, 0)], (5, "drop", 0, 0), until=3000, chip="SX1262")
    assert packets(events["refused"]) == ["05"]
    assert packets(events["far_got"]) == ["02" * 250, "03" * 250, "04" * 250]


@pytest.mark.parametrize(
    ("end", "damaged", "got", "outcome"),
    [
        (NEAR, 2, 1, Outcome.DELIVERED),
        (NEAR, 3, 0, Outcome.LOST),
        (FAR, 2, 1, Outcome.DELIVERED),
        (FAR, 3, 1, Outcome.LOST),
    ],
)
def test_retries_never_deliver_a_packet_twice(play, end, damaged, got, outcome):
    events = play((0, "damage", end, damaged), (5, "send", 1, 0))
    assert (len(events["near"]), len(events["far_got"]), outcomes(events)) == (3, got, [outcome])


def test_a_link_recovers_from_chips_that_stop(play):
    stops = [(ms, "dead", end, dead) for end in (NEAR, FAR) for ms, dead in ((100, 1), (200, 0))]
    events = play(*stops, (150, "send", 1, 0), (7000, "send", 1, 0), until=7200)
    assert outcomes(events)[1:] == [Outcome.DELIVERED]


def towards(best):
    return agent(3500, lambda ms: advice(best=best))


def test_both_ends_move_to_the_best_channel_though_an_answer_is_lost(play):
    events = play(
        *towards(3), (0, "damage", FAR, 1), (3400, "send", 1, 0), until=3600, role=Role.MOVE
    )
    assert int(events["far"][0][2]) == HOME
    assert int(events["near"][-1][2]) == THIRD
    assert outcomes(events) == [Outcome.DELIVERED]
    assert "PLWC,3" in [line for _, line in events["told"]]


@pytest.mark.parametrize("best", [3, 8])
def test_a_channel_that_the_peer_refuses_or_nobody_knows_is_kept_off(play, best):
    events = play(
        *towards(best), (0, "far_keep_off", 3, 60), (3400, "send", 1, 0), until=3600, role=Role.MOVE
    )
    assert {int(channel) for *_, channel in events["near"]} == {HOME}
    assert outcomes(events) == [Outcome.DELIVERED]
    assert any(line.startswith(f"PLWV,{best},") for _, line in events["told"])


def test_an_end_that_keeps_off_a_channel_listens_there_but_does_not_answer(play):
    events = play((0, "far_keep_off", 0, 60), (5, "send", 1, 0))
    assert (events["far"], packets(events["far_got"])) == ([], ["01"])


def test_a_hop_to_an_unknown_channel_sends_nothing(play):
    lines = agent(1000, lambda ms: advice(channel=8 if ms < 500 else 0))
    events = play(*lines, (100, "send", 1, 0), role=Role.HOP)
    assert events["near"][0][0] >= 500
    assert outcomes(events) == [Outcome.DELIVERED]


def gaps(ms):
    """Lines come 20 ms ahead, so the safe times start at each 100 ms, and last 30."""
    return advice(risk=1 if (ms + 20) % 100 < 30 else 900)


def test_a_line_that_waited_behind_other_bytes_is_timed_from_its_arrival(play):
    prompt = play(*agent(1200, gaps), (950, "send", 1, 300), until=1200)
    # Each look comes 3 ms after a line's end, as the last of 35 more bytes arrives.
    lines = [(ms + 3, line + 35 * b".") for ms, line in agent(1200, gaps)]
    stalls = [(ms - 0.95, "stall", NEAR, 4) for ms in range(10, 990, 10)]
    late = play(*lines, *stalls, (950, "send", 1, 300), until=1200)
    assert 1000 <= prompt["near"][0][0] < 1010  # Its own place in the safe time, by its seed.
    assert late["near"][0][0] == pytest.approx(prompt["near"][0][0], abs=1)
    assert late["untimed"][0][2] == "0"


def test_lines_that_cannot_be_timed_set_no_moment_but_still_keep_us_off(play):
    stalls = [(ms - 1, "stall", NEAR, 7) for ms in range(10, 1200, 10)]
    events = play(*agent(1200, gaps), *stalls, (950, "send", 1, 300), until=1200)
    assert events["near"][0][0] < 970
    assert events["untimed"][0][2] == "119"
    kept_off = agent(1200, lambda ms: advice(keep_off_s=5))
    assert not play(*kept_off, *stalls, (950, "send", 1, 0), until=1200)["near"]


def mutated(rng):
    """Most have a good checksum, so that they get past it."""
    body = bytearray(
        f"PLWA,0,{rng.choice([advice(rng.randrange(999), rng.randrange(9)), fault()])}".encode()
    )
    for _ in range(rng.randrange(4)):
        at = rng.randrange(len(body) + 1)
        pieces = b"", b",", b"-", b"65535", b"29000", b"2147483648", b"%d" % rng.randrange(99)
        body[at : at + rng.randrange(3)] = rng.choice(pieces)
    line = sentence(body.decode())
    return rng.choice([line, line, line, line[: rng.randrange(1, len(line))], rng.randbytes(50)])


@pytest.mark.parametrize("role", [Role.STAY, Role.MOVE, Role.HOP])
def test_after_random_and_mutated_lines_the_link_still_delivers(play, role):
    rng = random.Random(role.value)
    noise = [(ms, mutated(rng)) for ms in range(10, 20_000, 7)]
    load = [(ms, "send", rng.randrange(58), rng.randrange(500)) for ms in range(0, 20_000, 90)]
    after = agent(30_000, start=20_010)
    events = play(*noise, *load, *after, (29_000, "send", 57, 0), until=30_000, role=role)
    assert len(events["done"]) + len(events["refused"]) == len(load) + 1
    assert events["done"][-1][1:] == (f"{len(load) + 1:02x}" * 57, "0")


def test_the_two_examples_make_a_link_that_moves(play):
    lines = [
        (ms, sentence(f"PLWA,0,{3 if ms > 2400 else 0},1,TR,40,80,1,500,3,OK,99"))
        for ms in range(80, 18_000, 80)
    ]
    printed = [
        " ".join(words) for _, *words in play(*lines, until=18_000, chip="examples")["printed"]
    ]
    assert sorted(printed) == ["Delivered on channel 3", "Reading 321 on channel 3"]
