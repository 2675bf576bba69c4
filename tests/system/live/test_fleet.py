"""Agents, `fuse` and mosquitto, as separate programs."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from itertools import islice

import pytest

from tests.support.command import Radio, assert_refused, run, start, succeed
from tests.support.mosquitto import Mosquitto, eventually

pytestmark = pytest.mark.realtime

ODD_NAME = "[red]mast/#1 +ü"
# From the valley the first channel seems silent. The second has light traffic everywhere.
SCENARIO = """
channels = { first_hz = 433_100_000, spacing_hz = 25_000, count = 2 }
emitters = [
  { kind = "periodic", channel = 0, period_ms = 50, busy_ms = 30, hidden_from = ["valley"] },
  { kind = "periodic", channel = 1, period_ms = 100, busy_ms = 10 },
]
"""


class Running:
    """A command whose JSON lines are gathered as they come."""

    def __init__(self, stack, *arguments, **options):
        self.process = start(*arguments, "--json", **options)
        self.lines = []
        self._reader = threading.Thread(target=self._read)
        self._reader.start()
        stack.callback(self.stop, signal.SIGKILL)

    def _read(self):
        with self.process.stdout as output:
            for line in output:
                self.lines.append(json.loads(line))

    def stop(self, how=signal.SIGTERM):
        if self.process.stderr.closed:
            return None
        self.process.send_signal(how)
        with self.process.stderr as errors:
            log = errors.read()
        self._reader.join()
        assert self.process.wait() == 0 or how == signal.SIGKILL, log
        assert "Traceback" not in log
        return log

    def last(self, kind):
        return next((line for line in reversed(self.lines) if line["type"] == kind), {})

    def await_advice(self, frames=1, **wanted):
        first = len(self.lines)

        def done():
            advice = [line for line in self.lines[first:] if line["type"] == "advice"][-frames:]
            return len(advice) == frames and all(wanted.items() <= one.items() for one in advice)

        eventually(done, f"advice with {wanted}")

    def await_fleet(self, states):
        def listed():
            return {one["name"]: one["state"] for one in self.last("fleet").get("sensors", [])}

        eventually(lambda: listed() == states, f"the fleet to be {states}")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def broker(program, tmp_path, stack):
    return stack.enter_context(Mosquitto(program("mosquitto"), tmp_path))


@pytest.fixture
def sensor(stack, tmp_path):
    (tmp_path / "band.toml").write_text(SCENARIO)

    def begin(url, name, *flags, place="", **options):
        source = f"sim:{tmp_path}/band.toml{place}"
        flags = ("--realtime", "--lead-slots", 100, "--mqtt", url, "--name", name, *flags)
        return Running(stack, "agent", source, *flags, **options)

    return begin


@pytest.fixture
def publish(program, broker):
    def send(topic, payload, *flags):
        command = [program("mosquitto_pub"), *broker.address, "-t", topic, "-s", *flags]
        subprocess.run(command, input=payload, check=True)

    return send


def test_a_fleet_avoids_a_hidden_emitter_and_outlives_every_fault(stack, broker, sensor, publish):
    fuse = Running(stack, "fuse", "--mqtt", broker.url, "--rehearsal")
    fuse.await_advice(mode="WAIT")
    deaf = sensor(broker.url, "deaf", place="@valley")
    obedient = sensor(broker.url, "obedient", "--obey-keep-off", place="@valley")
    mast = sensor(broker.url, ODD_NAME)
    everyone = dict.fromkeys(["deaf", "obedient", ODD_NAME], "FUSED")
    fuse.await_fleet(everyone)
    fuse.await_advice(20, channel=1, status="OK")
    obedient.await_advice(20, channel=1)
    deaf.await_advice(20, channel=0)

    for topic in ("sensors/deaf/forecast", "sensors/x/availability", "beacon", "keep-off"):
        for payload in (b"\xff{", b" " * 66_000, bytes(5_000_000)):
            publish(f"lullwatch/{topic}", payload)
    # Of each three, the broker keeps the largest to itself.
    eventually(lambda: fuse.last("fleet")["refused"].get("MALFORMED") == 4, "the refusals")
    fuse.await_advice(20, channel=1, status="OK")

    broker.kill()
    fuse.await_advice(mode="WAIT", status="STALE")
    obedient.await_advice(20, status="OK")
    broker.start()
    fuse.await_advice(status="OK")
    fuse.await_fleet(everyone)

    mast.stop(signal.SIGKILL)
    fuse.await_fleet(everyone | {ODD_NAME: "OFFLINE"})
    fuse.await_advice(20, status="OK")
    assert len(deaf.stop().splitlines()) < 8
    obedient.stop()
    fuse.await_fleet(dict.fromkeys(everyone, "OFFLINE"))
    fuse.await_advice(20, mode="WAIT", status="STALE")
    assert len(fuse.stop().splitlines()) < 12


def test_namesakes_are_both_listed_and_a_radio_hears_them_only_in_a_rehearsal(
    stack, broker, sensor, publish, program
):
    publish("lullwatch/keep-off", b'{"channels_hz": [433100000], "duration_ms": 60000}', "-r")
    valley = sensor(broker.url, ODD_NAME, "--obey-keep-off", place="@valley")
    sensor(broker.url, ODD_NAME)
    topic = "lullwatch/sensors/%5Bred%5Dmast%2F%231%20%2B%C3%BC/health"
    command = [program("mosquitto_sub"), *broker.address, "-t", topic, "-C", "1", "-W", "40"]
    assert json.loads(subprocess.check_output(command))["channel_count"] == 2

    strict = Running(stack, "fuse", "--mqtt", broker.url)
    strict.await_fleet({ODD_NAME: "NOT_LIVE"})
    valley.await_advice(20, channel=0)  # So the retained order was ignored.
    radio = stack.enter_context(Radio())
    Running(stack, "fuse", "--mqtt", broker.url, "--rehearsal", "--radio", radio.port)
    assert any(line[1:4] == ["1", "433125000", "TS"] for line in islice(radio.lines(), 3000))

    assert succeed("fuse", "--mqtt", broker.url, "--list").count(f"{ODD_NAME} (shared name") == 2
    assert {line["mode"] for line in strict.lines if line["type"] == "advice"} == {"WAIT"}
    log = strict.stop()
    assert "Two sensors are named" in log
    assert "--rehearsal" in log


def test_tls_and_credentials(stack, sensor, program, tmp_path):
    cert, key, users, login = (tmp_path / name for name in ("cert", "key", "users", "login"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    files = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    users.write_text("mast:hunter2\n")
    subprocess.run([program("mosquitto_passwd"), "-U", users], check=True)
    settings = [f"{name} {cert}" for name in ("certfile", "cafile")]
    settings += [f"keyfile {key}", f"password_file {users}", "require_certificate true"]
    broker = stack.enter_context(Mosquitto(program("mosquitto"), tmp_path, *settings))
    url, tls = f"mqtts://127.0.0.1:{broker.port}", ["--mqtt-cert", cert, "--mqtt-key", key]

    secrets = {"LULLWATCH_MQTT_USERNAME": "mast", "LULLWATCH_MQTT_PASSWORD": "hunter2"}
    agent = sensor(url, "mast", *tls, "--mqtt-ca", cert, env=os.environ | secrets)
    listing = ["fuse", "--list", "--json", "--rehearsal", "--mqtt-credentials", login, *tls]
    login.write_text("mast\nhunter3\n")
    assert_refused(run(*listing, "--mqtt", url), 1, "can't be trusted")
    refused = run(*listing, "--mqtt", url, "--mqtt-ca", cert)
    assert_refused(refused, 1, "refused the connection")
    login.write_text("mast\nhunter2\n")
    agent.await_advice(100, status="OK")
    fleet = succeed(*listing, "--mqtt", url, "--mqtt-ca", cert)
    assert [(one["name"], one["state"]) for one in json.loads(fleet)["sensors"]] == [
        ("mast", "FUSED")
    ]
    assert "hunter" not in refused.stderr + fleet + agent.stop() + str(agent.lines)


def test_an_agent_advises_before_its_broker_exists(stack, broker, sensor):
    broker.kill()
    agent = sensor(broker.url, "early")
    agent.await_advice(20, status="OK")
    assert agent.stop().count("can't be reached") == 1


def test_a_source_that_is_not_paced_is_refused(broker):
    assert_refused(run("agent", "sim:tdma", "--mqtt", broker.url), 2, "--realtime")


def test_a_plain_agent_loads_no_fleet_code():
    script = (
        "import sys; from lullwatch_host.cli.main import run;"
        "assert run(['agent', 'sim:tdma', '--duration', '0.1']) == 0;"
        "assert not {'paho', 'lullwatch_device.services.fleet'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
