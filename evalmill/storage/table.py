"""The declaration of a stored table, and of the rules that its columns obey."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from evalmill.core.i18n import TWIN, twin_of
from evalmill.core.jsonio import dumps
from evalmill.storage.engine import quote, select_parquet

ERASED = "(erased)"
"""What stands in a column that quoted an erased conversation."""

_MAX_ROW_BYTES = 128 * 2**20
_LEAST_BUFFER_BYTES = 2**20


@dataclass(frozen=True)
class Rule:
    """Nulls break only `not_null`. The values are those accepted, or the two bounds."""

    column: str
    test: Literal["not_null", "null", "unique", "accepted_values", "between"]
    values: Sequence[str | float] = ()

    def __str__(self) -> str:
        values = f" {', '.join(map(str, self.values))}" if self.values else ""
        return f"{self.column}: {self.test}{values}"

    def is_broken(self) -> str:
        """Return an aggregate of whether any row breaks the rule."""
        column = f'"{self.column}"'
        if self.test == "unique":
            return f"count({column}) > count(distinct {column})"
        return f"bool_or({self._breach()})"

    def select_breaches(self, relation: str) -> str:
        """Return a query of the column's values that break the rule."""
        values = f'select "{self.column}" from {relation}'
        if self.test == "unique":
            return f"{values} group by 1 having {self.is_broken()}"
        return f"{values} where {self._breach()}"

    def _breach(self) -> str:
        literals = list(map(quote, self.values))
        condition = {
            "not_null": "is null",
            "null": "is not null",
            "accepted_values": f"not in ({', '.join(literals)})",
            "between": f"not between {' and '.join(literals)}",
        }
        return f'"{self.column}" {condition[self.test]}'


@dataclass(frozen=True, eq=False)
class Table:
    """A folder of Parquet parts that share columns.

    A row is hidden when its `split` is "test" or a test case came from its `conversation_id`.
    It also is when its `case_id` or `candidate_id` is that of a test case today.
    Hidden rows are left out of queries, unless the table names `totals`: then they stay, with
    those columns, an opaque `case_id` and nothing else.
    """

    name: str
    description: str
    columns: Mapping[str, str]
    """Names and DuckDB types. A `timestamp` is in UTC. One added later is null in older rows."""
    current: str = "select * from stored"
    """Picks the rows that count from all that were stored. It may name other tables."""
    per_run: bool = False
    """Whether parts are named `RUN_ID` or `RUN_ID/...`, so that one run can be read alone."""
    sequenced: bool = False
    """Whether each part is one record, with its place among the commits as `sequence`."""
    pruned_by: (
        Literal["run_id", "gate_id", "conversation_id", "ingested_at", "simulated_at"] | None
    ) = None
    """The column whose age a row has. Parts are named after a run or a gate that they go with."""
    mergeable: bool = False
    """Whether the rows that count may be moved into other parts, and the rest dropped."""
    quotes: tuple[str, ...] = ()
    """Columns that may quote a conversation other than the row's, beside its or a case's id."""
    totals: tuple[str, ...] = ()
    rules: tuple[Rule, ...] = ()

    def json_line(self, row: Any) -> bytes:
        """Return a dict or dataclass as JSON. A column with an `_i18n` twin keeps its message."""
        if self._translated:
            if not isinstance(row, dict):
                row = {field.name: getattr(row, field.name) for field in fields(row)}
            row = row | {name + TWIN: twin_of(row.get(name)) for name in self._translated}
        return dumps(row)

    @cached_property
    def _translated(self) -> list[str]:
        return [name for name in self.columns if name + TWIN in self.columns]

    def select_from(self, query: str) -> str:
        """Return another query's result as this table's columns and types."""
        casts = ", ".join(f'"{name}"::{kind} as "{name}"' for name, kind in self.columns.items())
        return f"select {casts} from ({query})"

    def select_in_sequence(self, numbers: Mapping[str, int]) -> str:
        """Return a query of these local files, each with its number as `sequence`."""
        if not numbers:
            return self.without_sequence(self.select_files([]))
        number = f"{list(numbers.values())}[file_index::bigint + 1]::bigint"
        return f"select *, {number} as sequence {select_parquet(numbers, self.columns)}"

    def without_sequence(self, query: str) -> str:
        """Give rows that were never committed the same columns as those that were."""
        return f"select *, null::bigint as sequence from ({query})" if self.sequenced else query

    def select_files(self, paths: Collection[str]) -> str:
        """Return a query of these local Parquet files, which has the columns even with none."""
        if paths:
            return select_parquet(paths, self.columns)
        nulls = ", ".join(f'null::{kind} as "{name}"' for name, kind in self.columns.items())
        return f"select {nulls} where false"

    def select_json_lines(self, path: Path, longest_line: int = _MAX_ROW_BYTES) -> str:
        """Return a query that reads a JSON Lines file as this table's columns."""
        columns = ", ".join(f"{quote(name)}: {quote(kind)}" for name, kind in self.columns.items())
        # DuckDB allocates buffers of this size up front, so a small file asks for small ones.
        largest = min(path.stat().st_size + 1, longest_line, _MAX_ROW_BYTES)
        return (
            f"select * from read_json({quote(path)}, format = 'newline_delimited', "
            f"columns = {{{columns}}}, maximum_object_size = {largest}, hive_partitioning = false)"
        )

    @contextmanager
    def select_rows(self, rows: Iterable[Any]) -> Iterator[str]:
        """Yield a query of these dicts or dataclasses, which pass through a file and not memory."""
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
            longest = max((file.write(self.json_line(row) + b"\n") for row in rows), default=0)
            file.flush()
            yield self.select_json_lines(Path(file.name), max(longest, _LEAST_BUFFER_BYTES))
