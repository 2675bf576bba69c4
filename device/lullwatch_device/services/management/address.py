"""Where an option such as `--metrics` asks for a server to listen."""

from lullwatch_models.errors import InputError

LOOPBACK = "127.0.0.1"


def split_address(option: str, address: str) -> tuple[str, int]:
    """`address` is `PORT`, on loopback, or `HOST:PORT`."""
    host, _, port = address.rpartition(":")
    if not (port.isdecimal() and len(port) < 6 and 0 < int(port) < 65_536) or "/" in host:
        raise InputError(f"`{option} {address}` has no valid port.", "Give PORT, or HOST:PORT.")
    return host.strip("[]") or LOOPBACK, int(port)
