"""Caches that let a year of small parts read as fast as one file."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, ExitStack

import orjson
from duckdb import DuckDBPyConnection

from evalmill.core.jsonio import digest, dumps
from evalmill.storage.catalog import tables
from evalmill.storage.damage import Damage
from evalmill.storage.engine import quote, select_parquet
from evalmill.storage.snapshot import Snapshot
from evalmill.storage.sql.hiding import Hidden
from evalmill.storage.sql.models import SqlModel, macros, models
from evalmill.storage.store import Store
from evalmill.storage.table import Table
from evalmill.storage.tables.runs import RUNS
from evalmill.storage.transaction import Source, export

CACHED_MODELS = Table("models", "One part per incremental model or merged table.", {})

# Memory then follows a run's size and not the history's, and a kill loses little.
_RUNS_AT_ONCE = 32
# The id of a hidden case is opaque, so this changes for just the runs that a move hides more of.
_SHOWN_CASES = "select run_id, sum(hash(case_id))::varchar as shown from run_cases group by run_id"

# None holds text from a conversation, which a copy would keep past its erasure.
_MERGED = frozenset({"runs", "gate_results", "production_samples", "dataset_versions"})
_FEW_PARTS = 16


class IncrementalModels:
    def __init__(
        self,
        store: Store,
        snapshot: Snapshot,
        connection: DuckDBPyConnection,
        database_of: Callable[[Collection[str]], AbstractContextManager[Source]],
        hidden: Callable[[], Hidden],
        timezone: str,
    ) -> None:
        self._store = store
        self._snapshot = snapshot
        self._connection = connection
        self._database_of = database_of
        self._hidden = hidden
        self._macros = macros(timezone)
        self._stamps: dict[str, str] = {}
        self._revisions: dict[str, str] = {}
        self._held = ExitStack()
        self._open: tuple[dict[str, str], Source] | None = None

    def close(self) -> None:
        self._open = None
        self._held.close()

    def select(self, model: SqlModel) -> str:
        """Compute the model for the runs that changed since it was stored, and return its query."""
        if (stamps := self._snapshot.manifest.parts(RUNS.name)) != self._stamps:
            self._stamps, self._revisions = stamps, self._as_shown(stamps)
        query = f"select * from {model.name}"
        revisions = self._revisions
        if "sequence" in model.sql:
            revisions = with_sequence(revisions, self._snapshot.manifest.sequence(RUNS.name))
        version = digest([self._macros, _code_version(model)])
        return self._update(model.name, query, version, revisions)

    def _as_shown(self, stamps: dict[str, str]) -> dict[str, str]:
        """Add to each run's stamp which of its cases are shown: a move hides a case's past too."""
        hidden = self._hidden()
        if not any(hidden):
            return stamps
        version = digest([sorted(ids) for ids in hidden])
        query = self._update("shown_cases", _SHOWN_CASES, version, stamps)
        shown = dict(self._connection.execute(query).fetchall())
        return {run: f"{stamp}:{shown.get(run)}" for run, stamp in stamps.items()}

    def _update(self, name: str, query: str, version: str, stamps: dict[str, str]) -> str:
        revisions = {run: f"{version}:{stamp}" for run, stamp in stamps.items()}
        path, stored = stored_copy(name, self._snapshot, self._connection)
        if path and stored == revisions:
            return select_parquet([path])
        done = {run: revision for run, revision in revisions.items() if stored.get(run) == revision}
        stale, whole = sorted(revisions.keys() - done.keys()), select_parquet([path])
        for start in range(0, len(stale) or 1, _RUNS_AT_ONCE):
            batch, kept = stale[start : start + _RUNS_AT_ONCE], ", ".join(map(quote, done))
            done |= {run: revisions[run] for run in batch}
            rows = f"{query} union all {whole} where run_id in ({kept})" if kept else query
            changed = self._source_of({run: stamps[run] for run in batch})
            whole = store_copy(name, self._store, changed, rows, done)
        return whole

    def _source_of(self, stamps: dict[str, str]) -> Source:
        """The next model mostly lacks the same runs, and then finds their views set up."""
        if not self._open or self._open[0] != stamps:
            self.close()
            self._open = stamps, self._held.enter_context(self._database_of(stamps))
        return self._open[1]


def with_sequence(revisions: dict[str, str], numbers: dict[str, int]) -> dict[str, str]:
    """A copy that holds a part's number is outdated once an earlier part is removed."""
    return {part: f"{numbers[part]}:{revision}" for part, revision in revisions.items()}


def store_copy(
    name: str, store: Store, source: Source, query: str, revisions: dict[str, str]
) -> str:
    """Keep a query's rows, with the revisions that they came from, and return a query of them."""
    metadata = f"kv_metadata {{revisions: {quote(dumps(revisions).decode())}}}"
    with store.change() as change, change.writing(CACHED_MODELS, name) as scratch:
        export(source, query, scratch, metadata)
    return select_parquet(change.paths(CACHED_MODELS))


def _code_version(model: SqlModel) -> str:
    upstream = [
        _code_version(models()[name]) if name in models() else _table_version(tables()[name])
        for name in model.inputs
    ]
    return digest([model.sql, upstream])


def _table_version(table: Table) -> str:
    return digest([list(table.columns.items()), table.current])


def stored_copy(
    name: str, snapshot: Snapshot, connection: DuckDBPyConnection
) -> tuple[str | None, dict[str, str]]:
    """Return a copy's file, and the revisions that it holds. A damaged one is built again."""
    try:
        path = snapshot.paths(CACHED_MODELS, [name])[name]
    except (KeyError, Damage):
        return None, {}
    query = "select decode(value) from parquet_kv_metadata({}) where decode(key) = 'revisions'"
    [(revisions,)] = connection.execute(query.format(quote(path))).fetchall()
    return path, orjson.loads(revisions)


def select_all(
    table: Table, store: Store, snapshot: Snapshot, connection: DuckDBPyConnection
) -> str:
    """Return a query of all the table's stored rows: a merged copy, and the parts newer than it."""
    parts = snapshot.manifest.parts(table.name)
    if table.name not in _MERGED or len(parts) <= _FEW_PARTS:
        return snapshot.select(table)
    version = _table_version(table)
    parts = {part: f"{version}:{stamp}" for part, stamp in parts.items()}
    parts = with_sequence(parts, snapshot.manifest.sequence(table.name))
    path, merged = stored_copy(table.name, snapshot, connection)
    if not path or not merged.items() <= parts.items():  # A part in it was replaced or removed.
        path, merged = None, {}
    newer = parts.keys() - merged.keys()
    query = snapshot.select(table, newer)
    if path:
        query = f"{query} union all by name {select_parquet([path])}"
    if len(newer) <= _FEW_PARTS:
        return query
    return store_copy(table.name, store, connection, query, parts)
