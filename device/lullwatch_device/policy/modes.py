"""The one rule that turns a frame's forecast into TR, TS or WAIT."""

from lullwatch_device.values.advice import Mode

WAIT_BELOW = 0.2
TR_FROM = 0.5
"""In P(the frame starts idle). Between the two it is worth the radio's own check, so it gets TS."""
WAIT_FROM_RISK = 0.5
"""A packet radio can't stop halfway, so it is not sent into a frame that will probably be hit."""


def mode_for(risk: float, starts_idle: float, tr_limit: float, full_duplex: bool) -> Mode:
    """TR takes a risk under `tr_limit`. A forecast that is not a number gets WAIT."""
    if not (starts_idle >= WAIT_BELOW and (risk < WAIT_FROM_RISK or (full_duplex and risk <= 1))):
        return Mode.WAIT
    return Mode.TR if starts_idle >= TR_FROM and risk < tr_limit else Mode.TS
