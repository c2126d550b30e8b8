"""What is stored of a run.

A run commits its results as they come, since they were paid for and it may be resumed. Its row in
`runs` says how many trials and which scoring are complete, and queries leave out the rest.
"""

from evalmill.storage.table import Rule, Table
from evalmill.storage.tables.dataset import CASE_CONTENT

SIMULATED_RESULTS = Table(
    "simulated_results",
    "One row per case and call that a model answered in a tool's place.",
    {
        "call_key": "varchar",
        "case_id": "varchar",
        "split": "varchar",
        "conversation_id": "varchar",
        "name": "varchar",
        "arguments": "json",
        # JSON: `result`, `is_error`, and the logged conversations that gave its `examples_from`.
        "answer": "varchar",
        "model": "varchar",
        "simulated_at": "timestamp",
    },
    pruned_by="simulated_at",
    mergeable=True,
    quotes=("answer",),
)

RUNS = Table(
    "runs",
    "One row per run.",
    {
        "run_id": "varchar",
        "agent": "varchar",
        "kind": "varchar",  # run, ad_hoc, gate, baseline or production
        "status": "varchar",  # running, stopped, unscored or complete
        "run_split": "varchar",
        "selection": "json",  # Null for a whole split.
        "cases": "integer",
        "trials": "integer",
        "scoring": "integer",  # Goes up each time that the run is scored anew.
        "started_at": "timestamp",
        "finished_at": "timestamp",
        "git_commit": "varchar",
        "git_dirty": "boolean",
        "agent_hash": "varchar",
        "prompt_hash": "varchar",
        "dataset_hash": "varchar",
        "metrics_hash": "varchar",
        "judge_tokens": "bigint",
        "judge_cost": "double",
        "manifest": "json",
    },
    per_run=True,
    sequenced=True,
    pruned_by="run_id",
)

_CASE = {
    "run_id": "varchar",
    "case_id": "varchar",
    "split": "varchar",
    "conversation_id": "varchar",
}

RUN_CASES = Table(
    "run_cases",
    "One row per run and case: the case exactly as it was run.",
    _CASE | {"case_hash": "varchar"} | CASE_CONTENT,
    per_run=True,
    pruned_by="run_id",
    totals=("run_id", "split", "case_hash", "core"),
)

_UNLESS = "select * from stored anti join runs on stored.run_id = runs.run_id and"

_OUTPUT_FIGURES = {
    "trial": "integer",
    "status": "varchar",
    "input_tokens": "bigint",
    "output_tokens": "bigint",
    "cost": "double",
    "latency_ms": "double",
    "figures": "json",  # Counts, which the model `trial_figures` spreads into columns.
}

OUTPUTS = Table(
    "outputs",
    "One row per run, case and trial: what the agent did.",
    _CASE
    | _OUTPUT_FIGURES
    | {"output": "varchar", "error": "varchar", "error_i18n": "json", "trajectory": "json"},
    current=f"{_UNLESS} stored.trial >= runs.trials",
    per_run=True,
    pruned_by="run_id",
    totals=("run_id", "split", *_OUTPUT_FIGURES),
)

_SCORE_FIGURES = {
    "trial": "integer",
    "metric": "varchar",
    "status": "varchar",
    "value": "double",
    "passed": "boolean",
    "threshold": "double",
    "min_pass_rate": "double",
    "metric_type": "varchar",
    "metric_version": "varchar",
    "layer": "varchar",
    "tier": "varchar",
    "judge_version": "varchar",  # Null for a check made by code.
    "scoring": "integer",
}

SCORES = Table(
    "scores",
    "One row per run, case, trial and metric.",
    _CASE | _SCORE_FIGURES | {"reason": "varchar", "reason_i18n": "json", "details": "json"},
    current=f"{_UNLESS} (stored.trial >= runs.trials or stored.scoring <> runs.scoring)",
    per_run=True,
    pruned_by="run_id",
    totals=("run_id", "split", *_SCORE_FIGURES),
    rules=(
        Rule("case_id", "not_null"),
        Rule("metric", "not_null"),
        Rule("status", "not_null"),
        Rule("status", "accepted_values", ("scored", "error", "not_applicable")),
        Rule("value", "between", (0, 1)),
    ),
)

OTHER_SPENDING = Table(
    "other_spending",
    "One row per piece of work outside a run that paid for calls, such as a week's diagnoses.",
    {
        "activity": "varchar",  # mining, synthesis, review, calibration, gate or compare
        "started_at": "timestamp",
        "input_tokens": "bigint",
        "output_tokens": "bigint",
        "cost": "double",
        "cache_saving": "double",
    },
    mergeable=True,
)

SPENDING = Table(
    "spending",
    "One row per paid call of a run, even one whose trial was cut short.",
    {
        "run_id": "varchar",
        "account": "varchar",  # "agent", "simulated tools", or "model NAME" for a judge or user
        "input_tokens": "bigint",
        "output_tokens": "bigint",
        "cost": "double",
        "cached_tokens": "bigint",  # Of the input, read from the provider's prompt cache.
        "cache_write_tokens": "bigint",
        "cache_saving": "double",  # What the reads saved, less what the writes cost extra.
    },
    per_run=True,
    pruned_by="run_id",
)
