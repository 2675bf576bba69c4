"""Which names a request may call this machine by.

A web site can point a name of its own at this machine, and then read the page through a visitor's
browser (DNS rebinding). It can't do that with an address, or with a name that only a LAN resolves.
"""

import ipaddress
import re
import socket
from collections.abc import Iterable

from lullwatch_models.errors import InputError

LAN_SUFFIXES = ("", ".local", ".lan", ".home", ".home.arpa", ".internal", ".localdomain")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d{1,5})?", re.ASCII)


def given_names(typed: str) -> list[str]:
    """Those of `--web-name`, where people also paste addresses with a scheme or a port."""
    names = []
    for one in typed.lower().replace(",", " ").split():
        if not (match := _HOST.fullmatch(one.rpartition("://")[2].removesuffix("/"))):
            fix = "Give names such as pi.example.net, with commas between them."
            raise InputError(f"`--web-name` has {one!r}, which is not a host name.", fix)
        names.append(match[1] or match[2])
    return names


def own_names(given: Iterable[str]) -> set[str]:
    name = socket.gethostname()
    on_lan = (name.partition(".")[0] + suffix for suffix in LAN_SUFFIXES)
    return {one.lower().rstrip(".") for one in (*given, "localhost", name, *on_lan)}


def is_allowed(header: str, names: set[str]) -> bool:
    if not (match := _HOST.fullmatch(header.lower())):
        return False
    host = match[1] or match[2]
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host in names
    return True
