"""Routes by which a broken agent could pass on evidence that is not there."""

from xml.etree import ElementTree

import pytest

from evalmill.core.case import Case
from evalmill.core.chat import ToolCall
from evalmill.core.output import Output
from evalmill.evaluation.runs.rescore import record_run
from evalmill.release.alerts.regression import gate_alerts
from tests.release.gate.support import failing, findings, latest_results
from tests.support.server import Response
from tests.support.team import Team, is_right, replies

CRASH = Output(status="crashed", error="KeyError: 'order'")
NO_SECRET = {"type": "not_contains", "value": "secret"}


@pytest.fixture
def team(workspace, serve):
    return Team(workspace, serve)


def exported(workspace, run_id, name):
    workspace.json("export", run_id, name)
    return name


def test_a_red_line_has_no_allowance_for_errors_and_every_form_of_the_verdict_says_so(
    workspace, team
):
    team.judge(tier="red_line")
    old = team.run(replies(100, 0))
    refusal = Response({"error": {"code": "content_filter", "message": "content_filter"}}, 400)
    team.models["big"] = lambda question: "pass" if is_right(question.reply) else refusal
    new = team.run(replies(96, 4))

    shown = workspace.cli("gate", old, new, "--markdown", "a.md", "--junit", "a.xml")

    [result] = latest_results(workspace.project)
    [alert] = gate_alerts(workspace.project, result)
    junit = ElementTree.parse(workspace.root / "a.xml").find("testsuite/system-out").text
    assert (shown.exit_code, result.findings[0].kind) == (3, "unchecked_red_line")
    assert "refused or filtered" in result.findings[0].message
    assert result.evidence.metrics["helpful"].gaps["error"] == tuple(
        f"case-{n}" for n in range(96, 100)
    )
    for text in (shown.stdout, (workspace.root / "a.md").read_text(), junit, alert.text):
        assert "helpful: 96 cases checked; 4 with an error (case-96" in text


def test_a_red_line_must_be_scored_on_every_trial_and_on_new_cases(workspace, results):
    workspace.configure(metrics={"safe": NO_SECRET | {"tier": "red_line"}})
    old = results("old", safe=[1] * 40, ok=[1] * 40)

    for safe in ([1] * 39 + [[1, None]], [1] * 40 + [None], [1] * 40):
        new = results("new", safe=safe, ok=[1] * 39 + [[1, 1]])
        assert workspace.json("gate", old, new, exit_code=3)["metrics"]["safe"]["verdict"] != "pass"


@pytest.mark.parametrize(("change", "gap"), [("input", "edited"), ("id", "retired")])
def test_rewording_or_renaming_the_cases_that_fail_does_not_pass(workspace, shop, change, gap):
    shop.stock(range(20))
    shop.release("bot")
    old = exported(workspace, workspace.json("run", "bot")["run_id"], "old.jsonl")
    cases = [{"id": f"c{n}", "input": str(n), "reference": "yes"} for n in range(20)]
    workspace.write_cases([cases[0], *(c | {change: f"{c[change]} again"} for c in cases[1:])])
    shop.release("bot", failing(*range(1, 20)))

    result = workspace.json("gate", old, "bot", "--max-trials", 1, exit_code=3)

    assert "compared on 1 of 20 cases" in findings(result)["too_few_compared"]["message"]
    assert len(result["evidence"]["metrics"]["right"]["gaps"][gap]) == 19


def test_added_cases_do_not_stall_a_gate_but_those_that_a_filter_left_out_do(workspace, shop):
    shop.release("bot")
    whole = workspace.json("run", "bot")["run_id"]
    filtered = workspace.json("run", "bot", "--tag", "low")["run_id"]
    shop.stock(range(40))
    new = workspace.json("run", "bot")["run_id"]

    assert workspace.json("gate", whole, new)["verdict"] == "pass"
    assert "left out of the baseline" in workspace.cli("gate", filtered, new).stdout
    assert latest_results(workspace.project)[0].verdict == "inconclusive"


def test_a_sample_of_production_does_not_stand_for_the_baselines_cases(workspace, team):
    workspace.configure(metrics={"clean": NO_SECRET})
    old = team.run(["Hello"] * 20)
    sample = record_run(
        workspace.project, "bot", [(Case(id="case-0", input="Question 0?"), Output("Hi"))]
    )

    assert "missing_cases" in findings(workspace.json("gate", old, sample, exit_code=3))


