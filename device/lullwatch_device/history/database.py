"""The history's SQLite file. Each call opens and closes it, so any thread or process may call.

A batch is one transaction under a rollback journal. A power cut leaves the file as it was before
or after, and a reader needs no right to write.
"""

import logging
import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from lullwatch_device.history.entries import (
    DAY_S,
    HOUR_S,
    MINUTE_S,
    OVERRUN_S,
    HistoryBatch,
    HistoryEntry,
    HistoryEvent,
    ListeningSetup,
)
from lullwatch_device.history.figures import merge
from lullwatch_models.errors import RunError

log = logging.getLogger(__name__)

RECEIVER_FILE = "history.sqlite"
REPLAY_FILE = "replay-history.sqlite"
"""For recordings and scenarios, which must never pass for the site's own band."""
LAYOUT = 1


class Thinning(NamedTuple):
    step_s: int
    kept: int
    """Past this many entries of that step, the oldest are merged."""
    into_s: int


# By count and not by age, so that no wrong date can thin what is new, or overfill the card.
THINNINGS = (Thinning(MINUTE_S, 8 * 24 * 60, HOUR_S), Thinning(HOUR_S, 400 * 24, DAY_S))
KEPT_EVENTS = 10_000
PAGE_ROWS = 500
"""A reader takes this many at a time, so that a slow one never keeps the agent from saving."""
LOCK_WAIT_S = 3.0

_SCHEMA = f"""
BEGIN;
CREATE TABLE setups (id INTEGER PRIMARY KEY, json TEXT UNIQUE NOT NULL);
CREATE TABLE entries (
    run INTEGER, number INTEGER, setup INTEGER REFERENCES setups, start_s REAL, end_s REAL,
    seconds REAL, words BLOB, faults_s TEXT, link TEXT, step_s INTEGER, UNIQUE (run, number)
);
CREATE INDEX entries_by_time ON entries (end_s, start_s);
CREATE INDEX entries_by_step ON entries (step_s, end_s);
CREATE TABLE events (
    at_s REAL, kind TEXT, text TEXT, details TEXT, run INTEGER, number INTEGER,
    UNIQUE (run, number)
);
PRAGMA user_version = {LAYOUT};
COMMIT;
"""
_ENTRIES = "SELECT run, number, setup, start_s, end_s, seconds, words, faults_s, link FROM entries"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamagedHistoryError(RunError):
    """The file is not a sound database."""


class HistoryFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._run_starts_s: dict[int, float] = {}
        """As each run's rows are dated in the file."""

    def save(self, batch: HistoryBatch) -> None:
        """All of it or none. A damaged file is set aside, and a new one begun."""
        try:
            self._save(batch)
        except DamagedHistoryError as error:
            aside = self.path.with_suffix(".damaged")
            try:
                self.path.replace(aside)
            except OSError:
                raise error from None
            log.warning("%s It is kept as %s, and a new one begins.", error.problem, aside.name)
            self._save(batch)

    def stretches(self, longest_gap_s: float) -> list[tuple[float, float]]:
        """The start and end of each part of the record that has no longer gap, oldest first."""
        found: list[tuple[float, float]] = []
        for start_s, end_s in self._select("SELECT start_s, end_s FROM entries ORDER BY end_s"):
            if found and start_s - found[-1][1] <= longest_gap_s:
                start_s = found.pop()[0]
            found.append((start_s, end_s))
        return found

    def extent(self, since_s: float = -math.inf, until_s: float = math.inf) -> list[float]:
        """The first start and last end of the entries that reach into a range, if there are any."""
        query = "SELECT min(start_s), max(end_s) FROM entries WHERE end_s > ? AND start_s < ?"
        return [s for row in self._select(query, since_s, until_s) for s in row if s is not None]

    def setups(self) -> list[ListeningSetup]:
        rows = self._select("SELECT json FROM setups")
        return [msgspec.json.decode(text, type=ListeningSetup) for (text,) in rows]

    def entries(self, since_s: float, until_s: float) -> Iterator[HistoryEntry]:
        """Those that reach into the range, oldest first."""
        query = f"{_ENTRIES} WHERE end_s > ? AND start_s < ? ORDER BY end_s LIMIT ?"
        while rows := self._select(query, since_s, until_s, PAGE_ROWS):
            entries = _entries(rows, self._select("SELECT id, json FROM setups"))
            yield from entries
            since_s = entries[-1].end_s

    def events(self, since_s: float, until_s: float) -> list[HistoryEvent]:
        rows = self._select("SELECT * FROM events WHERE at_s >= ? AND at_s < ?", since_s, until_s)
        return [
            HistoryEvent(at_s, kind, text, msgspec.json.decode(details), run, number)
            for at_s, kind, text, details, run, number in rows
        ]

    def _save(self, batch: HistoryBatch) -> None:
        with self._opened("rwc") as database:
            if not _layout(database):
                database.executescript(_SCHEMA)
            with database:
                if batch.run not in self._run_starts_s:
                    _forget(database, batch.run)
                elif step_s := batch.start_s - self._run_starts_s[batch.run]:
                    _move(database, batch.run, step_s)
                _insert(database, batch.entries, MINUTE_S)
                database.executemany(
                    "REPLACE INTO events VALUES (?, ?, ?, ?, ?, ?)",
                    [
                        (one.at_s, str(one.kind), one.text, _json(one.details), one.run, one.number)
                        for one in batch.events
                    ],
                )
                database.execute(
                    "DELETE FROM events WHERE rowid <= (SELECT max(rowid) FROM events) - ?",
                    [KEPT_EVENTS],
                )
                for thinning in THINNINGS:
                    _thin(database, *thinning)
        self._run_starts_s[batch.run] = batch.start_s

    def _select(self, query: str, *values: float) -> list[Any]:
        if not self.path.exists():
            return []
        with self._opened("rw") as database:  # To undo a cut write. SQLite falls back on reading.
            return database.execute(query, values).fetchall() if _layout(database) else []

    @contextmanager
    def _opened(self, mode: str) -> Iterator[sqlite3.Connection]:
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        try:
            with closing(sqlite3.connect(address, LOCK_WAIT_S, uri=True)) as database:
                if _layout(database) > LAYOUT:
                    problem = f"The history {self.path} was written by a later lullwatch."
                    raise RunError(problem, "Upgrade, or move the file away.")
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode & 0xFF in _DAMAGE:
                problem = f"The history {self.path} is damaged: {error}."
                raise DamagedHistoryError(problem, "Move it away, or restore a copy.") from error
            problem = f"The history {self.path} can't be used: {error}."
            raise RunError(problem, "Check the disk's free space, and who may use it.") from error


