"""A table's rules as a Great Expectations suite, run as a blocking asset check."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import dagster as dg

from evalmill.core.files.disk import write_atomically
from evalmill.core.jsonio import digest
from evalmill.core.loading import large_imports
from evalmill.resources.store import StoreResource
from evalmill.storage.table import Rule, Table

if TYPE_CHECKING:
    import pandas as pd

_CHECK = "expectations"
_MOST_DETAILS = 20


def check_spec(asset: str, table: Table) -> dg.AssetCheckSpec:
    description = f"Great Expectations: {'; '.join(map(str, table.rules))}."
    return dg.AssetCheckSpec(_CHECK, asset=asset, blocking=True, description=description)


def check(
    store: StoreResource,
    table: Table,
    runs: list[str] | None = None,
    *,
    may_be_empty: bool = False,
    details: Sequence[str] = (),
) -> dg.AssetCheckResult:
    """Check a table, or its rows of some runs. `details` tell a person what to mend.

    Values that passed these rules last time are not validated again.
    """
    project = store.project.open()
    columns = ", ".join(sorted({f'"{rule.column}"' for rule in table.rules}))
    query = f"select {columns} from {table.name}"
    hashes = ", ".join(map(_hash_of_values, table.rules))
    last_pass = project.state_dir / "cache" / f"passed-{table.name}"
    with store.open_for_checks(runs) as database:
        [(rows, *values)] = database.execute(f"select count(*), {hashes} from ({query})").fetchall()
        if not rows and may_be_empty:
            return dg.AssetCheckResult(passed=True, description="There are no rows to check yet.")
        checked = digest([list(map(str, table.rules)), list(map(str, values))]).encode()
        is_unchanged = last_pass.exists() and last_pass.read_bytes() == checked
        broken = [] if is_unchanged else _validate(database.frame(query), table.rules)
    if not broken and not is_unchanged:
        write_atomically(last_pass, checked)
    return dg.AssetCheckResult(
        passed=not broken,
        description=project.redactor.mask("\n".join([*broken, *details[:_MOST_DETAILS]])) or None,
        metadata={
            "rows": rows,
            "rules": len(table.rules),
            "broken": len(broken),
            "unchanged": is_unchanged,
        },
    )


def _hash_of_values(rule: Rule) -> str:
    """Only to `unique` does it matter how often a value comes, and to no rule in which row."""
    return f'sum({"" if rule.test == "unique" else "distinct "}hash("{rule.column}"))'


def _validate(frame: "pd.DataFrame", rules: Sequence[Rule]) -> list[str]:
    """Return a line for each expectation that fails."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    with large_imports():
        import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    # Every column expectation passes on an empty frame.
    has_rows = gx.expectations.ExpectTableRowCountToBeBetween(min_value=1, description="has rows")
    suite = gx.ExpectationSuite("rules", [has_rows, *map(_expectation, rules)])
    asset = context.data_sources.add_pandas("store").add_dataframe_asset("table")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": frame})
    return [_explain(result) for result in batch.validate(suite).results if not result.success]


def _expectation(rule: Rule) -> Any:
    from great_expectations import expectations as gxe

    common: dict[str, Any] = {"column": rule.column, "description": str(rule)}
    match rule.test:
        case "not_null":
            return gxe.ExpectColumnValuesToNotBeNull(**common)
        case "null":
            return gxe.ExpectColumnValuesToBeNull(**common)
        case "unique":
            return gxe.ExpectColumnValuesToBeUnique(**common)
        case "accepted_values":
            return gxe.ExpectColumnValuesToBeInSet(value_set=list(rule.values), **common)
        case "between":
            low, high = map(float, rule.values)
            return gxe.ExpectColumnValuesToBeBetween(min_value=low, max_value=high, **common)


def _explain(result: Any) -> str:
    rows = result.result.get("unexpected_count")
    return f"{result.expectation_config.description} is broken" + (
        f" in {rows} rows" if rows else ""
    )
