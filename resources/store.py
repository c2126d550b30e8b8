"""What the Dagster UI shows of the store."""

import re
from collections.abc import Sequence
from typing import Any

import dagster as dg

from evalmill.core.jsonio import dumps
from evalmill.core.redaction.redactor import Redactor
from evalmill.dataset.visibility import open_database
from evalmill.project.unfiltered import unfiltered_database
from evalmill.resources.project import ProjectResource
from evalmill.storage.sql.database import Database, Row

_PREVIEW_ROWS = 10
_FEW_ROWS = 256
_PREVIEW_CHARACTERS = 120
_LABEL_COLUMN = re.compile(
    "(?:.*_)?(?:id|hash|digest|version|split|source|file|status|state|verdict|decision|kind|type"
    "|agent|model|metric|layer|tier|level|tags?|signals|label|rater|reviewer|account)"
)


class StoreResource(dg.ConfigurableResource[None]):
    """The project's Parquet tables, with the test split hidden."""

    project: ProjectResource

    def open_for_checks(self, runs: list[str] | None = None) -> Database:
        """These rows include the test split, so none may be shown."""
        return unfiltered_database(self.project.open(), runs=runs)

    def describe(
        self, query: str, *, runs: list[str] | None = None, **facts: Any
    ) -> dg.MaterializeResult:
        project = self.project.open()
        with open_database(project, runs=runs) as database:
            facts["run_ids"] = runs and ", ".join(runs)
            return describe(database, query, project.redactor, **facts)


def describe(
    database: Database,
    query: str,
    redactor: Redactor,
    *,
    asset_key: dg.AssetKey | None = None,
    checks: Sequence[dg.AssetCheckResult] = (),
    **facts: Any,
) -> dg.MaterializeResult:
    """Return a query's count and preview, with a version that follows its content.

    Dagster keeps previews for good, so they leave out the text of conversations and cases,
    which may later be erased or move to the test split.
    """
    row_count, version, rows = _summarize(database, query)
    texts = {name for row in rows for name, value in row.items() if _is_free_text(name, value)}
    rows = redactor.mask([{k: v for k, v in row.items() if k not in texts} for row in rows])
    metadata = {
        "dagster/row_count": row_count,
        **{k: v for k, v in redactor.mask(facts).items() if v is not None},
    }
    if rows:
        records = [dg.TableRecord({k: _cell(v) for k, v in row.items()}) for row in rows]
        columns = [dg.TableColumn(name) for name in rows[0]]
        metadata["preview"] = dg.MetadataValue.table(records, dg.TableSchema(columns))
    return dg.MaterializeResult(
        asset_key=asset_key, metadata=metadata, check_results=checks, data_version=version
    )


def _summarize(database: Database, query: str) -> tuple[int, dg.DataVersion, list[Row]]:
    """Return how many rows a query gives, a hash of them that ignores their order, and the first.

    Planning is most of a small query's time, so a small result is asked for once.
    """
    rows = database.rows(f"select *, hash(t) as row_hash from ({query}) as t limit {_FEW_ROWS}")
    count, content = len(rows), sum(row.pop("row_hash") for row in rows)
    if count == _FEW_ROWS:
        totals = f"select count(*), sum(hash(t)) from ({query}) as t"
        [(count, content)] = database.execute(totals).fetchall()
    return count, dg.DataVersion(f"{content % 2**64:016x}"), rows[:_PREVIEW_ROWS]


def _is_free_text(column: str, value: object) -> bool:
    return isinstance(value, str | list | dict) and not _LABEL_COLUMN.fullmatch(column)


def _cell(value: object) -> str | float | None:
    if isinstance(value, float):
        return round(value, 4)
    if value is None or isinstance(value, int):
        return value
    text = dumps(value).decode() if isinstance(value, list | dict) else str(value)
    return text[:_PREVIEW_CHARACTERS]
