"""What runs pay a provider that caches prompts."""

import json
import re

import pytest

from evalmill.core.chat import Usage
from evalmill.llm.settings import ModelSettings
from tests.support.caching import CachingProvider, passing
from tests.support.server import Response

CLAUDE = {"api": "anthropic", "model": "claude-test"}
MODELS = [CLAUDE, {"model": "gpt-5.6"}, {"model": "gpt-5"}]
PRICE = {"input": 1000, "cached_input": 100}
LONG = "My suitcase never arrived in Lisbon, and nobody answers the telephone. " * 200
each_provider = pytest.mark.parametrize("model", MODELS, ids=lambda model: model["model"])


def judges(count, **settings):
    return {f"m{n}": {"type": "judge", "rubric": f"Rule {n}.", **settings} for n in range(count)}


@pytest.fixture
def provide(workspace, serve):
    def provide(model=CLAUDE, answer=passing, **sections):
        provider = CachingProvider(answer)
        provider.server = serve(provider)
        settings = provider.server.model(price=PRICE, retries=0) | model
        agents = {"bot": {"command": ["echo", "Sorry."]}}
        workspace.configure(**{"models": {"big": settings}, "agents": agents} | sections)
        workspace.write_cases([{"id": "lost", "input": LONG}])
        return provider

    return provide


@each_provider
def test_five_judges_pay_for_a_conversation_once_as_estimated_and_reported(
    workspace, provide, model
):
    provider = provide(model, metrics=judges(5))

    estimate = workspace.json("run", "--dry-run")
    report = workspace.json("run")

    bill = provider.bill
    assert (bill.requests, provider.unread) == (5, {})
    assert bill.price < 0.36 * bill.tokens
    [paid] = workspace.sql("from run_spending")
    assert paid["judge_cost"] == pytest.approx(bill.price / 1000)
    assert report["totals"]["cache_saving"] == pytest.approx((bill.tokens - bill.price) / 1000)
    assert f"saved {paid['cache_saving']:.4f} of {bill.tokens / 1000:.4f}" in report["notes"][-1]
    assert estimate["cost"] == pytest.approx(paid["judge_cost"], rel=0.15)


@pytest.mark.parametrize("model", MODELS[:2], ids=["anthropic", "openai"])
@pytest.mark.parametrize(
    "metrics",
    [judges(1), judges(1) | {"graded": {"type": "tone", "scale": "1-5"}}],
    ids=["one judge", "two schemas"],
)
def test_nothing_is_written_that_no_other_request_can_read(workspace, provide, model, metrics):
    provider = provide(model, lambda body: "4" if '"pass"' not in json.dumps(body) else "pass")
    workspace.configure(metrics=metrics)

    workspace.json("run")

    assert (provider.bill.requests, provider.bill.written) == (len(metrics), 0)


def test_under_a_rate_limit_a_trials_judges_do_not_queue_behind_every_other_trial(
    workspace, provide
):
    provider = provide(CLAUDE | {"requests_per_minute": 600}, metrics=judges(2))
    workspace.write_cases({"id": f"c{n}", "input": f"<{n}> {LONG}"} for n in range(8))

    workspace.json("run")

    order = [re.search(rb"<(\d)>", request.body)[1] for request in provider.server.requests]
    assert len(order) == 16
    assert len(set(order[:8])) < 8


def test_judges_whose_verdicts_are_stored_are_not_counted_as_readers(workspace, provide):
    provider = provide(metrics=judges(2))
    workspace.json("run")
    workspace.configure(metrics=judges(3))

    workspace.json("run")

    marks = [b"cache_control" in request.body for request in provider.server.requests]
    assert marks == [True, True, False]


def test_an_expectation_and_judges_of_every_turn_share_each_turns_prefix(workspace, provide):
    provider = provide(metrics=judges(3, scope="every_turn"))
    turns = [{"input": LONG, "should": "Apologises."}, {"input": "And now?"}, {"input": "Well?"}]
    workspace.write_cases([{"id": "lost", "turns": turns}])

    workspace.json("run")

    assert (provider.bill.requests, provider.unread) == (10, {})
    assert provider.bill.read == pytest.approx(provider.bill.written * 7 / 3, rel=0.02)


def test_the_rest_go_unmarked_when_the_first_request_fails(workspace, provide):
    provider = provide(metrics=judges(3))
    provider.server.respond = lambda request: (
        Response(status=503) if len(provider.server.requests) == 1 else provider(request)
    )

    workspace.json("run", exit_code=3)

    assert (provider.bill.requests, provider.bill.written) == (2, 0)


def test_a_server_that_refuses_marks_is_asked_without_them(workspace, provide):
    provider = provide(metrics=judges(3))
    refusal = Response({"error": "cache_control: Extra inputs are not permitted"}, 400)
    provider.server.respond = lambda r: refusal if b"cache_control" in r.body else provider(r)

    workspace.json("run")

    assert (len(provider.server.requests), provider.bill.requests) == (4, 3)


def model_agent(workspace, provide, model, calls, cases):
    def answer(body):
        return None if json.dumps(body["messages"]).count('"look"') < calls else "Found."

    mocks = [{"name": "look", "result": LONG[:4000]}]
    agent = {"model": "big", "system": LONG, "tools": [{"name": "look"}], "mocks": mocks}
    provider = provide(model, answer, agents={"bot": agent}, concurrency=3)
    workspace.write_cases(
        {"id": f"c{n}", "input": f"Bag {n}?", "reference": "Found."} for n in range(cases)
    )
    workspace.configure(metrics={"found": {"type": "contains"}})
    workspace.json("run")
    return provider


@each_provider
def test_a_tool_loop_reads_its_earlier_steps(workspace, provide, model):
    bill = model_agent(workspace, provide, model, calls=8, cases=6).bill

    assert bill.price < 0.33 * bill.tokens


@pytest.mark.parametrize(("calls", "cases"), [(0, 1), (0, 6), (1, 6)])
def test_a_short_loop_writes_only_what_is_read(workspace, provide, calls, cases):
    provider = model_agent(workspace, provide, CLAUDE, calls, cases)

    assert provider.unread == {}
    assert provider.bill.written < (1.1 * len(LONG) / 4 if cases > 1 else 1)


@pytest.mark.parametrize(
    ("model", "price", "cost"),
    [
        ("claude-test", {}, 100 + 70 + 250),
        ("other", {}, 100 + 700 + 250),
        ("claude-test", {"cached_input": 0.5, "cache_write": 2}, 100 + 350 + 400),
    ],
)
def test_reads_and_writes_have_prices_of_their_own(model, price, cost):
    settings = ModelSettings(model=model, price={"input": 1, **price})

    usage = settings.price.charge(Usage(1000, cached_tokens=700, cache_write_tokens=200))

    assert (usage.cost, usage.cache_saving) == pytest.approx((cost / 1e6, (1000 - cost) / 1e6))
