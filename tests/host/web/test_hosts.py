import socket

import pytest

from lullwatch_host.web.hosts import given_names, is_allowed, own_names
from lullwatch_models.errors import InputError


@pytest.fixture
def names(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "Mast")
    return own_names(["radio.example"])


@pytest.mark.parametrize(
    "host",
    [
        "localhost:80",
        "127.0.0.1",
        "[::1]:80",
        "192.0.2.7:1",
        "mast",
        "MAST.local.:8",
        "radio.example",
    ],
)
def test_an_address_or_a_name_of_this_machine_is_allowed(names, host):
    assert is_allowed(host, names)


@pytest.mark.parametrize(
    "host",
    [
        "",
        "other.example",
        "mast.example",
        "127.0.0.1.example",
        "localhost.example:80",
        "a@localhost",
    ],
)
def test_any_other_name_is_not(names, host):
    assert not is_allowed(host, names)


def test_given_names_may_be_pasted_addresses_but_not_patterns():
    assert given_names("https://Pi.tail.example/, other:8") == ["pi.tail.example", "other"]
    with pytest.raises(InputError, match="not a host name"):
        given_names("*.example")
