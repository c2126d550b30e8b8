"""Lets Dagster reuse its SQLite connections, compiled statements and knowledge of the schema.

Dagster makes an engine for each transaction, and so would connect, compile and inspect every time.
In SQLAlchemy a registered dialect may adapt each new engine: ours lends it a lasting one's parts.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self
from weakref import WeakSet

from sqlalchemy import URL, Connection, Dialect, Engine, QueuePool, create_engine, event
from sqlalchemy.dialects import registry, sqlite
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

_FLUSH_SECONDS = 1
_BUSY_SECONDS = 30


@contextmanager
def pooled_connections(home: Path) -> Iterator[None]:
    """Pool the connections to the SQLite files under `home`. Any other database is left alone."""
    engines = _BorrowingDialect.engines = _LastingEngines(home)
    ended = threading.Event()
    registry.register("sqlite.remembering", __name__, _RememberingDialect.__name__)
    registry.register("sqlite", __name__, _BorrowingDialect.__name__)
    threading.Thread(target=engines.close_when_quiet, args=[ended], daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        registry.register("sqlite", sqlite.__name__, "dialect")
        engines.close_idle()


class _BorrowingDialect(SQLiteDialect_pysqlite):
    engines: ClassVar["_LastingEngines"]

    @classmethod
    def get_dialect_cls(cls, url: URL) -> type[Dialect]:
        return cls if (url.database or "").startswith(cls.engines.prefix) else sqlite.dialect

    @classmethod
    def engine_created(cls, engine: Engine) -> None:
        if isinstance(engine.dialect, cls):
            cls.engines.lend_to(engine)

    def on_connect(self) -> None:  # type: ignore[override]
        """The engine's own pool never connects, so it needs no listener."""


class _LastingEngines:
    """An engine for each SQLite file in a folder."""

    def __init__(self, folder: Path) -> None:
        self.prefix = f"{folder}/"
        self._engines: dict[URL, Engine] = {}
        self._was_used = False

    def lend_to(self, engine: Engine) -> None:
        self._was_used = True
        lender = self._engines.get(engine.url) or self._open(engine.url)
        engine.pool, engine.dialect = lender.pool, lender.dialect
        engine.update_execution_options(**lender.get_execution_options())

    def _open(self, url: URL) -> Engine:
        engine = create_engine(
            url.set(drivername="sqlite+remembering"),
            poolclass=_LastingPool,
            max_overflow=-1,
            connect_args={"factory": _Connection, "timeout": _BUSY_SECONDS},
            execution_options={"compiled_cache": {}},
        )
        event.listen(engine, "reset", lambda connection, *_: connection.close_cursors())
        return self._engines.setdefault(url, engine)

    def close_when_quiet(self, ended: threading.Event) -> None:
        """The UI follows a run by watching its main file, which is written only on closing."""
        while not ended.wait(_FLUSH_SECONDS):
            if not self._was_used:
                self.close_idle()
            self._was_used = False

    def close_idle(self) -> None:
        for engine in list(self._engines.values()):
            assert isinstance(engine.pool, _LastingPool)
            engine.pool.close_idle()


class _LastingPool(QueuePool):
    """It stays open when an engine that borrowed it is disposed of."""

    def dispose(self) -> None:
        pass

    def recreate(self) -> Self:
        return self

    def close_idle(self) -> None:
        super().dispose()


class _RememberingDialect(SQLiteDialect_pysqlite):
    """Dagster inspects a table before most writes, and drops or alters none while a job runs."""

    supports_statement_cache = True

    @cached_property
    def _found(self) -> dict[tuple[str, str], Any]:
        return {}

    def has_table(self, connection: Connection, table_name: str, *args: Any, **kw: Any) -> Any:
        if not self._found.get(key := ("table", table_name)):
            inspect: Any = super().has_table
            self._found[key] = inspect(connection, table_name, *args, **kw)
        return self._found[key]

    def get_columns(self, connection: Connection, table_name: str, *args: Any, **kw: Any) -> Any:
        if not self._found.get(key := ("columns", table_name)):
            inspect: Any = super().get_columns
            self._found[key] = inspect(connection, table_name, *args, **kw)
        return self._found[key]


class _Connection(sqlite3.Connection):
    def __init__(self, path: str, **options: Any) -> None:
        super().__init__(path, **options)
        self._cursors: WeakSet[sqlite3.Cursor] = WeakSet()
        # A power cut may then lose the last events, but can't damage a write-ahead log.
        self.execute("pragma journal_mode = wal")
        self.execute("pragma synchronous = normal")

    def cursor(self, *factory: Any) -> Any:
        self._cursors.add(cursor := super().cursor(*factory))
        return cursor

    def close_cursors(self) -> None:
        """A result that is half read would hold the next user to an old state of the file."""
        for cursor in list(self._cursors):
            cursor.close()
