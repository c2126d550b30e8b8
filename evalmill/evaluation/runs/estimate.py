"""What a run would take, worked out without a call."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from evalmill.core.case import Case
from evalmill.core.chat import NO_USAGE, Usage
from evalmill.core.jsonio import dumps
from evalmill.dataset.dataset import Dataset
from evalmill.dataset.visibility import open_database
from evalmill.evaluation.agents.identity import SYSTEM_PROMPT, agent_settings, identify
from evalmill.evaluation.agents.simulated_user import user_model
from evalmill.evaluation.runs.engine import run_to_resume
from evalmill.evaluation.runs.files import RunFiles
from evalmill.evaluation.runs.plan import no_cases
from evalmill.evaluation.runs.reopen import locked_run
from evalmill.evaluation.runs.run import Run, latest_run
from evalmill.evaluation.runs.selection import Selection
from evalmill.evaluation.scoring.scorer import Scorer
from evalmill.llm.limits import AGENT_ACCOUNT
from evalmill.llm.models import Models, cache_mark, model_settings
from evalmill.llm.prompt_cache import MIN_CACHED_TOKENS
from evalmill.llm.reply import estimate_tokens
from evalmill.llm.settings import BudgetSettings, ModelSettings, Price
from evalmill.project import Project
from evalmill.storage.tables.runs import OUTPUTS, SCORES

_REPLY_TOKENS = 200
_INSTRUCTION_TOKENS = 170
_RUBRIC_TOKENS = 130
_VERDICT_TOKENS = 100


@dataclass(frozen=True)
class EstimateLine:
    """The cost is None where no price is known."""

    caller: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    cache_saving: float


@dataclass(frozen=True)
class RunEstimate:
    cases: int
    trials: int
    agent_calls: int
    judge_calls: int
    """Those of simulated users too. Cached verdicts will make them fewer."""
    tokens: int
    cost: float | None
    cache_saving: float
    """What the cost already allows for, from the providers' prompt caches."""
    lines: list[EstimateLine]
    based_on: str | None
    """The run whose figures were used for the agent, if it has one."""
    within_budget: bool


class _Left(NamedTuple):
    """The trials of each case, on average, that are yet to be run and to be scored."""

    outputs: float
    scorings: float
    spent: Usage


def estimate(
    project: Project,
    agent: str,
    dataset: Dataset,
    selection: Selection,
    trials: int = 1,
    budget: BudgetSettings | None = None,
    *,
    resume: bool = False,
) -> RunEstimate:
    """With `resume`, it covers only what the agent's last run is missing."""
    left = _Left(trials, trials, NO_USAGE)
    if earlier := run_to_resume(project, agent, resume, selection, "run"):
        with locked_run(project, earlier, wait=False) as files:
            run = files.load()
            selection, trials = Selection.restore(run.run_split, run.selection), run.trials
            left = _left_of(files, run)
    settings, identity = agent_settings(project, agent), identify(project, agent)
    selection.require_matches(dataset)
    scorer = Scorer(project, Models(project, budget), identity)
    preamble = estimate_tokens(dumps([identity.prompts.get(SYSTEM_PROMPT, ""), identity.tools]))
    cases = turns = sent = 0
    calls: Counter[str] = Counter()
    used: defaultdict[str, Usage] = defaultdict(Usage)
    for case, _ in selection.of(dataset):
        length, said = _turns(case), estimate_tokens(dumps([case.history, case.request]))
        cases, turns = cases + 1, turns + length
        # Each turn is sent the replies before it.
        sent += length * (preamble + said) + _REPLY_TOKENS * length * (length - 1) // 2
        requests = scorer.requests(case)
        if case.user:
            requests[user_model(project.settings, agent, case.user)] += length
        calls += requests
        prefix = _INSTRUCTION_TOKENS + said + length * _REPLY_TOKENS
        for model, count in requests.items():
            used[model] += Usage(count * (prefix + _RUBRIC_TOKENS), count * _VERDICT_TOKENS)
        for (model, _), count in scorer.sharing_judges(case).items():
            used[model] += _cached(model_settings(project.settings, model), prefix, count)
    if not cases:
        raise no_cases(selection)

    based_on, usage = _measured(project, agent, cases) or (None, Usage(sent, turns * _REPLY_TOKENS))
    if not based_on and settings.model and identity.prompts.get(SYSTEM_PROMPT):
        usage += _cached(model_settings(project.settings, str(settings.model)), preamble, turns)
    price = settings.price_in(project.settings.models)
    lines = [_line(f"agent {agent}", turns, usage, price, left.outputs)]
    for model, count in sorted(calls.items()):
        price = model_settings(project.settings, model).price
        lines.append(_line(f"model {model}", count, used[model], price, left.scorings))
    total = sum((Usage(n.input_tokens, n.output_tokens, cost=n.cost) for n in lines), Usage())
    budget, in_all = budget or project.settings.budget, left.spent + total
    return RunEstimate(
        cases=cases,
        trials=trials,
        agent_calls=lines[0].calls,
        judge_calls=sum(line.calls for line in lines[1:]),
        tokens=total.tokens,
        cost=total.cost,
        cache_saving=sum(line.cache_saving for line in lines),
        lines=lines,
        based_on=based_on,
        within_budget=budget.allows(in_all.tokens, in_all.cost or 0),
    )