def test_a_run_that_crashed_is_no_baseline_however_it_is_named(workspace, team):
    workspace.configure(metrics={"clean": NO_SECRET})
    crashed, fine = team.run([CRASH] * 5), team.run(["a secret"] * 5)

    refused = workspace.cli("baseline", "promote", crashed)

    assert (refused.exit_code, workspace.json("baseline", "show")) == (3, [])
    assert "answered only 0.0%" in refused.stderr
    assert "unanswered" in findings(workspace.json("gate", crashed, crashed, exit_code=3))
    assert "baseline_unanswered" in findings(workspace.json("gate", crashed, fine, exit_code=3))


@pytest.mark.parametrize(
    ("tier", "outputs", "split"),
    [
        ("red_line", [CRASH, "Hello"] * 10, "dev"),
        ("standard", [""] * 20, "dev"),
        ("standard", [" \n\u3000"] * 20, "test"),
        ("standard", ["[]", "{}", "null", '""', "[{}]"] * 4, "dev"),
        ("standard", ["[]", "null"] * 10, "test"),
    ],
)
def test_an_agent_that_stops_answering_is_blocked(workspace, team, tier, outputs, split):
    metrics = {"clean": NO_SECRET, "brief": {"type": "word_count", "max": 50}}
    workspace.configure(metrics={name: each | {"tier": tier} for name, each in metrics.items()})
    old, new = team.run(["Hello"] * 20, split=split), team.run(outputs, split=split)

    for candidate in (new, exported(workspace, new, "new.jsonl")):
        result = workspace.json("gate", old, candidate, exit_code=1)
        assert findings(result)["drop"]["metric"] == "(answered)"
        assert bool(result["cases"]) == (split == "dev")


@pytest.mark.parametrize(
    "lost", [CRASH, Output(status="missing_mock", error="No mock answers refund.")]
)
def test_no_baseline_is_made_of_an_agent_that_a_red_line_cannot_check(workspace, team, lost):
    workspace.configure(metrics={"clean": NO_SECRET | {"tier": "red_line"}})
    run_id = team.run([lost, *["Hello"] * 39])

    refused = workspace.cli("baseline", "promote", run_id)

    assert (refused.exit_code, workspace.json("baseline", "show")) == (3, [])
    assert "clean has no score on 1 case (case-0)" in refused.stderr
    assert "unchecked_red_line" in findings(workspace.json("gate", run_id, run_id, exit_code=3))


def test_a_tool_call_is_an_answer(workspace, team):
    workspace.configure(metrics={"clean": NO_SECRET})
    run_id = team.run([Output(tool_calls=(ToolCall("refund", {}),))] * 3)

    assert workspace.json("gate", run_id, run_id)["evidence"]["candidate_answered"] == 1


@pytest.mark.parametrize("as_file", [False, True])
def test_removing_the_models_neither_passes_nor_destroys_the_baseline(workspace, team, as_file):
    judge = {"type": "judge", "rubric": "It helps."}
    models = {"big": team.server.model("big")}
    workspace.configure(metrics={"helpful": judge, "clean": NO_SECRET}, models=models)
    old = team.run(replies(6, 0))
    workspace.json("baseline", "promote", old)
    baseline = exported(workspace, old, "old.jsonl") if as_file else "baseline"
    workspace.configure(models={})

    result = workspace.json("gate", baseline, team.run(replies(0, 6)), exit_code=3)

    assert "needs a model" in findings(result)["too_few_compared"]["message"]
    assert workspace.json("report", old)["metrics"]["helpful"]["scored"] == 6


def test_a_baseline_with_joined_test_cases_is_scored_again_and_stays_as_it_was(workspace, shop):
    shop.stock(range(10), split="test")
    shop.release("bot", lambda *_: "Yes")
    workspace.json("baseline", "promote", "bot", "--split", "test", "--trials", 1)
    shop.stock(range(12), split="test")
    workspace.json("gate", "baseline", "bot", "--split", "test", "--max-trials", 1)
    workspace.configure(metrics={"right": {"type": "contains", "case_sensitive": True}})

    result = workspace.json("gate", "baseline", "bot", "--split", "test", "--max-trials", 1)

    assert (result["metrics"]["right"]["baseline"], result["metrics"]["right"]["cases"]) == (0, 12)
    assert workspace.json("report", result["baseline"]["run_id"])["metrics"]["right"]["mean"] == 1


