"""The errors of a live receiver that call for more than opening it again."""

from lullwatch_device.values.status import Status
from lullwatch_models.errors import RunError


class BlindError(RunError):
    """The receiver is there, but what it delivers can't be trusted. `status` names the reason."""

    def __init__(self, problem: str, fix: str, status: Status) -> None:
        super().__init__(problem, fix)
        self.status = status


class UnavailableError(RunError):
    """The receiver is missing or in use. It was not touched, so the driver is still sound."""
