"""The C parser, and a sketch that uses only the released functions, built with sanitizers."""

import random
import subprocess
from pathlib import Path

import pytest

from tests.support.command import advice_in, sentence, succeed

HERE = Path(__file__).parent
RADIO = HERE.parents[2] / "device" / "radio" / "src"
FLAGS = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-g", f"-I{RADIO}"]
FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
GOOD = sentence("PLWA,7,3,867700000,TR,6,10,4,85,3,OK")
GOOD_FIELDS = "7 3 867700000 TR 6 10 4 85 3 OK"


@pytest.fixture(scope="module")
def build(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("radio")
    library = folder / "plw.o"
    subprocess.run(
        [program("cc"), "-std=c99", *FLAGS, "-c", RADIO / "plw.c", "-o", library], check=True
    )

    def build(compiler, source):
        binary = folder / Path(source).stem
        subprocess.run(
            [program(compiler), *FLAGS, HERE / source, library, "-o", binary], check=True
        )

        def run(data):
            done = subprocess.run([binary], input=data, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()
            return done.stdout.decode().splitlines(), done.stderr

        return run

    return build


@pytest.fixture(scope="module")
def parse(build):
    return build("cc", "echo_advice.c")


@pytest.fixture(scope="module")
def sketch(build):
    return build("c++", "run_released_sketch.cpp")


def test_it_reads_the_agents_real_output(parse):
    arguments = "agent", "sim:crowded", "--iq", "--duration", 6, "--collision-budget", 0.05
    advice = advice_in(succeed(*arguments, "--json"))
    lines = [line.split() for line in parse(succeed(*arguments).encode())[0]]
    assert {one["mode"] for one in advice} == {"TR", "TS", "WAIT"}
    assert {one["status"] for one in advice} == {"WARMUP", "OK"}
    for fields, one in zip(lines, advice, strict=True):
        channel = -1 if one["channel"] is None else one["channel"]
        assert fields[:4] == [str(one["seq"]), str(channel), str(one["hz"] or 0), one["mode"]]
        assert fields[9] == one["status"]
        assert int(fields[7]) == pytest.approx(-1 if channel < 0 else one["idle_ms"], abs=0.6)


def test_it_builds_the_three_orders(parse):
    bodies = "PLWT,400", "PLWC,0", "PLWC,", "PLWV,65535,4294967295"
    assert parse(b"")[1] == b"".join(map(sentence, bodies))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("PLWA,7,3,867700000,TR,6,10,4,85,3,OK,NEW,1", [GOOD_FIELDS]),
        ("PLWA,0,0,5800000000,TS,0,1,1000,0,0,OK", ["0 0 5800000000 TS 0 1 1000 0 0 OK"]),
        ("PLWA,0,0,-87500,TS,0,1,0,0,0,OK", ["0 0 -87500 TS 0 1 0 0 0 OK"]),
        ("PLWA,7,3,1,GO,6,10,4,85,3,OK", ["7 3 1 WAIT 6 10 4 85 3 OK"]),
        ("PLWA,7,3,1,TR,6,10,4,85,3,A_LATER_STATUS", ["7 3 1 WAIT 6 10 4 85 3 A_LATER_STA"]),
        ("PLWA,7,3,1,TR,,10,4,85,3,OK", ["7 3 1 WAIT -1 10 4 85 3 OK"]),
        ("PLWA,7,3,1,TR,6,10,4,85,3", []),
        ("PLWA,65536,3,1,TR,6,10,4,85,3,OK", []),
        ("PLWA,7,3,1,TR,99999999999999999999999,10,4,85,3,OK", []),
        ("PLWA,7,3,1,TR,6,10,4,85,3,OK," + "9" * 60, []),
    ],
)
def test_edge_cases(parse, body, expected):
    assert parse(sentence(body))[0] == expected


def test_after_any_bytes_the_next_good_line_is_read(parse):
    rng, stream = random.Random(0), b""
    for _ in range(3000):
        body = "PLWA," + "".join(rng.choices("0123456789,,,,-TROK", k=rng.randrange(90)))
        noises = [rng.randbytes(rng.randrange(200)), GOOD[: rng.randrange(40)], sentence(body)]
        stream += rng.choice(noises) + GOOD
    assert parse(stream)[0].count(GOOD_FIELDS) == 3000


def test_no_single_changed_bit_makes_other_advice(parse):
    flips = [
        GOOD[:place] + bytes([GOOD[place] ^ 1 << bit]) + GOOD[place + 1 :]
        for place in range(len(GOOD))
        for bit in range(8)
    ]
    assert parse(b"".join(flips) + GOOD)[0] == [GOOD_FIELDS]


def advice(*modes, channel=0):
    return b"".join(sentence(f"PLWA,1,{channel},1,{mode},25,10,4,85,0,OK") for mode in modes)


def test_the_sketch_sends_only_inside_advised_frames_and_stops_when_advice_does(sketch):
    sent, told = sketch(advice("TR", "WAIT", "TS", "TR") + advice("TR", channel=1))
    assert sent == ["25 TR", "45 TS", "55 TR"]
    assert told == sentence("PLWC,0") + 3 * sentence("PLWT,6")


def test_word_of_a_fault_cancels_pending_advice(sketch):
    sent, _ = sketch(advice("TR", "TR", "TR") + sentence("PLWA,4,,,WAIT,,,,,,NO_SDR"))
    assert sent == ["25 TR"]
