"""How much of a channel's time holds LoRa packets, of each kind."""

from dataclasses import dataclass

from lullwatch_device.values.chirps import ChirpShare

LEAST_SYMBOLS = 10
"""Half of the shortest packet. Among so many guesses, other signals pass for a few symbols."""


@dataclass(frozen=True)
class LoraTraffic:
    spreading_factor: int
    width_hz: int
    share: float
    """Of the time heard."""
    snr_db: float


def lora_traffic(
    kinds: list[ChirpShare], heard_slots: int, slot_ms: float, is_guess: bool
) -> list[LoraTraffic]:
    """Where the width `is_guess`, one packet passes for several kinds, and the commonest stands."""
    if not heard_slots:
        return []
    slots = [one.slots for one in kinds]
    if is_guess and kinds:
        kinds, slots = [max(kinds, key=lambda one: one.slots)], [sum(slots)]
        symbol_ms = 1000 * 2 ** kinds[0].spreading_factor / kinds[0].width_hz
        if slots[0] * slot_ms < LEAST_SYMBOLS * symbol_ms:
            return []
    return [
        LoraTraffic(one.spreading_factor, one.width_hz, min(own / heard_slots, 1.0), one.snr_db)
        for one, own in zip(kinds, slots, strict=True)
    ]
