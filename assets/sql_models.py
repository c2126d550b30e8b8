"""The models of dbt_like_sql, each an asset, built in few steps over one connection."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import call

import dagster as dg

from evalmill.assets.lineage import assets_behind
from evalmill.assets.pinned_runs import pinned_runs
from evalmill.core.jsonio import digest
from evalmill.dataset.visibility import open_database
from evalmill.resources.project import ProjectResource
from evalmill.resources.store import describe
from evalmill.storage.sql.database import Database
from evalmill.storage.sql.ephemeral import ephemeral_models, inputs_of
from evalmill.storage.sql.models import SqlModel, in_build_order, models

_CHECK = "column_tests"
# No preview shows these, and they are slow to hash.
_WITHOUT_TEXT = (
    "columns(lambda name: name not in ('input', 'reference', 'output', 'reason', 'error'))"
)


# Each is compiled into the query of the stage that reads it, so it has no step of its own.
EPHEMERAL_MODELS = [
    dg.AssetSpec(
        name,
        deps=assets_behind(*inputs_of(name)),
        description=f"```sql\n{source}\n```",
        group_name="ephemeral",
        kinds={"duckdb"},
        code_version=digest(source),
    )
    for name, source in ephemeral_models().items()
]


def _spec(model: SqlModel) -> dg.AssetSpec:
    return dg.AssetSpec(
        model.name,
        deps=assets_behind(*model.inputs),
        description=f"{model.description}\n\n```sql\n{model.sql}\n```",
        group_name=model.layer,
        kinds={"duckdb"},
        code_version=digest(model.sql),
        skippable=True,
    )


def _check_spec(model: SqlModel) -> dg.AssetCheckSpec:
    description = "; ".join(map(str, model.rules))
    return dg.AssetCheckSpec(_CHECK, asset=model.name, description=description, blocking=True)


def _shows_verdicts(name: str) -> bool:
    if name in models():
        return any(map(_shows_verdicts, models()[name].inputs))
    return "regression_report" in assets_behind(name)


def _step(name: str, chosen: list[SqlModel]) -> dg.AssetsDefinition:
    specs, checks = list(map(_spec, chosen)), list(map(_check_spec, chosen))
    return dg.multi_asset(name=name, specs=specs, check_specs=checks, can_subset=True)(_build)


def _build(
    context: dg.AssetExecutionContext, project: ProjectResource
) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
    opened, runs = project.open(), pinned_runs(context.instance, context.run.run_id)
    assets, checks = context.selected_asset_keys, context.selected_asset_check_keys
    # Stored models are brought up to date. Views are tested on the new runs alone.
    with (
        open_database(opened) as every_run,
        open_database(opened, runs=runs or None) as new_runs,
    ):
        for model in models().values():
            # Each mart is then computed once, not once more for every test and model that reads it.
            if runs and model.layer == "marts":
                new_runs.keep(model.name)
        tasks: list[Callable[[], dg.MaterializeResult | dg.AssetCheckResult]] = []
        for model in in_build_order():
            database = every_run if model.incremental else new_runs
            if (key := dg.AssetKey(model.name)) in assets:
                query = f"select {_WITHOUT_TEXT} from {model.name}"
                tasks.append(partial(describe, database, query, opened.redactor, asset_key=key))
            if dg.AssetCheckKey(key, _CHECK) in checks:
                tasks.append(partial(_test_columns, database, model))
        # DuckDB builds the next model while Dagster records the last, which takes as long.
        with ThreadPoolExecutor(1) as builder:
            yield from builder.map(call, tasks)


def _test_columns(database: Database, model: SqlModel) -> dg.AssetCheckResult:
    breaches = database.breaches(model.name, model.rules)
    return dg.AssetCheckResult(
        passed=not breaches, asset_key=model.name, description="\n".join(breaches) or None
    )


# The gate reads some models and others read the gate, so it runs between two steps.
sql_models = _step("sql_models", [m for m in models().values() if not _shows_verdicts(m.name)])
verdict_models = _step("verdict_models", [m for m in models().values() if _shows_verdicts(m.name)])