def _left_of(files: RunFiles, run: Run) -> _Left:
    answered = "select case_id, trial from stored where status in ('ok', 'crashed')"
    scored = "select case_id, trial from stored group by all having bool_and(status <> 'error')"
    outputs = set(files.select(OUTPUTS, answered))
    scorings = outputs.intersection(files.select(SCORES, scored, files.scores_part(run.scoring)))
    to_run, to_score = (max(0, run.trials - len(done) / run.cases) for done in (outputs, scorings))
    return _Left(to_run, to_score, files.spent())


def _turns(case: Case) -> int:
    return max(len(case.script), case.user.max_turns if case.user else 0)


def _cached(model: ModelSettings, prefix: int, requests: int) -> Usage:
    """The first request writes the prefix, and the others read it."""
    if requests < 2 or prefix < MIN_CACHED_TOKENS:
        return Usage()
    written = prefix if cache_mark(model) else 0
    return Usage(cached_tokens=prefix * (requests - 1), cache_write_tokens=written)


def _measured(project: Project, agent: str, cases: int) -> tuple[str, Usage] | None:
    """Return the agent's last complete run, and what that many cases would take at its rate."""
    if (run := latest_run(project, agent, where="status = 'complete'")) is None:
        return None
    query = """
        select avg(input_tokens) as input, avg(output_tokens) as output, avg(cost) as cost,
            (select [sum(cached_tokens), sum(cache_write_tokens), sum(input_tokens)]
             from spending where account = ?) as paid
        from outputs where status = 'ok'
    """
    with open_database(project, runs=[run["run_id"]]) as database:
        [mean] = database.rows(query, [AGENT_ACCOUNT])
    if mean["input"] is None:
        return None
    cost = None if mean["cost"] is None else mean["cost"] * cases
    taken, (read, written, total) = round(mean["input"] * cases), mean["paid"]
    read, written = (taken * (tokens or 0) // (total or 1) for tokens in (read, written))
    return run["run_id"], Usage(taken, round(mean["output"] * cases), read, cost, written)


def _line(
    caller: str, calls: int, usage: Usage, price: Price | None, trials: float
) -> EstimateLine:
    usage = price.charge(usage) if price else usage
    cost = None if usage.cost is None else usage.cost * trials
    tokens = round(usage.input_tokens * trials), round(usage.output_tokens * trials)
    return EstimateLine(caller, round(calls * trials), *tokens, cost, usage.cache_saving * trials)