def _layout(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _forget(database: sqlite3.Connection, run: int) -> None:
    """A dated recording that is played again is the same run, and replaces itself."""
    for table in ("entries", "events"):
        database.execute(f"DELETE FROM {table} WHERE run = ?", [run])


def _move(database: sqlite3.Connection, run: int, step_s: float) -> None:
    values = {"run": run, "by": step_s}
    database.execute(
        "UPDATE entries SET start_s = start_s + :by, end_s = end_s + :by WHERE run = :run", values
    )
    database.execute("UPDATE events SET at_s = at_s + :by WHERE run = :run", values)


def _insert(database: sqlite3.Connection, entries: list[HistoryEntry], step_s: int) -> None:
    for setup, some in groupby(entries, lambda entry: entry.setup):
        text = _json(setup)
        database.execute("INSERT OR IGNORE INTO setups (json) VALUES (?)", [text])
        [setup_id] = database.execute("SELECT id FROM setups WHERE json = ?", [text]).fetchone()
        database.executemany(
            "REPLACE INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (
                    *(one.run, one.number, setup_id, one.start_s, one.end_s, one.seconds),
                    *(one.words, _json(one.faults_s), _json(one.link), step_s),
                )
                for one in some
            ),
        )


def _thin(database: sqlite3.Connection, step_s: int, kept: int, into_s: int) -> None:
    query = "SELECT end_s FROM entries WHERE step_s = ? ORDER BY end_s DESC LIMIT 1 OFFSET ?"
    if not (newest := database.execute(query, [step_s, kept]).fetchone()):
        return
    # Only whole hours or days, so that each is merged once.
    old, values = (
        "WHERE step_s = ? AND end_s < ?",
        [step_s, newest[0] // into_s * into_s + OVERRUN_S],
    )
    rows = database.execute(f"{_ENTRIES} {old} ORDER BY end_s", values).fetchall()
    entries = _entries(rows, database.execute("SELECT id, json FROM setups"))
    groups = groupby(entries, lambda one: (one.setup, (one.end_s - OVERRUN_S) // into_s))
    database.execute(f"DELETE FROM entries {old}", values)
    _insert(database, [merge(list(some)) for _, some in groups], into_s)


def _entries(rows: list[Any], setup_rows: Iterable[Any]) -> list[HistoryEntry]:
    decode, used = msgspec.json.decode, {row[2] for row in rows}
    setups = {key: decode(text, type=ListeningSetup) for key, text in setup_rows if key in used}
    return [
        HistoryEntry(
            run, number, setups[key], start_s, end_s, seconds, words, decode(faults), decode(link)
        )
        for run, number, key, start_s, end_s, seconds, words, faults, link in rows
    ]


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
