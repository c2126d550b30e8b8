"""One run's parts in the store, as the engine sees them: with the test split, committed or not."""

from collections.abc import Container, Iterator
from datetime import UTC, datetime
from typing import Any, Self

import orjson

from evalmill.core.case import Case
from evalmill.core.chat import Usage
from evalmill.core.errors import EvalmillError
from evalmill.core.i18n import restored
from evalmill.core.output import Output, parse_output
from evalmill.evaluation.runs.run import Run
from evalmill.llm.limits import AGENT_ACCOUNT
from evalmill.project import Project
from evalmill.storage import engine
from evalmill.storage.table import Table
from evalmill.storage.tables.runs import OUTPUTS, RUN_CASES, RUNS, SCORES, SPENDING
from evalmill.storage.transaction import Transaction

Key = tuple[str, int]
"""A case's id and a trial's number."""

_BATCH_ROWS = 64


class RunFiles:
    def __init__(self, project: Project, run_id: str) -> None:
        self.project = project
        self.run_id = run_id
        self._snapshot = project.store.snapshot()
        self._lease = engine.ConnectionLease()
        self._lease.save_memory()  # Parts are small.
        self.connection = self._lease.connection

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lease.release("drop table if exists kept")
        self._snapshot.close()

    def load(self) -> Run:
        rows = list(self.select(RUNS, "select to_json(stored) from stored"))
        if not rows:
            raise EvalmillError(f"There is no run {self.run_id!r}.")
        fields = orjson.loads(rows[0][0])
        for name in ("started_at", "finished_at"):
            fields[name] = fields[name] and datetime.fromisoformat(fields[name]).replace(tzinfo=UTC)
        return Run(**fields)

    def save(self, run: Run) -> None:
        with RUNS.select_rows([run]) as query:
            self.project.store.write_query(RUNS, self.run_id, self.connection, query)

    def scores_part(self, scoring: int) -> str:
        return f"{self.run_id}/scoring-{scoring}"

    def select(
        self, table: Table, query: str, under: str | None = None
    ) -> Iterator[tuple[Any, ...]]:
        """Run a query of `stored`, the table's parts. With no parts, there are no rows."""
        if paths := self._snapshot.latest_paths(table, [under or self.run_id]):
            yield from self._rows(table.select_files(paths.values()), query)

    def source(self, table: Table, under: str | None = None) -> str:
        """Return a query of the table's parts."""
        return self._snapshot.select_latest(table, under or self.run_id)

    def keep(self, change: Transaction, table: Table, under: str, keys: str) -> None:
        """Drop the rows that match none of those of the query `keys`, part by part."""
        self.connection.execute(f"create or replace table kept as {keys}")
        for part, source in self._sources(table, under).items():
            if list(self._rows(source, "select 1 from stored natural anti join kept limit 1")):
                rest = f"from ({source}) natural semi join kept"
                change.write_query(table, part, self.connection, rest)

    def definitions(self, where: str = "true") -> Iterator[tuple[str, str]]:
        """Yield the id and the JSON of each case."""
        return self.select(RUN_CASES, f"select case_id, definition from stored where {where}")

    def trials(
        self, where: str = "true", skip: Container[Key] = ()
    ) -> Iterator[tuple[Case, int, Output]]:
        """Yield stored outputs with their cases, reading one part at a time."""
        definitions = dict(self.definitions())
        query = f"select case_id, trial, trajectory, error_i18n from stored where {where}"
        for source in self._sources(OUTPUTS, self.run_id).values():
            for case_id, trial, trajectory, twin in self._rows(source, query):
                if (case_id, trial) not in skip:
                    case = Case.model_validate_json(definitions[case_id])
                    stored = orjson.loads(trajectory)
                    for part in (stored, *stored.get("turns", ())):
                        part["error"] = restored(part.get("error"), twin)
                    yield case, trial, parse_output(stored)

    def spent(self, *, by_agent: bool = True) -> Usage:
        """Return what the run has spent, with or without the agent's share."""
        totals = f"""
            select coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0), sum(cost)
            from stored where {by_agent} or account <> {engine.quote(AGENT_ACCOUNT)}
        """
        for input_tokens, output_tokens, cost in self.select(SPENDING, totals):
            return Usage(input_tokens, output_tokens, cost=cost)
        return Usage()

    def delete(self) -> None:
        store = self.project.store
        with store.change() as change:
            for table in (RUNS, RUN_CASES, OUTPUTS, SCORES, SPENDING):
                change.delete(table, *store.parts(table, self.run_id))

    def _sources(self, table: Table, under: str) -> dict[str, str]:
        """Return a query of each part."""
        paths = self._snapshot.latest_paths(table, [under])
        return {part: table.select_files([path]) for part, path in paths.items()}

    def _rows(self, source: str, query: str) -> Iterator[tuple[Any, ...]]:
        with self.connection.cursor() as cursor:
            cursor.execute(f"with stored as ({source}) {query}")
            while batch := cursor.fetchmany(_BATCH_ROWS):
                yield from batch


def stored_trials(project: Project, run_id: str) -> Iterator[tuple[Case, int, Output]]:
    """Yield each case, trial and output of a run. The test split is not hidden."""
    with RunFiles(project, run_id) as files:
        yield from files.trials(f"trial < {files.load().trials}")
