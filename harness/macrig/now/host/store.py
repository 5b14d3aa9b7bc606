"""Everything that the host remembers, in one SQLite file.

With one file, a change and the record of the attempt that made it share a transaction.
"""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from macrig.base.errors import InputError
from macrig.now.formats.digests import sha256

FORMAT = 1
FILE_NAME = "host.sqlite3"
_SCHEMA = f"""
BEGIN;
CREATE TABLE records (
    position INTEGER PRIMARY KEY, kind TEXT NOT NULL, id TEXT NOT NULL, tag TEXT NOT NULL, body TEXT NOT NULL,
    UNIQUE (kind, id)
);
CREATE INDEX tagged ON records (kind, tag);
CREATE TABLE blobs (digest TEXT PRIMARY KEY, contents BLOB NOT NULL);
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""

M = TypeVar("M", bound=BaseModel)


class Store:
    """The database in a host's root folder, which only one host at a time can have open."""

    def __init__(self, root: Path) -> None:
        with contextlib.ExitStack() as opened:
            try:
                root.mkdir(mode=0o700, parents=True, exist_ok=True)
                folder = os.open(root, os.O_RDONLY)
                opened.callback(os.close, folder)
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.db = sqlite3.connect(root / FILE_NAME, isolation_level=None)
                opened.callback(self.db.close)
                self._prepare(root)
            except BlockingIOError:
                raise InputError(f"Another host is using {root}. Stop it, or choose another root.") from None
            except (OSError, sqlite3.Error) as error:
                raise InputError(f"The host's root {root} cannot be used: {error}.") from None
            self.close = opened.pop_all().close

    def _prepare(self, root: Path) -> None:
        self.db.execute("PRAGMA locking_mode = EXCLUSIVE")
        [version] = self.db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(
                f"{root / FILE_NAME} has format {version}, and this macrig reads format {FORMAT}. "
                "Upgrade macrig, or choose another root."
            )
        if version == 0:
            # An empty store has nothing to lose, and waiting for the disk would slow every test's start.
            self.db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; {_SCHEMA}")
        self.db.executescript("PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY")

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the block atomic. Transactions nest. Never await inside one: all tasks share the connection."""
        self.db.execute("SAVEPOINT change")
        try:
            yield
        except BaseException:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK TO change")
            raise
        finally:
            if self.db.in_transaction:
                self.db.execute("RELEASE change")

    def put_blob(self, contents: bytes) -> str:
        digest = sha256(contents)
        self.db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (digest, contents))
        return digest

    def blob(self, digest: str) -> bytes:
        return bytes(self.db.execute("SELECT contents FROM blobs WHERE digest = ?", (digest,)).fetchone()[0])

    def counter(self, name: str) -> int:
        row = self.db.execute("SELECT value FROM counters WHERE name = ?", (name,)).fetchone()
        return int(row[0]) if row else 0

    def count_up(self, name: str) -> int:
        value = self.counter(name) + 1
        self.db.execute("INSERT OR REPLACE INTO counters VALUES (?, ?)", (name, value))
        return value


class Table(Generic[M]):
    """Records of one kind, by ID. A record's tag is the one thing that it can be listed by."""

    def __init__(self, store: Store, kind: str, model: type[M]) -> None:
        self._db = store.db
        self._kind = kind
        self._model = model

    def get(self, key: str) -> M | None:
        query = "SELECT body FROM records WHERE kind = ? AND id = ?"
        row = self._db.execute(query, (self._kind, key)).fetchone()
        return self._model.model_validate_json(row[0]) if row else None

    def __getitem__(self, key: str) -> M:
        record = self.get(key)
        if record is None:
            raise KeyError(key)
        return record

    def put(self, key: str, record: M, tag: str = "") -> M:
        self._db.execute(
            "INSERT INTO records (kind, id, tag, body) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (kind, id) DO UPDATE SET tag = excluded.tag, body = excluded.body",
            (self._kind, key, tag, record.model_dump_json()),
        )
        return record

    def tagged(self, tag: str = "", newest: int = -1) -> list[M]:
        """Return the records with this tag in the order first written, or only the last `newest` of them."""
        query = "SELECT body FROM records WHERE kind = ? AND tag = ? ORDER BY position DESC LIMIT ?"
        rows = self._db.execute(query, (self._kind, tag, newest)).fetchall()
        return [self._model.model_validate_json(body) for (body,) in reversed(rows)]
