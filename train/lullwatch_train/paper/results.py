"""Runs every experiment, and picks rows out of what they found."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from lullwatch_train.paper.agent_study import AgentRow, study_agent
from lullwatch_train.paper.csit_study import CsitResults, study_csit
from lullwatch_train.paper.effort import Effort
from lullwatch_train.paper.nn_ams_study import NnAmsResults, study_nn_ams
from lullwatch_train.progress import Progress

Row = TypeVar("Row")


@dataclass(frozen=True)
class Results:
    nn_ams: NnAmsResults
    csit: CsitResults
    agent: list[AgentRow]


def run_experiments(effort: Effort, seed: int, progress: Progress) -> Results:
    return Results(
        study_nn_ams(effort, seed, progress),
        study_csit(effort, seed, progress),
        list(study_agent(effort, seed, progress)),
    )


def where(rows: Iterable[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(getattr(row, key) == wanted[key] for key in wanted)]


def only(rows: Iterable[Row], **wanted: object) -> Row:
    (row,) = where(rows, **wanted)
    return row
