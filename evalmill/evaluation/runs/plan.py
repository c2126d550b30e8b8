"""The first step of a run: check what can be checked for free, and store its cases."""

from datetime import UTC, datetime
from itertools import islice

from evalmill.core.case import Case
from evalmill.core.errors import EvalmillError
from evalmill.dataset.dataset import Dataset
from evalmill.evaluation.agents.identity import Identity
from evalmill.evaluation.runs import provenance
from evalmill.evaluation.runs.files import RunFiles
from evalmill.evaluation.runs.journal import Journal
from evalmill.evaluation.runs.rows import case_row
from evalmill.evaluation.runs.run import Run
from evalmill.evaluation.runs.selection import Selection
from evalmill.evaluation.scoring.scorer import Scorer
from evalmill.llm.models import Models
from evalmill.llm.settings import BudgetSettings
from evalmill.project import Project
from evalmill.storage.damage import saving
from evalmill.storage.manifest import sortable_id
from evalmill.storage.tables.runs import RUN_CASES

_BATCH_CASES = 32


def new_run_id() -> str:
    return sortable_id(datetime.now(UTC))


def plan(
    files: RunFiles,
    dataset: Dataset,
    selection: Selection,
    *,
    agent: str,
    kind: str,
    identity: Identity | None = None,
    trials: int = 1,
    budget: BudgetSettings | None = None,
) -> Run:
    """Store a run that has no output yet, or else nothing at all."""
    project, started_at = files.project, datetime.now(UTC)
    selection.require_matches(dataset)
    preflight = Preflight(project, budget, identity)
    count = 0
    try:
        with Journal(files) as journal:
            selected = selection.of(dataset)
            while batch := list(islice(selected, _BATCH_CASES)):
                for case, _ in batch:
                    preflight.check(case)
                journal.append(RUN_CASES, [case_row(project, files.run_id, *one) for one in batch])
                count += len(batch)
        if not count:
            raise no_cases(selection)
        commit, is_dirty = provenance.git_state(project.root)
        run = Run(
            run_id=files.run_id,
            agent=agent,
            kind=kind,
            run_split=selection.split,
            selection=selection.filters,
            cases=count,
            trials=trials,
            started_at=started_at,
            git_commit=commit,
            git_dirty=is_dirty,
            agent_hash=identity.hash if identity else None,
            prompt_hash=identity.prompt_hash if identity else None,
            dataset_hash=dataset.version,
            metrics_hash=preflight.scorer.hash,
            manifest=provenance.agent_manifest(project, agent, identity)
            | provenance.metrics_manifest(project, preflight.scorer),
        )
        with saving():
            files.save(run)
    except BaseException:
        files.delete()
        raise
    return run


def no_cases(selection: Selection) -> EvalmillError:
    return EvalmillError(
        f"There are no cases to run ({selection}).", "Add some under cases/, or select others."
    )


class Preflight:
    """Finds a broken metric or a judge's missing key before the agent has been paid for."""

    def __init__(
        self, project: Project, budget: BudgetSettings | None, identity: Identity | None
    ) -> None:
        self._models = Models(project, budget)
        self.scorer = Scorer(project, self._models, identity)
        self._checked: set[object] = set()

    def check(self, case: Case) -> None:
        # Cases that agree in these have the same metrics.
        likeness = (case.tags, case.core, case.reference is None)
        if likeness in self._checked and not (case.metrics or case.turns or case.user):
            return
        self._checked.add(likeness)
        self.scorer.check(case)
        for name in (*self.scorer.requests(case), case.user and case.user.model):
            if name:
                self._models[name]
