import re
import ssl
import subprocess
from contextlib import closing

import pytest

from lullwatch_device.services.fleet.broker import find_broker
from lullwatch_device.services.fleet.connection import Connection
from lullwatch_device.services.loop import IoLoop
from tests.support.mosquitto import Mosquitto, eventually

NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


@pytest.fixture
def openssl(program, tmp_path):
    return lambda words: subprocess.run(
        [program("openssl"), *words.split()], cwd=tmp_path, check=True, capture_output=True
    )


@pytest.fixture
def port(openssl, program, tmp_path):
    """A broker whose CA and certificate were made as mosquitto-tls(7) says."""
    openssl(f"req -new -x509 -extensions v3_ca {NEW_KEY} -keyout ca.key -out ca.crt -subj /CN=ca")
    openssl(f"req -new {NEW_KEY} -keyout server.key -out server.csr -subj /CN=localhost")
    openssl("x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt")
    files = f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key"
    with Mosquitto(program("mosquitto"), tmp_path, "allow_anonymous true", *files) as broker:
        yield broker.port


def trouble(url, ca):
    broker = find_broker(url, ca=ca)
    broker.tls.verify_flags |= ssl.VERIFY_X509_STRICT  # The default from Python 3.13 on.
    with (
        closing(IoLoop()) as loop,
        closing(Connection(loop, broker, ["topic"], print, quiet=True)) as connection,
    ):
        connection.open()
        eventually(lambda: connection.is_up or connection.trouble, "an outcome")
        return connection.trouble


def test_a_ca_without_key_usage_is_named_and_the_cure_works(port, openssl, tmp_path):
    url, ca = f"mqtts://localhost:{port}", tmp_path / "ca.crt"
    refusal = trouble(url, ca)
    assert "key usage" in refusal.problem
    assert "--mqtt-ca" not in refusal.fix
    openssl(re.search("`openssl (.*)`", refusal.fix)[1] + " -subj /CN=ca")
    assert trouble(url, ca) is None
    assert "subjectAltName" in trouble(f"mqtts://127.0.0.1:{port}", ca).fix


def test_only_a_missing_ca_is_asked_for(port, openssl, tmp_path):
    openssl(f"req -new -x509 {NEW_KEY} -keyout other.key -out other.crt -subj /CN=other")
    url = f"mqtts://localhost:{port}"
    assert trouble(url, None).fix == "Give its CA with `--mqtt-ca`."
    assert "is the CA that signed it" in trouble(url, tmp_path / "other.crt").fix
