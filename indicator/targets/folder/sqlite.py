"""A store in one SQLite file."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import orjson

from indicator.core.forking import fork_safe_lock
from indicator.core.waiting import about_to_wait
from indicator.errors import DamagedError, StaleError
from indicator.targets.store import Document, Edit, Stored

BUSY_SECONDS = 30
COARSEST_FILE_TIME = 2.0
"""Seconds within which two changes may leave a file with the same time."""
KEYS_PER_QUERY = 500
PAGE = 2_000
SCHEMA = """
    CREATE TABLE IF NOT EXISTS documents (version INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, json TEXT);
    CREATE UNIQUE INDEX IF NOT EXISTS by_key ON documents (key);
"""
# A writer that spills its cache into the file shuts readers out until it commits, so it may hold 100 MB.
PRAGMAS = "PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA; PRAGMA cache_spill = 25000;"
PUT = "REPLACE INTO documents (key, json) VALUES (?, ?)"
DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")


class State(NamedTuple):
    inode: int
    """0 if there is no file."""
    version: int
    """That of the latest change."""
    written: float = 0.0
    """When the file last changed. A copy over it may keep its inode and version."""
    is_settled: bool = False
    """Whether any later change would give the file another time."""


class SqliteStore:
    """It keeps SQLite's rollback journal, with which reading needs neither free space nor write access."""

    is_remote = False

    def __init__(self, path: Path) -> None:
        self._path = path
        # Threads queue here, and not in SQLite's wait for a busy file, which sleeps.
        self._turn = fork_safe_lock()
        # Reads have their own turn and connection, so that they go on during another thread's long write.
        self._reading_turn = fork_safe_lock()
        self._connections: dict[bool, sqlite3.Connection] = {}
        self._process = os.getpid()
        self._state = State(0, 0)

    def create(self) -> None:
        with self._turn:
            try:
                with closing(sqlite3.connect(self._path, timeout=BUSY_SECONDS)) as database:
                    database.executescript(SCHEMA)
            except sqlite3.DatabaseError as error:
                raise self._failure(error) from error

    def recreate(self) -> None:
        """Start again with an empty file."""
        self.close()
        for suffix in "-journal", "":
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        self.create()

    def verify(self) -> None:
        """Raise if the file is missing, or SQLite finds it damaged."""
        self._select("SELECT 1 FROM documents LIMIT 1")
        if self._select("PRAGMA quick_check(1)") != [("ok",)]:
            raise DamagedError(f"{str(self._path)!r} is damaged.")

    def close(self) -> None:
        """Let go of the file. The next use opens whichever then has the name."""
        with self._turn, self._reading_turn:
            while self._connections:
                self._connections.popitem()[1].close()

    def get(self, keys: Sequence[str]) -> dict[str, Document]:
        return self._get(keys, self._select)

    def change(self, keys: Sequence[str], edit: Edit) -> None:
        with self._transaction() as database:
            stored = self._get(keys, database.execute)
            for key in keys:
                before = stored.get(key, {})
                after = edit(key, before)
                if after and after != before:
                    database.execute(PUT, [key, orjson.dumps(after).decode()])
                elif after != before:
                    database.execute("DELETE FROM documents WHERE key = ?", [key])

    def put(self, rows: Iterable[tuple[str, str]]) -> None:
        with self._transaction() as database:
            database.executemany(PUT, rows)

    def fill(self, rows: Iterable[tuple[str, str]]) -> None:
        with self._transaction() as database:
            # Sorting the keys once is faster than keeping an index in order.
            database.execute("DROP INDEX by_key")
            database.executemany("INSERT INTO documents (key, json) VALUES (?, ?)", rows)
            database.execute("CREATE UNIQUE INDEX by_key ON documents (key)")

    def scan(self, prefix: str, since: int = 0) -> Iterator[Stored]:
        # The plus sign makes SQLite seek by version, which suits catching up.
        key, order = ("+key", "version") if since else ("key", "+version")
        sql = f"""SELECT key, json, version FROM documents WHERE {key} >= ? AND {key} < ? AND {order} > ?
                  ORDER BY {"version" if since else "key"} LIMIT {PAGE}"""
        first, end, version = prefix, prefix + "\U0010ffff" * 2, since
        while True:
            rows = self._select(sql, [first, end, version])
            for found, text, written in rows:
                yield Stored(found, self._parsed(text), written)
            if len(rows) < PAGE:
                return
            if since:
                version = rows[-1][2]
            else:
                first = rows[-1][0] + "\0"

    def at_one_moment(self) -> Iterator[Stored]:
        """Writers wait only while SQLite copies the file's pages."""
        with TemporaryDirectory() as folder, closing(SqliteStore(Path(folder, self._path.name))) as copy:
            copy.create()
            with self._turn:
                try:
                    self._database().backup(copy._database(), sleep=0.002)
                except sqlite3.DatabaseError as error:
                    raise self._failure(error) from error
            yield from copy.scan("")

    def state(self) -> State:
        """While the file is still, one look at its inode and its time is enough to tell."""
        try:
            status = self._path.stat()
        except OSError:
            return State(0, 0)
        # A copy may keep its source's st_mtime, and on Windows st_ctime is the time of creation.
        state, written = self._state, max(status.st_mtime, status.st_ctime)
        if not state.is_settled or written != state.written or status.st_ino != state.inode:
            if status.st_ino != state.inode:
                self.close()
            is_settled = time.time() - written > COARSEST_FILE_TIME
            version = self._select("SELECT max(version) FROM documents")[0][0] or 0
            state = self._state = State(status.st_ino, version, written, is_settled)
        return state

    def _get(self, keys: Sequence[str], select: Callable[..., Iterable[Any]]) -> dict[str, Document]:
        found = {}
        for start in range(0, len(keys), KEYS_PER_QUERY):
            batch = keys[start : start + KEYS_PER_QUERY]
            sql = f"SELECT key, json FROM documents WHERE key IN ({','.join('?' * len(batch))})"
            for key, text in select(sql, batch):
                found[key] = self._parsed(text)
        return found

    def _select(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """While a writer commits, this waits outside its turn."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                with self._reading_turn:
                    return self._database(for_reads=True).execute(sql, parameters).fetchall()
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorname", None) != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise self._failure(error) from error
            about_to_wait()
            time.sleep(0.0005)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """While another process writes, this waits outside its turn."""
        about_to_wait()
        deadline = time.monotonic() + BUSY_SECONDS
        try:
            while True:
                with self._turn, self._database() as database:
                    if _begin(database, is_last_try=time.monotonic() > deadline):
                        yield database
                        return
                time.sleep(0.002)
        except sqlite3.DatabaseError as error:
            self.close()
            raise self._failure(error) from error

    def _database(self, *, for_reads: bool = False) -> sqlite3.Connection:
        """A connection that came through a fork must not be used."""
        if self._process != os.getpid():
            self._connections.clear()
            self._process = os.getpid()
        if for_reads not in self._connections:
            uri, patience = f"{self._path.as_uri()}?mode=rw", 0 if for_reads else BUSY_SECONDS
            database = sqlite3.connect(
                uri, timeout=patience, uri=True, isolation_level=None, check_same_thread=False
            )
            if not for_reads:
                database.executescript(PRAGMAS)
            self._connections[for_reads] = database
        return self._connections[for_reads]

    def _parsed(self, text: str) -> Any:
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            raise DamagedError(f"{str(self._path)!r} is damaged.") from None

    def _failure(self, error: sqlite3.DatabaseError) -> StaleError:
        """A snapshot's file goes with its generation, hence the kind."""
        if getattr(error, "sqlite_errorname", None) in DAMAGE or not self._path.exists():
            return DamagedError(f"{str(self._path)!r} is missing, emptied or damaged: {error}.")
        return StaleError(f"Cannot use {str(self._path)!r}: {error}.")


def _begin(database: sqlite3.Connection, is_last_try: bool) -> bool:
    """Whether a write transaction could start at once."""
    database.execute("PRAGMA busy_timeout = 0")
    try:
        database.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_BUSY" or is_last_try:
            raise
    finally:
        database.execute(f"PRAGMA busy_timeout = {1_000 * BUSY_SECONDS}")
    return database.in_transaction
