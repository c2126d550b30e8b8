"""The middle step of a run: make each output and score that its cases still lack."""

from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from evalmill.core.case import Case
from evalmill.core.chat import Usage
from evalmill.core.output import Output
from evalmill.evaluation.agents.base import Agent
from evalmill.evaluation.agents.context import AgentContext
from evalmill.evaluation.agents.identity import Identity
from evalmill.evaluation.agents.kinds import build_agent
from evalmill.evaluation.agents.trial import run_trial
from evalmill.evaluation.runs.admission import Admission
from evalmill.evaluation.runs.files import Key, RunFiles
from evalmill.evaluation.runs.journal import Journal
from evalmill.evaluation.runs.rows import Row, key_row, output_row, spending_row
from evalmill.evaluation.runs.run import OnProgress, Progress, Run
from evalmill.evaluation.scoring.scorer import Scorer
from evalmill.llm.limits import Ledger, LocalLedger
from evalmill.llm.models import Models
from evalmill.llm.pool import each, run_sync
from evalmill.llm.settings import BudgetSettings
from evalmill.storage.tables.runs import OUTPUTS, SCORES, SPENDING

Trial = tuple[Case, int, Output | None]


@dataclass(frozen=True, kw_only=True)
class Work:
    """What one execution is to do. Shards of a run touch none of each other's files."""

    identity: Identity | None
    call_agent: bool = True
    score: bool = True
    first_trial: int = 0
    shard: int = 0
    shards: int = 1
    budget: BudgetSettings | None = None
    already_spent: Usage | None = None
    progress: OnProgress | None = None
    ledger: Callable[..., Ledger] = LocalLedger
    scratch: Path | None = None


def execute(files: RunFiles, run: Run, work: Work) -> None:
    """Raises `Halt` if the work can't go on. All that was finished by then is kept."""
    with Journal(files, run.scoring, work.scratch) as journal:
        run_sync(_Execution(files, run, work, journal).run())


class _Execution:
    def __init__(self, files: RunFiles, run: Run, work: Work, journal: Journal) -> None:
        self._files, self._run, self._work, self._journal = files, run, work, journal
        budget = work.budget or files.project.settings.budget
        ledger = work.ledger(budget, work.already_spent, self._record_spending)
        self._models = Models(files.project, budget, ledger)
        self._admission = Admission(budget, work.already_spent) if budget.is_capped else None
        self._agent: Agent | None = None
        self._scorer: Scorer | None = None
        # DuckDB's own hash may differ between two machines' versions.
        self._in_shard = f"md5_number_lower(case_id) % {work.shards} = {work.shard}"
        self._in_scope = (
            f"{self._in_shard} and trial >= {work.first_trial} and trial < {run.trials}"
        )
        self._progress = Progress(run.run_id, run.cases * (run.trials - work.first_trial))

    @cached_property
    def _cli(self) -> tuple[str, ...] | None:
        settings = self._files.project.settings
        agent = settings.agents[self._run.agent]
        return (*settings.transcripts.cli, *agent.mocked_commands) if agent.claude_code else None

    async def run(self) -> None:
        project, work = self._files.project, self._work
        async with self._models, AsyncExitStack() as closing:
            if work.score:
                self._scorer = Scorer(project, self._models, work.identity)
                closing.callback(self._scorer.close)
            if work.call_agent:
                run = self._run
                quiet, warm = run.run_split != "dev", work.first_trial > 0
                self._agent = build_agent(
                    AgentContext(project, run.agent, self._models, run.run_id, quiet, warm)
                )
                closing.push_async_callback(self._agent.close)
            pending = self._pending()
            self._report(None)
            complete = self._complete_if_affordable if self._admission else self._complete
            await each(pending, complete, project.settings.concurrency)

    def _pending(self) -> Iterator[Trial]:
        """Return the trials that lack scores, then those that lack an output."""
        query = f"select case_id, trial from stored where {self._in_scope}"
        answered: set[Key] = set(self._files.select(OUTPUTS, query))
        unscored: Iterator[Trial] = iter(())
        if not self._scorer:
            self._progress.done = len(answered)
        elif answered and answered != (scored := self._count_scored()):
            unscored = self._files.trials(self._in_scope, skip=scored)
        return chain(unscored, self._unanswered(answered) if self._agent else ())

    def _count_scored(self) -> set[Key]:
        query = f"""
            select case_id, trial, bool_or(not passed), bool_or(status = 'error'), bool_or(passed)
            from stored where {self._in_scope} group by all
        """
        scored = set()
        rows = self._files.select(SCORES, query, self._files.scores_part(self._run.scoring))
        for case_id, trial, failed, errored, passed in rows:
            scored.add((case_id, trial))
            self._progress.count(failed=bool(failed), errored=errored, passed=bool(passed))
        return scored

    def _unanswered(self, answered: set[Key]) -> Iterator[Trial]:
        for case_id, definition in self._files.definitions(self._in_shard):
            case = Case.model_validate_json(definition)
            for trial in range(self._work.first_trial, self._run.trials):
                if (case_id, trial) not in answered:
                    yield case, trial, None

    async def _complete_if_affordable(self, pending: Trial) -> None:
        assert self._admission
        async with self._admission:
            await self._complete(pending)

    async def _complete(self, pending: Trial) -> None:
        case, trial, output = pending
        run_id = self._run.run_id
        if output is None:
            assert self._agent
            output = await run_trial(self._agent, case)
            self._journal.append(OUTPUTS, [output_row(run_id, case, trial, output, self._cli)])
        scores: list[Row] = []
        if self._scorer:
            key = key_row(run_id, case) | {"trial": trial, "scoring": self._run.scoring}
            scores = [key | score for score in await self._scorer.score(case, output)]
            self._journal.append(SCORES, scores)
        errors = [score["reason"] for score in scores if score["status"] == "error"]
        verdicts = {score["passed"] for score in scores}
        self._progress.count(
            failed=False in verdicts or output.status == "crashed",
            errored=bool(errors) or output.status in ("outage", "missing_mock"),
            passed=True in verdicts,
        )
        problem = output.error or next(iter(errors), None)
        self._report(f"{case.id}: {problem}" if problem and case.split == "dev" else None)

    def _report(self, problem: str | None) -> None:
        if self._work.progress:
            self._progress.spent, self._progress.problem = self._models.spent, problem
            self._work.progress(self._progress)

    def _record_spending(self, account: str, usage: Usage) -> None:
        self._journal.append(SPENDING, [spending_row(self._run.run_id, account, usage)])
        if self._admission:
            self._admission.count(usage)
