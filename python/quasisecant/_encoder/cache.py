"""Embeddings on disk. A cache that is read-only, full or damaged costs only time."""

import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
# Each new entry gets the next rowid, so this keeps the latest.
_PRUNE = "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?"
_MOST_BYTES, _PRIVATE = 1 << 30, 0o600
# How long to wait for another process's write.
_SECONDS = 60


class Cache:
    def __init__(self) -> None:
        from platformdirs import user_cache_path

        self._path = user_cache_path("quasisecant") / "embeddings.sqlite"
        self._database: sqlite3.Connection | None = None
        with self._given_up_on_failure():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # A vector tells much of its text. SQLite gives its journal the mode of this file.
            self._path.touch(_PRIVATE)
            self._path.chmod(_PRIVATE)
            self._database = sqlite3.connect(self._path, timeout=_SECONDS)
            self._database.execute(_SCHEMA)

    def get(self, key: bytes) -> bytes | None:
        if self._database is not None:
            with self._given_up_on_failure():
                query = "SELECT vector FROM vectors WHERE key = ?"
                if found := self._database.execute(query, [key]).fetchone():
                    return bytes(found[0])
        return None

    def put(self, entries: list[tuple[bytes, bytes]]) -> None:
        if self._database is not None:
            with self._given_up_on_failure(), self._database:
                self._database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", entries)
                kept = _MOST_BYTES // max((len(vector) for _, vector in entries), default=1)
                self._database.execute(_PRUNE, [kept])

    def close(self) -> None:
        if self._database is not None:
            self._database.close()
        self._database = None

    @contextmanager
    def _given_up_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.close()
            message = f"embeddings are not cached in {str(self._path)!r}: {error}"
            warnings.warn(message, stacklevel=1)
