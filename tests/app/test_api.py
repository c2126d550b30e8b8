import ast
import asyncio
import doctest
import inspect
import pkgutil
import re
import threading
from pathlib import Path
from textwrap import dedent

import pytest
from jupyter_client.manager import run_kernel

import evalmill
from evalmill.app.arguments import Sections
from evalmill.project.settings import Settings

CASES = [{"input": "Paris", "reference": "Paris"}, {"input": "Rome", "reference": "Oslo"}]
METRICS = {"mentions": {"type": "contains"}}


def echo(messages):
    return messages[-1]["content"]


def test_a_function_is_evaluated_with_no_project(workspace):
    result = evalmill.run(echo, cases=CASES, metrics=METRICS, trials=2)

    assert (result.metrics["mentions"].mean, result.trusted) == (0.5, True)
    assert result.scores().groupby("case_id")["value"].mean().to_dict() == {
        "case-1": 1,
        "case-2": 0,
    }
    assert list(result.outputs()["output"]) == ["Paris", "Paris", "Rome", "Rome"]
    assert evalmill.query("select agent from runs")["agent"].tolist() == ["echo"]


def test_a_gate_and_a_comparison_print_as_a_few_lines(workspace):
    def refuses(messages):
        return "No."

    given = {"cases": [{"input": f"{n}.", "reference": f"{n}."} for n in range(20)]}

    gated = str(evalmill.gate(echo, refuses, metrics=METRICS, **given)).splitlines()
    compared = str(evalmill.compare(echo, refuses, metrics=METRICS, **given)).splitlines()

    assert re.fullmatch("block: refuses.* against echo.*", gated[0])
    assert (gated[1], len(gated)) == ("  mentions: 100.0% → 0.0%, block", 3)
    assert compared[0] == "Cases in common: 20"
    assert [line.rpartition(": ")[2] for line in compared[1:3]] == [
        "mentions 100.0%.",
        "mentions 0.0%.",
    ]


def test_a_requirement_fails_a_test_with_the_cases_behind_it(workspace):
    result = evalmill.run(echo, cases=CASES, metrics=METRICS)

    result.require(mentions=0.5)
    with pytest.raises(AssertionError, match=r"mentions is 50\.0%.*\n  case-2: "):
        result.require(mentions=0.9)


def test_errors_never_meet_a_requirement(workspace):
    def half_down(messages):
        if echo(messages) == "Rome":
            raise evalmill.Outage("The backend is down.")
        return "Paris"

    with pytest.raises(AssertionError, match="1 error"):
        evalmill.run(half_down, cases=CASES, metrics=METRICS).require(mentions=1)


def test_it_works_inside_a_running_event_loop_as_in_a_notebook(workspace):
    async def cell():
        return evalmill.run(echo, cases=CASES, metrics=METRICS)

    assert asyncio.run(cell()).metrics["mentions"].scored == 2


def test_a_function_in_a_busy_loop_is_interrupted(workspace):
    stopped = threading.Event()

    def spin(messages):
        try:
            while True:
                echo(messages)
        finally:
            stopped.set()

    result = evalmill.run({"python": spin, "timeout": 0.2}, cases=CASES[:1], metrics=METRICS)

    assert result.metrics["mentions"].mean == 0
    assert stopped.wait(10)


def test_two_projects_with_one_module_name_keep_their_own_agents(workspace):
    means = []
    for city in ("Paris", "Lima"):
        workspace.write(f"{city}/evalmill.yaml", "agents: {bot: {python: 'my_agent:reply'}}")
        workspace.write(f"{city}/my_agent.py", f"def reply(messages): return {city!r}")
        result = evalmill.run("bot", project=city, cases=CASES, metrics=METRICS)
        means.append(result.metrics["mentions"].mean)

    assert means == [0.5, 0]


def test_a_run_is_estimated_found_and_scored_again(workspace):
    assert evalmill.estimate(echo, cases=CASES, trials=3).agent_calls == 6
    run_id = evalmill.run(echo, cases=CASES, metrics=METRICS).run_id

    evalmill.score(metrics={"short": {"type": "word_count", "max": 1}})

    assert {name: each.mean for name, each in evalmill.report(run_id).metrics.items()} == {
        "short": 1
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cases": [{"input": "Hi", "refrence": "x"}]}, r"cases\[0\].*Did you mean 'reference'"),
        ({"cases": [{"id": "a", "input": "Hi"}] * 2}, "already used"),
        ({"cases": CASES, "metrcs": METRICS}, "Did you mean 'metrics'"),
    ],
)
def test_wrong_arguments_are_named(workspace, arguments, message):
    with pytest.raises(evalmill.EvalmillError, match=message):
        evalmill.run(echo, **arguments)


