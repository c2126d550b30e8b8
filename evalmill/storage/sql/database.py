"""The one way to read the store."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import UTC
from functools import cache, partial
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import orjson
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from evalmill.core.i18n import TWIN, restore_messages, restored
from evalmill.storage import engine
from evalmill.storage.catalog import tables
from evalmill.storage.snapshot import Outdated, Snapshot
from evalmill.storage.sql.hiding import HIDDEN_IDS, Hidden, hide_test_split
from evalmill.storage.sql.materializing import IncrementalModels, select_all
from evalmill.storage.sql.models import SqlModel, macros, models
from evalmill.storage.store import Store
from evalmill.storage.table import Rule, Table
from evalmill.storage.tables.runs import RUNS

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]
Parameters = Sequence[Any] | Mapping[str, Any] | None

_BATCH_ROWS = 256
_SMALL_ROW_GROUPS = "row_group_size 2048"
_REREADS = 3
_FEW_PARTS, _SMALL_BYTES = 16, 2**17
_WORD = re.compile(r"\w+")
_AFTER_FROM = re.compile(r"'[^']*'|--.*|/\*(?s:.*?)\*/|\b(?:from|join)\s+(\w+)")
_DECODERS: dict[str, Callable[[Any], Any]] = {
    "JSON": orjson.loads,
    "TIMESTAMP": lambda moment: moment.replace(tzinfo=UTC),
}


class _View(NamedTuple):
    query: str
    inputs: Collection[str] = ()
    """The names that the query reads."""
    stored: Table | None = None
    """The table whose parts it reads."""
    in_memory: bool = False


class Database:
    """SQL over the stored tables and the models, each set up when a query first reads it.

    With `runs`, only those runs' files are read. With no store, tables are empty until loaded.
    The test split shows totals only, unless `hidden` is None.

    Queries see the store as it was at the first of them, until this process changes it.
    Every method works at any time: what reads a table that is redefined follows it.
    """

    def __init__(
        self,
        store: Store | None = None,
        *,
        runs: Collection[str] | None = None,
        hidden: Callable[[], Hidden] | None = Hidden,
        timezone: str = "UTC",
    ) -> None:
        self._lease = engine.ConnectionLease(macros(timezone))
        self._connection = self._lease.connection
        self._is_limited = False
        self._created: set[str] = set()
        self._timezone = timezone
        self._store = store
        self._runs = runs
        self._hidden = cache(hidden) if hidden else None
        self._has_hidden_ids = False
        self._defined: dict[str, Callable[[], _View]] = {}
        self._narrowed: dict[str, Collection[str]] = {}
        self._kept: set[str] = set()
        self._ready: dict[str, _View] = {}
        self._rereads: Counter[str] = Counter()
        self._held = ExitStack()
        self._opened: Snapshot | None = None
        self._incremental: IncrementalModels | None = None
        self._changes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_limited:  # Closing it drops the limit, and frees the most memory.
            self._lease.discard()
        else:
            drops = [*map(self._drop, self._ready), *(f"drop table {n}" for n in self._created)]
            self._lease.release(";".join([*drops, f"drop macro table if exists {HIDDEN_IDS}"]))
        self._held.close()

    def rows(self, query: str, parameters: Parameters = None) -> list[Row]:
        return list(self.stream(query, parameters))

    def stream(self, query: str, parameters: Parameters = None) -> Iterator[Row]:
        """Yield rows without holding them all. JSON columns arrive parsed, and times in UTC.

        A column or a struct's field that is selected with its `_i18n` twin arrives as a message.
        """
        with self.execute(query, parameters) as cursor:
            columns = cursor.description
            names = [column[0] for column in columns]
            decoders = [(name, _DECODERS[str(t)]) for name, t, *_ in columns if str(t) in _DECODERS]
            decoders += ((name, restore_messages) for name, t, *_ in columns if TWIN in str(t))
            twins = [(name, name + TWIN) for name in names if name + TWIN in names]
            while batch := cursor.fetchmany(_BATCH_ROWS):
                for values in batch:
                    row = dict(zip(names, values, strict=True))
                    for name, decode in decoders:
                        if row[name] is not None:
                            row[name] = decode(row[name])
                    for name, twin in twins:
                        row[name] = restored(row[name], row.pop(twin, None))
                    yield row

    def value(self, query: str, parameters: Parameters = None) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        return next((next(iter(row.values())) for row in self.rows(query, parameters)), None)

    def frame(self, query: str, parameters: Parameters = None) -> "pd.DataFrame":
        with self.execute(query, parameters) as cursor:
            return cursor.df()

    def execute(self, query: str, parameters: Parameters = None) -> DuckDBPyConnection:
        """Run a SELECT, and return the cursor from which to fetch its values undecoded."""
        return self._cursor_for(query).execute(query, parameters)

    def relation(self, query: str) -> DuckDBPyRelation:
        """Return a SELECT as a DuckDB relation, which has not run yet."""
        return self._cursor_for(query).sql(query)

    def export(self, query: str, path: Path, *options: str) -> None:
        """Write the result of a SELECT to a Parquet file."""
        engine.copy_to_parquet(self._cursor_for(query), query, path, *options)

    def breaches(self, relation: str, rules: Sequence[Rule]) -> list[str]:
        """Return a line for each rule that a table or model breaks, with examples."""
        tests = ", ".join(rule.is_broken() for rule in rules)
        broken = compress(rules, self.value(f"select [{tests}] from {relation} limit 1") or ())
        found = ((rule, self.rows(f"{rule.select_breaches(relation)} limit 5")) for rule in broken)
        return [
            f"{rule} is broken by {', '.join(repr(row[rule.column]) for row in rows)}"
            for rule, rows in found
        ]

    def load(self, table: Table, rows: Iterable[Any]) -> None:
        """Stand these rows in for a table."""
        # In a file, a query pays only for the columns that it reads.
        path = Path(self._held.enter_context(TemporaryDirectory()), "rows.parquet")
        with table.select_rows(rows) as query:
            engine.copy_to_parquet(self._connection, query, path, _SMALL_ROW_GROUPS)
        view = _View(table.without_sequence(engine.select_parquet([path])))
        self._redefine(table.name, lambda: view)

    def define(self, table: Table, query: str, *, former: str | None = None) -> None:
        """Stand a query in for a table. With `former="old"`, `old_NAME` is the table until now."""
        if former:
            if (name := f"{former}_{table.name}") in self._defined:
                raise ValueError(f"{name} is defined already.")
            self._defined[name] = self._defined.get(table.name) or partial(self._view_of, table)
        self.create_view(table.name, table.without_sequence(table.select_from(query)))

    def narrow(self, table: Table, parts: Collection[str]) -> None:
        """Read only these parts of a table."""
        self._narrowed[table.name] = parts
        self._forget_readers_of({table})
        self._forget_cached_models()

    def keep(self, name: str) -> None:
        """Compute a model once for the queries to come, and again only if its inputs change."""
        if name not in self._kept:
            self._forget(name)
            self._kept.add(name)

    def create_view(self, name: str, query: str) -> None:
        """Give a query a name, for later queries to read."""
        self._redefine(name, lambda: _View(query, self._names_in(query) - {name}))

    def create_table(self, name: str, query: str) -> None:
        """Keep what a query gives now, for later queries to read."""
        self._cursor_for(query).execute(f"create or replace table {name} as {query}")
        self._created.add(name)

    def select_among(self, table: Table, keys: str) -> str:
        """Return a query of the rows that meet a condition on the key that their versions share.

        A condition on the table's view would first pick the current version of every row.
        """
        self._bring_up([table.name])
        return self._view_of(table, keys).query

    def list_everything(self) -> None:
        """Have `show tables` and DuckDB's catalog list every table and model, with its columns."""
        self._bring_up([*tables(), *models()])
        for name, view in self._ready.items():
            if not view.in_memory:
                self._connection.execute(f"create or replace view {name} as {view.query}")

    def limit_memory(self, size: str) -> None:
        """Spill to disk past a size such as "400MB"."""
        self._is_limited = True
        self._connection.execute(f"set memory_limit = {engine.quote(size)}")

    def save_memory(self) -> None:
        self._lease.save_memory()

    def _cursor_for(self, query: str) -> DuckDBPyConnection:
        self._bring_up(self._names_in(query))
        return self._connection.cursor()

    def _names_in(self, query: str) -> set[str]:
        """Return the relations that a query reads. One too many would cost only time."""
        text, known = query.lower(), {*self._defined, *tables(), *models()}
        mentioned = known.intersection(_WORD.findall(text))
        # Parsing takes as long as a small query, so it is left for a word that may be a column.
        if mentioned <= {*self._ready, *_AFTER_FROM.findall(text)}:
            return mentioned
        return engine.table_names(self._connection, query)

    def _bring_up(self, names: Collection[str]) -> None:
        is_outdated = self._store is not None and self._store.changes != self._changes
        while True:
            with suppress(Outdated):
                if is_outdated:
                    self._catch_up()
                for name in sorted(names):
                    self._set_up(name)
                return
            is_outdated = True

    def _catch_up(self) -> None:
        """Move every view on to the present at once, so that the tables agree with each other."""
        if self._store and self._opened:
            self._changes = self._store.changes
            read = {view.stored for view in self._ready.values() if view.stored}
            before = {table: self._parts(table) for table in read}
            self._opened.advance()
            self._forget_readers_of({each for each in read if self._parts(each) != before[each]})

    def _set_up(self, name: str) -> None:
        if name in self._ready:
            self._reuse(name)
            return
        if (view := self._view_named(name)) is None:
            return
        for each in view.inputs:
            self._set_up(each)
        self._create(name, view, in_memory=name in self._kept)

    def _create(self, name: str, view: _View, *, in_memory: bool) -> None:
        # Binding a view as it is made would bind those below it once more at every level.
        kind = f"table {name}" if in_memory else f"view {name} with (defer_binding)"
        self._connection.execute(f"create {kind} as {view.query}")
        self._ready[name] = view._replace(in_memory=in_memory)

    def _reuse(self, name: str) -> None:
        """Load a small table that is read often: that costs what planning a few scans does."""
        if (view := self._ready[name]).in_memory:
            return
        for each in view.inputs:
            self._set_up(each)
        self._rereads[name] += 1
        is_due = name in tables() and self._rereads[name] == _REREADS
        if is_due and view.stored and self._is_small(view.stored):
            self._connection.execute(f"drop view {name}")
            del self._ready[name]
            self._create(name, view, in_memory=True)

    def _is_small(self, table: Table) -> bool:
        paths = self._opened.paths(table, self._under(table)).values() if self._opened else ()
        sizes = (Path(path).stat().st_size for path in paths)
        return len(paths) <= _FEW_PARTS and sum(sizes) <= _SMALL_BYTES

    def _redefine(self, name: str, definition: Callable[[], _View]) -> None:
        self._defined[name] = definition
        self._forget(name)
        self._forget_cached_models()

    def _forget(self, name: str) -> None:
        """Drop a view and all that read it. The next query that reads one sets it up again."""
        if name in self._ready:
            self._connection.execute(self._drop(name))
            del self._ready[name], self._rereads[name]
            for reader in [each for each, view in self._ready.items() if name in view.inputs]:
                self._forget(reader)

    def _drop(self, name: str) -> str:
        return f"drop {'table' if self._ready[name].in_memory else 'view'} {name}"

    def _forget_readers_of(self, changed: Collection[Table]) -> None:
        for name in [name for name, view in self._ready.items() if view.stored in changed]:
            self._forget(name)

    def _forget_cached_models(self) -> None:
        for name in [
            name for name, view in self._ready.items() if view.stored and name in models()
        ]:
            self._forget(name)

    def _view_named(self, name: str) -> _View | None:
        if name in self._defined:
            return self._defined[name]()
        if model := models().get(name):
            return self._cached_view_of(model) or _View(model.sql, model.inputs)
        return self._view_of(tables()[name]) if name in tables() else None

    def _cached_view_of(self, model: SqlModel) -> _View | None:
        """The cache holds every run as it is stored, with the test split hidden."""
        store, hidden = self._store, self._hidden
        if not (store and hidden and self._runs is None and model.incremental):
            return None
        if self._reads_a_stand_in(model.name):
            return None
        if not self._incremental:
            self._incremental = IncrementalModels(
                store,
                self._snapshot(store),
                self._connection,
                lambda runs: Database(store, runs=runs, hidden=hidden, timezone=self._timezone),
                hidden,
                self._timezone,
            )
            self._held.callback(self._incremental.close)
        return _View(self._incremental.select(model), stored=RUNS)

    def _reads_a_stand_in(self, name: str) -> bool:
        inputs = models()[name].inputs if name in models() else ()
        is_stand_in = name in self._defined or name in self._narrowed
        return is_stand_in or any(map(self._reads_a_stand_in, inputs))

    def _view_of(self, table: Table, keys: str | None = None) -> _View:
        query = (
            hide_test_split(table, table.current, self._hidden) if self._hidden else table.current
        )
        if self._hidden and HIDDEN_IDS in query and not self._has_hidden_ids:
            self._connection.execute(self._hidden().create_macro())
            self._has_hidden_ids = True
        stored = self._select_stored(table)
        if keys:
            stored = f"from ({stored}) where {keys}"
        query = f"with stored as not materialized ({stored}) from ({query})"
        inputs = () if table.current == Table.current else self._names_in(table.current)
        return _View(query, inputs, table)

    def _select_stored(self, table: Table) -> str:
        if not self._store:
            return table.without_sequence(table.select_files([]))
        snapshot, under = self._snapshot(self._store), self._under(table)
        if under is None:
            return select_all(table, self._store, snapshot, self._connection)
        return snapshot.select(table, under)

    def _snapshot(self, store: Store) -> Snapshot:
        if self._opened is None:
            if store.unmigrated:
                raise store.unmigrated
            self._changes = store.changes
            self._opened = self._held.enter_context(store.snapshot())
        return self._opened

    def _parts(self, table: Table) -> dict[str, str]:
        return self._opened.manifest.parts(table.name, self._under(table)) if self._opened else {}

    def _under(self, table: Table) -> Collection[str] | None:
        return self._narrowed.get(table.name, self._runs if table.per_run else None)
