"""Judges' replies on disk, each under a digest of everything that was sent."""

import asyncio
import fcntl
import sqlite3
import time
from collections.abc import Collection
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from evalmill.core.errors import Halt
from evalmill.core.jsonio import dumps

if TYPE_CHECKING:
    from evalmill.project import Project

_BUSY_SECONDS = 30
_COMMIT_SECONDS = 0.25
_SETUP = """
    pragma synchronous = off;  -- A new file holds nothing that is worth four flushes.
    pragma journal_mode = wal;
    pragma synchronous = normal;
    pragma secure_delete = on;
    create table if not exists replies (
        key integer primary key, conversation_id text, stored_at real not null, reply text not null
    );
"""
_INSERT = "replace into replies (key, reply, conversation_id, stored_at) values (?, ?, ?, ?)"


class JudgeCache:
    """SQLite in WAL mode, which processes can share.

    `get` and `put` belong on the event loop. The calls of a quarter second share their locks and
    one commit, so a kill loses only the replies of that moment.
    """

    def __init__(self, project: "Project") -> None:
        path = project.state_dir / "judge-cache.sqlite"
        self._naming_the_file = _NamingTheFile(path)
        self._uncommitted: dict[int, tuple[str, str | None, float]] = {}
        self._timer: asyncio.TimerHandle | None = None
        with self._naming_the_file, path.with_suffix(".lock").open("ab") as lock:
            # Switching a new file to WAL fails at once, without waiting, if another process has it.
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._database = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
            self._database.executescript(_SETUP)

    def get(self, key: str) -> str | None:
        if (row_id := _row_id(key)) in self._uncommitted:
            return self._uncommitted[row_id][0]
        with self._naming_the_file:
            self._begin()
            query = "select reply from replies where key = ?"
            row = self._database.execute(query, [row_id]).fetchone()
        return row[0] if row else None

    def put(self, key: str, reply: str, conversation_id: str | None) -> None:
        self._begin()
        self._uncommitted[_row_id(key)] = reply, conversation_id, time.time()

    def delete(self, condition: str, value: object) -> int:
        """Remove replies, leaving no trace of them in the files, and return how many."""
        with self._naming_the_file:
            with self._database:
                deleted = self._database.execute(f"delete from replies where {condition}", [value])
            if count := deleted.rowcount:
                self._database.executescript("vacuum; pragma wal_checkpoint(truncate);")
        return count

    def close(self) -> None:
        self._commit()
        self._database.close()

    def _begin(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_COMMIT_SECONDS, self._commit)
            self._database.execute("begin")

    def _commit(self) -> None:
        if self._timer is None:
            return
        self._timer.cancel()
        rows = [(row_id, *row) for row_id, row in self._uncommitted.items()]
        self._timer, self._uncommitted = None, {}
        # On a full disk the replies have still served their callers. Damage shows on reading.
        with suppress(sqlite3.DatabaseError), self._database:
            self._database.rollback()  # Another process may have written since the first read.
            if rows:
                self._database.executemany(_INSERT, rows)


class _NamingTheFile:
    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, sqlite3.DatabaseError):
            fix = "If it is damaged, delete it: it only saves asking the judges again."
            raise Halt(f"{self._path}: {error}.", fix) from None


def erase_conversations(project: "Project", conversation_ids: Collection[str]) -> int:
    """Forget what judges said about these conversations and the cases made from them."""
    condition = "conversation_id in (select value from json_each(?))"
    with closing(JudgeCache(project)) as cache:
        return cache.delete(condition, dumps(list(conversation_ids)).decode())


def prune(project: "Project", before: datetime) -> int:
    """Forget the replies that were stored before a time."""
    with closing(JudgeCache(project)) as cache:
        return cache.delete("stored_at < ?", before.timestamp())


def _row_id(key: str) -> int:
    return int.from_bytes(bytes.fromhex(key), signed=True)
