"""Lets a table name its functions, so that a run imports only those that it uses."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any


def lazy(name: str) -> Callable[..., Any]:
    """`name` is `module:function`."""
    return lambda *arguments: resolve_name(name)(*arguments)
