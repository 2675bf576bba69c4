"""Keeps the page up while the source can't be opened, since that is when it is needed."""

import logging
import math
import time

from lullwatch_device.agent.sources.listening import short_name
from lullwatch_device.config.settings import SourceSettings
from lullwatch_device.history.database import RECEIVER_FILE
from lullwatch_device.system.fault_log import FaultLog
from lullwatch_host.web.messages import UnopenedSource, UnsavedHistory
from lullwatch_host.web.server_process import ServerProcess
from lullwatch_models.errors import LullwatchError

log = logging.getLogger(__name__)

RETRY_S = 2.0


class SourceWait:
    """It gives up only when the source's `duration_s` has passed, if there is one."""

    def __init__(self, server: ServerProcess, source: str, settings: SourceSettings) -> None:
        self._server, self._source = server, short_name(source)
        self._history = UnsavedHistory(
            str(settings.state_dir / RECEIVER_FILE) if settings.state_dir else None
        )
        self._end_s = time.monotonic() + (settings.duration_s or math.inf)
        self._faults = FaultLog(log)

    def __call__(self, error: LullwatchError) -> None:
        """Returns when it is time to try again."""
        if (now_s := time.monotonic()) >= self._end_s:
            raise error
        self._server.has_viewers()  # It restarts a server that has died.
        self._server.tell(self._history)
        self._server.greet(UnopenedSource(self._source, error.problem, error.fix))
        self._faults.warn(error.problem, f"{error.fix} It is tried again every few seconds.", now_s)
        time.sleep(RETRY_S)
