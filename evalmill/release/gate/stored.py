"""Gate results in the store."""

from dataclasses import replace
from functools import cache

from pydantic import TypeAdapter

from evalmill.core.i18n import restore_messages, with_messages
from evalmill.dataset.visibility import open_database
from evalmill.project import Project
from evalmill.release.gate.result import GateResult
from evalmill.storage.sql.database import Row
from evalmill.storage.tables.release import GATE_CASES, GATE_RESULTS


def save_result(project: Project, result: GateResult) -> None:
    """Cases get rows of their own, so that their text is hidden and erased like any other."""
    row = {
        "gate_id": result.gate_id,
        "decided_at": result.decided_at,
        "verdict": result.verdict,
        "agent": result.candidate.agent,
        "run_split": result.split,
        "baseline_run_id": result.baseline.run_id,
        "candidate_run_id": result.candidate.run_id,
        "scheduled": result.scheduled,
        "result": with_messages(replace(result, cases=[])),
    }
    with project.store.change() as change:
        change.write(GATE_RESULTS, result.gate_id, [row])
        if result.cases:
            key = {"gate_id": result.gate_id, "split": "dev"}
            cases = (key | vars(case) | {"position": n} for n, case in enumerate(result.cases))
            change.write(GATE_CASES, result.gate_id, cases)


def find_results(project: Project, clause: str, *parameters: object) -> list[GateResult]:
    """Return the results, oldest first, that a SQL clause picks from `gate_results`."""
    picked = f"select gate_id, result from (from gate_results {clause}) order by sequence"
    with open_database(project) as database:
        rows = database.rows(picked, parameters)
        cases: dict[str, list[Row]] = {row["gate_id"]: [] for row in rows}
        database.narrow(GATE_CASES, cases)
        for case in database.stream("from gate_cases order by position"):
            cases[case["gate_id"]].append(case)
    stored = [restore_messages(row["result"]) | {"cases": cases[row["gate_id"]]} for row in rows]
    return _results_adapter().validate_python(stored)


@cache
def _results_adapter() -> TypeAdapter[list[GateResult]]:
    return TypeAdapter(list[GateResult])


def since_last_pass(
    project: Project, baseline: str | None, before: str | None = None
) -> list[GateResult]:
    """Return the daily job's unbroken streak of results against a baseline that did not pass.

    It ends now, or `before` the gate of that id.
    """
    clause = """
        where scheduled and baseline_run_id = ?
            and sequence < all (select sequence from gate_results where gate_id = ?)
        qualify sequence > coalesce(max(sequence) filter (verdict = 'pass') over (), 0)
    """
    return find_results(project, clause, baseline, before)


def result_of_run(project: Project, run_id: str) -> GateResult | None:
    """Return the daily job's last result for a run."""
    return next(
        reversed(find_results(project, "where scheduled and candidate_run_id = ?", run_id)), None
    )
