"""Where the broker is, and how to be let in. No error here repeats what may be a secret."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from lullwatch_device.services.fleet.topics import Topics
from lullwatch_models.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
USERNAME_VARIABLE = "LULLWATCH_MQTT_USERNAME"
PASSWORD_VARIABLE = "LULLWATCH_MQTT_PASSWORD"
MAX_LOGIN_BYTES = 8192
"""Room for a token in place of a password."""

PREFIX = re.compile(r"[\w.-]{1,64}(/[\w.-]{1,64}){0,7}", re.ASCII)
_LOGIN_FIX = "Put the user name on its first line, and the password on its second."


@dataclass(frozen=True, repr=False)
class Login:
    username: str
    password: str | None


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    topics: Topics = field(default_factory=Topics)
    tls: ssl.SSLContext | None = None
    login: Login | None = None
    has_own_ca: bool = False

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def find_broker(
    url: str,
    credentials: Path | None = None,
    ca: Path | None = None,
    cert: Path | None = None,
    key: Path | None = None,
) -> Broker:
    """Checks all that can be checked without the network."""
    scheme, host, port, prefix = _split(url)
    if scheme == "mqtt" and (ca or cert or key):
        raise InputError("A certificate was given, but `mqtt://` has no TLS.", "Use `mqtts://`.")
    tls = _tls(ca, cert, key) if scheme == "mqtts" else None
    login = _login_in_file(credentials) if credentials else _login_in_environment()
    return Broker(
        host, port, Topics(prefix) if prefix else Topics(), tls, login, has_own_ca=bool(ca)
    )


def _split(url: str) -> tuple[str, str, int, str]:
    if "@" in url:
        raise InputError(
            "The broker's URL holds credentials, which any user of this machine could read.",
            f"Use `--mqtt-credentials FILE`, or {USERNAME_VARIABLE} and {PASSWORD_VARIABLE}.",
        )
    malformed = InputError(
        "The broker's URL is not of the form `mqtt[s]://HOST[:PORT][/PREFIX]`.",
        "Write it like `mqtts://broker.example`. A prefix is letters, digits and `._-/`.",
    )
    try:
        parts = urlsplit(url)
        host, port, prefix = parts.hostname or "", parts.port, parts.path.strip("/")
        host.encode("idna")
    except ValueError:
        raise malformed from None
    if parts.scheme not in PORTS or not re.fullmatch(r"[\w.:%-]+", host) or port == 0:
        raise malformed
    if "?" in url or "#" in url or (prefix and not PREFIX.fullmatch(prefix)):
        raise malformed
    return parts.scheme, host, port or PORTS[parts.scheme], prefix


def _tls(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    if key and not cert:
        raise InputError("`--mqtt-key` is the key of a certificate.", "Add `--mqtt-cert`.")
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InputError(
            f"No certificate can be read from {ca}.", "Give `--mqtt-ca` a readable PEM file."
        ) from error
    if cert:
        try:
            # Without a password, OpenSSL would wait at the terminal for one.
            context.load_cert_chain(cert, key, password="")
        except OSError as error:
            raise InputError(
                f"The certificate {cert} and its key can't be loaded.",
                "Give `--mqtt-cert` and `--mqtt-key` a matching pair in PEM, with no passphrase.",
            ) from error
    return context


def _login_in_file(path: Path) -> Login:
    subject = "The file given to `--mqtt-credentials`"
    try:
        with path.open("rb") as file:
            data = file.read(MAX_LOGIN_BYTES + 1)
        lines = re.split(r"\r?\n", data.decode("utf-8-sig").rstrip("\r\n"))
    except OSError as error:
        raise InputError(f"{subject} can't be read: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{subject} is not UTF-8 text.", _LOGIN_FIX) from None
    if len(data) > MAX_LOGIN_BYTES or len(lines) != 2 or not lines[0]:
        raise InputError(f"{subject} is not two lines within {MAX_LOGIN_BYTES} bytes.", _LOGIN_FIX)
    return Login(*lines)


def _login_in_environment() -> Login | None:
    username, password = os.environ.get(USERNAME_VARIABLE), os.environ.get(PASSWORD_VARIABLE)
    if not username:
        if password:
            raise InputError(f"{PASSWORD_VARIABLE} is set alone.", f"Set {USERNAME_VARIABLE} too.")
        return None
    both = username + (password or "")
    if not both.isprintable() or len(both.encode()) > MAX_LOGIN_BYTES:
        raise InputError(
            f"{USERNAME_VARIABLE} or {PASSWORD_VARIABLE} is too long, or is not plain text.",
            "Set both again, with no line break.",
        )
    return Login(username, password)