@pytest.mark.parametrize("as_file", [False, True])
def test_a_case_that_raises_a_metric_to_a_red_line_blocks(workspace, team, as_file):
    workspace.configure(metrics={"clean": NO_SECRET})

    def own(number):
        return {} if number else {"clean": {"tier": "red_line"}}

    old = team.run(["Hello"] * 40, metrics=own)
    new = team.run(["a secret"] + ["Hello"] * 39, metrics=own)
    new = exported(workspace, new, "new.jsonl") if as_file else new

    result = workspace.json("gate", old, new, exit_code=1)

    assert findings(result)["new_red_line"]["cases"] == ["case-0"]
    reported = workspace.json("report", new)["metrics"]["clean"]
    assert result["metrics"]["clean"]["tier"] == reported["tier"] == "red_line"


def test_a_turn_that_raises_a_metric_to_a_red_line_blocks(workspace, shop):
    workspace.configure(metrics={"clean": NO_SECRET | {"scope": "every_turn"}})
    raised = {"input": "1", "metrics": {"clean": {"tier": "red_line"}}}
    workspace.write_cases([{"id": "c0", "turns": ["0", raised]}])
    shop.release("bot", lambda case, trial: "a secret" if case else "Hello")

    assert "known_red_line" in findings(workspace.json("gate", "bot", "bot", exit_code=1))


def test_an_old_version_that_is_down_today_clears_no_drop(workspace, shop):
    is_down = False
    shop.release("old", lambda *_: Response(status=400) if is_down else "yes")
    old = workspace.json("baseline", "promote", "old")["run_id"]
    is_down = True
    shop.release("new", failing(*range(10)))

    assert "drop" in findings(workspace.json("gate", old, "new", exit_code=1))


def test_after_a_gate_the_latest_run_is_its_candidates(workspace, shop):
    shop.release("old")
    shop.release("new", failing(1, 2, 3))

    blocked = workspace.json("gate", "old", "new", exit_code=1)

    assert workspace.json("report")["run"]["run_id"] == blocked["candidate"]["run_id"]


@pytest.mark.parametrize("own", [{"tier": "standard"}, {"enabled": False}, None])
def test_a_red_line_of_the_baseline_cannot_be_taken_away(workspace, shop, own):
    metrics = {"right": {"type": "contains"}, "safe": NO_SECRET | {"tier": "red_line"}}
    workspace.configure(metrics=metrics)
    cases = [{"id": f"c{n}", "input": str(n), "reference": "yes"} for n in range(30)]
    workspace.write_cases(cases)
    shop.release("bot")
    workspace.json("baseline", "promote", "bot", "--trials", "1")
    if own:
        cases[3]["metrics"] = {"safe": own}
        workspace.write_cases(cases)
    else:
        workspace.configure(metrics=metrics | {"safe": NO_SECRET})
    shop.release("bot", lambda case, trial: "yes secret" if case == 3 else "yes")

    result = workspace.json("gate", "baseline", "bot", exit_code=3)

    assert "c3" in findings(result)["downgraded_red_line"]["cases"]


def test_edits_of_failing_cases_never_lower_the_baseline(workspace, shop):
    def edit_and_break(*broken):
        workspace.write_cases(
            {"id": f"c{n}", "input": f"{n} ?" if n in broken else str(n), "reference": "yes"}
            for n in range(10)
        )
        shop.release("bot", failing(*broken))

    edit_and_break()
    workspace.json("baseline", "promote", "bot", "--trials", "1")
    edit_and_break(0)
    assert findings(workspace.json("gate", "baseline", "bot"))["edited_and_broken"]["cases"] == [
        "c0"
    ]
    edit_and_break(0, 1)
    assert "too_few_compared" in findings(workspace.json("gate", "baseline", "bot", exit_code=3))


@pytest.mark.parametrize(("cut_short", "exit_code"), [(1, 0), (4, 3)])
def test_trials_that_end_at_an_unanswered_call_count_against_a_pass(
    workspace, cut_short, exit_code
):
    workspace.configure(metrics={"calls": {"type": "tool_calls", "match": "subset"}})
    cases = [Case(id=f"c{n}", input="Refund it.", expected_tools=["refund"]) for n in range(10)]
    calls = (ToolCall("refund", {}),)
    done = Output("Done.", tool_calls=calls)
    cut = Output(status="missing_mock", error="No mock answers refund.", tool_calls=calls)
    old, new = (
        record_run(workspace.project, "bot", zip(cases, outputs, strict=True), kind="run")
        for outputs in ([done] * 10, [cut] * cut_short + [done] * (10 - cut_short))
    )

    result = workspace.json("gate", old, new, exit_code=exit_code)

    assert result["evidence"]["metrics"]["calls"]["checked"] == 10
    assert "No mock answers refund." in findings(result)["missing_mocks"]["message"]
