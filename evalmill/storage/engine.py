"""DuckDB, set up the one way that evalmill uses it."""

import atexit
import json
import os
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import duckdb

_MOST_IDLE = 3
_FRUGAL = {
    # Only the caller's thread runs. Planned for under three, each aggregate starts with 2 MB.
    "threads": 3,
    "external_threads": 3,
    # By default, what a query frees is kept for the next.
    "allocator_flush_threshold": "1MB",
    "allocator_bulk_deallocation_flush_threshold": "1MB",
}
# One literal is parsed and bound sooner than an expression for each column.
_SCHEMA_TYPE = "map(varchar, struct(name varchar, type varchar, default_value varchar))"

_idle: defaultdict[str, deque[duckdb.DuckDBPyConnection]] = defaultdict(
    lambda: deque(maxlen=_MOST_IDLE)
)
_early: list[Future[duckdb.DuckDBPyConnection]] = []
# Dropping the last reference closes an instance. Its threads would not survive a fork.
os.register_at_fork(before=_idle.clear)
os.register_at_fork(before=_early.clear)
atexit.register(_idle.clear)
atexit.register(_early.clear)


def connect() -> duckdb.DuckDBPyConnection:
    """Return an in-memory connection that downloads nothing and leaves no files behind."""
    try:
        return _early.pop().result()
    except IndexError:
        return _start_instance()


def connect_early() -> None:
    """Prepare the next connection on another core, while Python goes on."""
    thread = ThreadPoolExecutor(1)
    _early[:] = [thread.submit(_start_instance)]
    thread.shutdown(wait=False)


def _start_instance() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
            # Filters and joins would gather 2,048 rows at a time, however large each one is.
            "enable_caching_operators": False,
            # Every file is local: the system caches it, and threads to wait on it only add heaps.
            "enable_external_file_cache": False,
            "async_threads": 0,
            # A shared folder would belong to whichever user spilled into it first.
            "temp_directory": str(Path(tempfile.gettempdir(), f"evalmill-{os.urandom(8).hex()}")),
        }
    )
    # In a notebook without ipywidgets, DuckDB has no bar and refuses the setting.
    with suppress(duckdb.InvalidInputException):
        connection.execute("set enable_progress_bar = false")
    return connection


class ConnectionLease:
    """Sole use of a pooled DuckDB instance, since starting one costs more than most queries.

    `setup` is SQL that has run on it once. A lease that is not released closes its instance.
    """

    def __init__(self, setup: str = "") -> None:
        self._setup = setup
        self._resets = ""
        self._instance: duckdb.DuckDBPyConnection | None = _take_idle(setup)
        if self._instance is None:
            self._instance = _take_idle("") or connect()
            self._instance.execute(setup)
        self.connection = self._instance.cursor()

    def save_memory(self) -> None:
        """Until it is released, take the least memory. Only large queries are slower for it."""
        self._resets = "".join(f"reset {name};" for name in reversed(_FRUGAL))
        self.connection.execute("".join(f"set {n} = {quote(v)};" for n, v in _FRUGAL.items()))

    def release(self, cleanup: str = "") -> None:
        """Close its cursors, and pool the instance once `cleanup` has undone its changes."""
        self.connection.close()
        instance, self._instance = self._instance, None
        with suppress(duckdb.Error):  # One that a fatal error has invalidated is dropped.
            if instance:
                _idle[self._setup].append(instance.execute(f"{cleanup}; {self._resets} select 1"))

    def discard(self) -> None:
        self.connection.close()
        self._instance = None


def _take_idle(setup: str) -> duckdb.DuckDBPyConnection | None:
    try:
        return _idle[setup].pop()
    except IndexError:
        return None


def table_names(connection: duckdb.DuckDBPyConnection, query: str) -> set[str]:
    """Return the names that a SELECT reads from, by DuckDB's parser. Other text has none."""
    # `get_table_names` binds the query, and so fails on parameters and on `using`.
    tree = f"json_serialize_sql({quote(query)}, skip_null := true, skip_empty := true)"
    [(names,)] = connection.execute(f"select {tree} ->> '$..table_name'").fetchall()
    return {name.lower() for name in names}


def copy_to_parquet(
    connection: duckdb.DuckDBPyConnection, query: str, path: Path, *options: str
) -> None:
    settings = ", ".join(["format parquet", "compression zstd", "use_tmp_file false", *options])
    connection.execute(f"copy ({query}) to {quote(path)} ({settings})")


def quote(text: object) -> str:
    """Return a SQL string literal, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def select_texts(texts: Iterable[str]) -> str:
    return f"select unnest([{', '.join(map(quote, texts))}]::varchar[])"


def select_parquet(paths: Iterable[object], columns: Mapping[str, str] | None = None) -> str:
    """Return a query of Parquet files. Of the `columns` given, those that a file lacks are null."""
    options = "hive_partitioning = false"
    if columns:  # Unlike `union_by_name`, this opens no file until its rows are wanted.
        fields = {n: {"name": n, "type": t, "default_value": None} for n, t in columns.items()}
        options += f", schema = {quote(json.dumps(fields))}::json::{_SCHEMA_TYPE}"
    return f"from read_parquet([{', '.join(map(quote, paths))}], {options})"
