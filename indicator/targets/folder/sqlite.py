"""A store in one SQLite file."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from indicator.errors import StaleError
from indicator.targets.store import Document, Edit, Stored

BUSY_SECONDS = 30
COARSEST_FILE_TIME = 2.0
"""Seconds within which two changes may leave a file with the same time."""
SCHEMA = """
    CREATE TABLE IF NOT EXISTS documents (version INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, json TEXT);
    CREATE UNIQUE INDEX IF NOT EXISTS by_key ON documents (key);
"""


class SqliteStore:
    """It keeps SQLite's rollback journal, with which reading needs neither free space nor write access."""

    is_remote = False

    def __init__(self, path: Path) -> None:
        self._path = path
        self._local = threading.local()
        # Threads queue here, and not in SQLite's wait for a busy file, which sleeps.
        self._turn = threading.Lock()
        self._settled: tuple[float | None, int] = None, 0

    def create(self) -> None:
        with self._turn, _Reported(self._path):
            database = sqlite3.connect(self._path, timeout=BUSY_SECONDS)
            database.executescript(SCHEMA)
            database.close()

    def get(self, keys: Sequence[str]) -> dict[str, Document]:
        with self._turn, _Reported(self._path):
            return self._get(keys)

    def change(self, keys: Sequence[str], edit: Edit) -> None:
        with self._turn, _Reported(self._path), self._database() as database:
            database.execute("BEGIN IMMEDIATE")
            stored = self._get(keys)
            for key in keys:
                document = edit(key, stored.get(key, {}))
                if document != stored.get(key, {}):
                    database.execute("DELETE FROM documents WHERE key = ?", [key])
                    if document:
                        text = orjson.dumps(document).decode()
                        database.execute("INSERT INTO documents (key, json) VALUES (?, ?)", [key, text])

    def fill(self, rows: Iterable[tuple[str, str]]) -> None:
        with self._turn, _Reported(self._path), self._database() as database:
            database.execute("BEGIN IMMEDIATE")
            # Sorting the keys once is faster than keeping an index in order.
            database.execute("DROP INDEX by_key")
            database.executemany("INSERT INTO documents (key, json) VALUES (?, ?)", rows)
            database.execute("CREATE UNIQUE INDEX by_key ON documents (key)")

    def scan(self, prefix: str, since: int = 0) -> Iterator[Stored]:
        # The plus sign makes SQLite seek by version, which suits catching up.
        key = "+key" if since else "key"
        sql = f"SELECT key, json, version FROM documents WHERE version > ? AND {key} >= ? AND {key} < ?"
        for key, text, version in self._select(sql, since, prefix, prefix + "\U0010ffff" * 2):
            yield Stored(key, orjson.loads(text), version)

    def version(self) -> int:
        """The version of the latest change. While the file is still, its time is enough to tell."""
        with _Reported(self._path):
            modified = self._path.stat().st_mtime
        known_at, version = self._settled
        if modified != known_at:
            is_settled = time.time() - modified > COARSEST_FILE_TIME
            version = int(self._select("SELECT max(version) FROM documents")[0][0] or 0)
            self._settled = modified if is_settled else None, version
        return version

    def _select(self, sql: str, *parameters: Any) -> list[Any]:
        with self._turn, _Reported(self._path):
            return self._database().execute(sql, parameters).fetchall()

    def _get(self, keys: Sequence[str]) -> dict[str, Document]:
        found: dict[str, Document] = {}
        for start in range(0, len(keys), 500):
            batch = keys[start : start + 500]
            sql = f"SELECT key, json FROM documents WHERE key IN ({','.join('?' * len(batch))})"
            found |= {key: orjson.loads(text) for key, text in self._database().execute(sql, batch)}
        return found

    def _database(self) -> sqlite3.Connection:
        """This thread's connection. One that came through a fork must not be used."""
        if getattr(self._local, "process", None) != os.getpid():
            uri = f"{self._path.as_uri()}?mode=rw"
            database = sqlite3.connect(uri, uri=True, timeout=BUSY_SECONDS, isolation_level=None)
            database.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA;")
            self._local.database, self._local.process = database, os.getpid()
        connection: sqlite3.Connection = self._local.database
        return connection


class _Reported:
    """Turns SQLite's errors into ours. A snapshot's file goes with its generation, hence the kind."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, sqlite3.DatabaseError | OSError):
            raise StaleError(f"Cannot use {str(self._path)!r}: {error}.") from error
