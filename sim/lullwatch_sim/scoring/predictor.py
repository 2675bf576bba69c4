"""Runs a researcher's own predictor as a forecaster, and shows it nothing but the past."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lullwatch_models.baselines import steady_forecast
from lullwatch_models.errors import InputError
from lullwatch_models.forecast import Forecast
from lullwatch_models.horizon import Horizon
from lullwatch_models.occupancy import Band, Cells, Floats, unknown_cells


class Predictor(Protocol):
    def predict(self, past: Cells) -> ArrayLike:
        """Each channel's risk for the frame that starts `lead_slots` after `past` ends.

        `past` is every slot so far, `(slots, channels)`. The answer is `(channels,)`, or
        `(3, channels)` to add the rest of a `Forecast`.
        """


MakePredictor: TypeAlias = Callable[[Band, Horizon], Predictor]


@contextmanager
def blamed_on(name: str, doing: str) -> Iterator[None]:
    """Turns whatever a user's code raises into one message, which says where."""
    try:
        yield
    except (Exception, SystemExit) as error:
        # The first two frames are this one and its caller.
        theirs = traceback.extract_tb(error.__traceback__)[2:]
        own = [one for one in theirs if Path(one.filename).is_file() and not _is_library(one)]
        place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:300].rstrip(".:")
        raise InputError(
            f"The predictor {name} failed {doing}{place} with {cause}.",
            "Mend it; docs/training.md says how a predictor is made and called.",
        ) from error


def _is_library(frame: traceback.FrameSummary) -> bool:
    return Path(frame.filename).is_relative_to(Path(traceback.__file__).parent) or (
        "site-packages" in frame.filename
    )


class PredictorForecaster:
    def __init__(self, name: str, make: MakePredictor, band: Band, horizon: Horizon) -> None:
        self._name = name
        self._horizon = horizon
        self._channels = len(band.channels_hz)
        self._past = unknown_cells(0, self._channels)
        self._now = 0
        with blamed_on(name, "as it was made from (band, horizon)"):
            self._predictor = make(band, horizon)

    def advance(self, cells: Cells) -> Forecast:
        first, answers = self._now, []
        for now in self._horizon.due(first, first + len(cells)).tolist():
            self._remember(cells[self._now - first : now - first])
            answers.append(self._ask())
        self._remember(cells[self._now - first :])
        stacked = np.array(answers, dtype=np.float32).reshape(-1, 3, self._channels)
        return Forecast(*stacked.swapaxes(0, 1))

    def skip(self, slots: int) -> None:
        """A predictor's past leaves out what is skipped of a long gap."""

    def _remember(self, cells: Cells) -> None:
        """A view shares its memory, so no slot is copied in before it has become the past."""
        end = self._now + len(cells)
        if end > len(self._past):
            self._past = np.concatenate([self._past, unknown_cells(end, self._channels)])
        self._past[self._now : end] = cells
        self._now = end

    def _ask(self) -> Floats:
        past = self._past[: self._now]
        past.flags.writeable = False
        with blamed_on(self._name, f"at slot {self._now}"):
            answer = np.array(self._predictor.predict(past), dtype=np.float64)

        shapes = (self._channels,), (3, self._channels)
        if answer.shape not in shapes:
            raise InputError(
                f"The predictor {self._name} gave an answer of shape {answer.shape} "
                f"at slot {self._now}.",
                f"Return one risk for each channel, shaped {shapes[0]}.",
            )
        rows = np.atleast_2d(answer)
        sound = (rows >= 0) & (rows <= np.array([[1], [1], [np.inf]])[: len(rows)])
        if not sound.all():
            raise InputError(
                f"The predictor {self._name} gave {rows[~sound][0]:g} at slot {self._now}.",
                "Return chances from 0 to 1 and times from 0 up, also while the past is short.",
            )
        if answer.ndim == 2:
            return answer
        return steady_forecast(answer, np.ones_like(answer), self._horizon.frame_slots).stacked()
