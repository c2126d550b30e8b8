"""Turns the tables and SQL models that an asset reads into the assets that it depends on."""

# A model is an asset under its own name. A table belongs to the assets that write it.
_TABLES_OF_ASSET = {
    "raw_logs": "raw_logs",
    "conversations": "conversations messages tool_calls ingested_files log_steps rejected_lines",
    "conversation_counts": "mining_counts",
    "conversation_scores": "mining_scores",
    "diagnoses": "diagnoses other_spending",
    "failure_kinds": "failure_kinds kind_proposals kind_members kind_sample",
    "mined_candidates": "candidates",
    "synthesized_cases": "candidates other_spending",
    "curated_cases": "curated_cases",
    "review_queue": "review_queue",
    "review_decisions": "review_decisions",
    "staged_dataset": "staged_cases",
    "approved_dataset": "cases dataset_versions case_arrivals",
    "run_outputs": "runs run_cases outputs spending simulated_results",
    "scored_metrics": "runs scores spending",
    "production_scores": "production_samples",
    "human_labels": "human_labels",
    "judge_calibration": "judge_calibration other_spending",
    "regression_report": "gate_results gate_cases baselines",
}


def assets_behind(*relations: str) -> list[str]:
    """Return the assets that make these tables and models."""
    return sorted({asset for relation in relations for asset in _writers(relation) or [relation]})


def _writers(table: str) -> list[str]:
    return [asset for asset, tables in _TABLES_OF_ASSET.items() if table in tables.split()]
