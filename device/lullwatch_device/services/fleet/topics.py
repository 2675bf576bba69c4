"""A fleet's topics, and the sensors' names in them."""

from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import quote, unquote

MAX_NAME_CHARACTERS = 64


class Leaf(StrEnum):
    FORECAST = "forecast"
    HEALTH = "health"
    AVAILABILITY = "availability"
    EVENT = "event"


def is_name(text: str) -> bool:
    return bool(text.strip()) and len(text) <= MAX_NAME_CHARACTERS and text.isprintable()


@dataclass(frozen=True)
class Topics:
    prefix: str = "lullwatch"

    @property
    def beacon(self) -> str:
        return f"{self.prefix}/beacon"

    @property
    def keep_off(self) -> str:
        return f"{self.prefix}/keep-off"

    def of_sensor(self, name: str, leaf: Leaf) -> str:
        """Percent-encoding keeps `/`, `+` and `#` in a name from meaning anything to the broker."""
        return f"{self.prefix}/sensors/{quote(name, safe='')}/{leaf}"

    def of_every_sensor(self, leaf: Leaf) -> str:
        return f"{self.prefix}/sensors/+/{leaf}"

    def sender(self, topic: str) -> tuple[str, Leaf]:
        """Takes a topic that matched `of_every_sensor`."""
        *_, level, leaf = topic.split("/")
        return unquote(level), Leaf(leaf)