@pytest.mark.parametrize(
    ("function", "typed", "meant"),
    [
        ("run", "trails", "trials"),
        ("estimate", "stor", "store"),
        ("gate", "splt", "split"),
    ],
)
def test_a_mistyped_keyword_suggests_the_right_one(function, typed, meant):
    with pytest.raises(TypeError, match=f"Did you mean '{meant}'"):
        getattr(evalmill, function)(echo, **{typed: 3})


def test_every_section_of_the_settings_is_a_keyword():
    named = inspect.signature(evalmill.run).parameters.keys()

    assert Settings.model_fields.keys() - named == Sections.__annotations__.keys()


def test_plain_functions_are_metrics(workspace):
    def is_right(reply, reference):
        return reply == reference

    async def length(reply):
        return evalmill.Score(len(reply) / 10, f"{len(reply)} letters")

    result = evalmill.run(echo, cases=CASES, metrics=[is_right, length])

    assert (result.metrics["is_right"].mean, result.metrics["length"].mean) == (0.5, 0.45)
    assert "5 letters" in set(result.scores()["reason"])


def test_functions_in_a_list_need_names(workspace):
    with pytest.raises(evalmill.EvalmillError, match="Name each metric"):
        evalmill.run(echo, cases=CASES, metrics=[lambda reply: 1])


def test_a_function_is_another_metric_when_a_number_bound_to_it_changes(workspace):
    def at_most(limit):
        return {"brief": lambda reply: len(reply) <= limit}

    first, same, other = (evalmill.run(echo, cases=CASES, metrics=at_most(n)) for n in (4, 4, 5))

    assert evalmill.compare(first, same).warnings == []
    assert "metrics" in evalmill.compare(first, other).warnings[0]


def saying(answer):
    def reply(messages):
        return answer

    return reply


YES = [{"id": f"c{n}", "input": f"question {n}", "reference": "yes"} for n in range(12)]


def test_the_gate_runs_functions_afresh_though_they_share_a_name_and_source(workspace):
    workspace.configure()
    workspace.write_cases(YES)
    metrics = {"right": lambda reply, reference: reply == reference}
    pairs = [("yes", "no"), ("no", "no"), ("yes", "yes")]

    results = [evalmill.gate(saying(a), saying(b), metrics=metrics) for a, b in pairs]

    assert [each.metrics["right"].baseline for each in results] == [1, 0, 1]
    assert (results[0].verdict, results[2].verdict) == ("block", "pass")


def test_the_gate_takes_evaluations_and_files(workspace):
    workspace.configure()
    old, new = (evalmill.run(saying(text), cases=YES, metrics=METRICS) for text in ("yes", "no"))
    workspace.json("export", old.run_id, "old.jsonl")

    assert evalmill.gate(old, new).verdict == "block"
    assert evalmill.gate(Path("old.jsonl"), new).verdict == "block"
    assert evalmill.gate(new, old, tolerance="9%").metrics["mentions"].tolerance == 0.09
    with pytest.raises(evalmill.EvalmillError, match="Write 3 points as"):
        evalmill.gate(old, new, tolerance=3)


@pytest.mark.parametrize("name", evalmill.__all__)
def test_a_public_name_documents_its_arguments_with_an_example_that_runs(name, workspace):
    public = getattr(evalmill, name)
    listed = public.__doc__.partition("Args:")[2].partition("Example:")[0]
    example = doctest.DocTestParser().get_doctest(
        public.__doc__, {"evalmill": evalmill}, name, None, 0
    )

    outcome = doctest.DocTestRunner(verbose=False).run(example)

    assert (outcome.failed, outcome.attempted > 0) == (0, True)
    if public is not evalmill.Case:  # Its many fields have a page of their own.
        assert set(inspect.signature(public).parameters) <= set(re.findall(r"\w+", listed))


def test_every_public_name_is_listed_typed_and_unshadowed():
    starred = {}
    exec("from evalmill import *", starred)
    imports = ast.walk(ast.parse(inspect.getsource(evalmill)))
    typed = {alias.name for alias in imports if isinstance(alias, ast.alias)}
    modules = {module.name for module in pkgutil.iter_modules(evalmill.__path__)}

    assert set(evalmill.__all__) <= starred.keys() & set(dir(evalmill)) & typed
    assert not modules & set(evalmill.__all__)


def test_it_works_in_a_real_notebook_kernel_that_lacks_ipywidgets(workspace, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(workspace.root / "ipython"))
    cell = f"""
        import sys
        sys.modules["ipywidgets"] = None
        import evalmill
        def echo(messages): return messages[-1]["content"]
        def right(reply, reference): return reply == reference
        result = evalmill.run(echo, cases={CASES}, metrics=[right])
        assert result.scores()["value"].tolist() == [1, 0]
        assert evalmill.gate(result, result).metrics["right"].change == 0
    """

    with run_kernel() as kernel:
        reply = kernel.execute_interactive(dedent(cell), timeout=120)["content"]

    assert reply["status"] == "ok", reply.get("evalue")
