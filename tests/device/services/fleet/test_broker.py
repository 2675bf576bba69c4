import ssl

import pytest

from lullwatch_device.services.fleet.broker import (
    PASSWORD_VARIABLE,
    USERNAME_VARIABLE,
    Login,
    find_broker,
)
from lullwatch_models.errors import InputError


@pytest.mark.parametrize(
    ("url", "address", "prefix"),
    [
        ("mqtt://localhost", "localhost:1883", "lullwatch"),
        ("MQTTS://localhost/", "localhost:8883", "lullwatch"),
        ("mqtt://[::1]:99/site/north", "[::1]:99", "site/north"),
    ],
)
def test_a_url_gives_the_address_and_the_prefix(url, address, prefix):
    broker = find_broker(url)
    assert (str(broker), broker.topics.prefix) == (address, prefix)


def test_tls_verifies_the_server_and_its_name():
    tls = find_broker("mqtts://localhost").tls
    assert (tls.verify_mode, tls.check_hostname) == (ssl.CERT_REQUIRED, True)


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://me:hunter2@localhost",
        "mqtt://localhost?password=hunter2",
        "mqtt://localhost:hunter2",
        "mqtt://[hunter2",
        "mqtt://localhost/hunter2/+",
        "mqtt://hunter2..",
        "http://localhost/hunter2",
        "hunter2",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError) as refusal:
        find_broker(url)
    assert "hunter2" not in str(refusal.value)


def test_a_file_of_credentials_wins_over_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv(USERNAME_VARIABLE, "env")
    monkeypatch.setenv(PASSWORD_VARIABLE, "hunter2")
    (tmp_path / "login").write_bytes(b"\xef\xbb\xbffile\r\n pass: word \r\n")
    assert find_broker("mqtt://localhost").login == Login("env", "hunter2")
    assert "hunter2" not in repr(find_broker("mqtt://localhost"))
    assert find_broker("mqtt://localhost", tmp_path / "login").login == Login(
        "file", " pass: word "
    )


@pytest.mark.parametrize(
    "content", [b"", b"me:hunter2", b"me\n\xffhunter2", b"a\nb\nhunter2", None]
)
def test_a_bad_file_of_credentials_is_refused_without_being_repeated(tmp_path, content):
    path = tmp_path / "hunter2"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(InputError, match="--mqtt-credentials") as refusal:
        find_broker("mqtt://localhost", path)
    assert "hunter2" not in str(refusal.value)


def test_a_certificate_is_never_silently_unused(tmp_path):
    with pytest.raises(InputError, match="no TLS"):
        find_broker("mqtt://localhost", ca=tmp_path / "ca.pem")
    with pytest.raises(InputError, match="No certificate can be read"):
        find_broker("mqtts://localhost", ca=tmp_path / "ca.pem")
