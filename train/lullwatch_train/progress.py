"""How training tells its caller how far it has come."""

from collections.abc import Callable
from typing import TypeAlias

Advance: TypeAlias = Callable[[int], None]
Progress: TypeAlias = Callable[[str, int], Advance]
"""Starts a stage with this name and this much work, and gives the call that reports some done."""
