from dataclasses import replace

import dagster as dg
import pytest

from evalmill.assets.expectations import check
from evalmill.pipelines.graph import definitions_of
from evalmill.resources.project import ProjectResource
from evalmill.resources.store import StoreResource
from evalmill.storage.table import Rule
from evalmill.storage.tables.runs import SCORES
from tests.support.server import Response


def test_real_logs_become_reviewed_cases_that_the_daily_job_scores(team, workspace, public_data):
    (workspace.root / "cases" / "cases.jsonl").unlink()
    workspace.write("bot.py", "def reply(messages, tools):\n    return 'Let me help.'\n")
    agent = {"python": "bot:reply", "uses_mocks": True}
    workspace.configure(logs=[{"path": str(public_data / "logs")}], agents={"bot": agent})

    weekly = workspace.json("refresh")
    tables = ("conversations", "messages", "tool_calls")
    counts = [workspace.sql(f"select count(*) as n from {table}")[0]["n"] for table in tables]
    queued = [row["candidate_id"] for row in workspace.sql("from review_queue")]
    workspace.json("review", "approve", *queued[:6], "--reference", "help", "--reviewer", "a")
    daily = workspace.json("evaluate", "bot")["jobs"]["evaluate_agent bot"]

    assert counts == [280, 8737, 2027]
    assert len(queued) == 20
    assert weekly["assets"]["synthesized_cases"]["skipped"]
    assert workspace.sql("select count(*) as n from scores where value = 1")[0]["n"] >= 6
    assert {"conversations", "staged_dataset"} <= weekly["checks"].keys()
    assert {"scored_metrics", "run_summary"} <= daily["checks"].keys()
    assert all((weekly["checks"] | daily["checks"]).values())


def test_a_regression_alerts_once_though_slack_was_down_and_again_on_recovery(team, workspace):
    assert workspace.json("evaluate")["gates"] == []
    team.deploy("no")
    team.slack.respond = lambda _: Response(b"rollup_error", 500, {"Retry-After": "0"})
    assert workspace.json("evaluate")["gates"][0]["verdict"] == "block"
    team.slack.requests.clear()
    team.slack.respond = lambda _: Response()

    workspace.json("evaluate")
    team.deploy("yes")
    workspace.json("evaluate")

    assert team.messages == ["bot got worse: mentions -100.0 points", "bot has recovered"]
    told = team.slack.requests[0].body.decode()
    assert all(word in told for word in ("mentions", "-100.0", "billing", "question"))


def test_a_split_that_cannot_get_a_baseline_does_not_silence_the_other(team, workspace):
    workspace.json("baseline", "promote", "bot")
    workspace.write_cases([*team.cases, {"id": "held", "input": "held out", "split": "test"}])
    team.deploy("no")

    daily = workspace.json("evaluate", exit_code=3)

    assert [gate["verdict"] for gate in daily["gates"]] == ["block", "inconclusive"]
    assert team.messages == [
        "bot got worse: mentions -100.0 points",
        "The gate can't check bot on the test split",
    ]


def test_a_broken_dataset_alerts_and_the_last_good_one_stays_in_use(team, workspace):
    good = workspace.json("refresh")["assets"]["approved_dataset"]["version"]
    workspace.write_cases([*team.cases[:3], team.cases[0]])

    daily = workspace.json("evaluate", exit_code=2)

    assert "cases.jsonl:4" in daily["failures"][0]
    outputs = daily["jobs"]["evaluate_agent bot"]["assets"]["run_outputs"]
    assert (outputs["dataset_version"], outputs["rows"]) == (good, 12)
    assert "The job publish_dataset failed" in team.messages


def test_an_empty_project_skips_every_stage(workspace):
    workspace.configure(agents={"bot": {"python": "bot:reply"}})

    weekly = workspace.json("refresh")["assets"]
    workspace.json("evaluate")

    assert all(weekly[name]["skipped"] for name in ("conversations", "approved_dataset"))
    assert workspace.sql("from runs") == []


def test_scoring_is_rerun_alone_without_the_agent(team, workspace):
    workspace.json("run", "bot")
    workspace.configure(metrics={"short": {"type": "word_count", "max": 3}})
    definitions = definitions_of(workspace.project)

    with team.instance() as instance:
        instance.add_dynamic_partitions("agents", ["bot"])
        definitions.resolve_job_def("evaluate_agent").execute_in_process(
            instance=instance, partition_key="bot", asset_selection=[dg.AssetKey("scored_metrics")]
        )

    assert workspace.sql("select distinct metric from scores") == [{"metric": "short"}]
    assert team.agent_calls == 12


def test_the_report_adds_trials_in_the_whole_job_and_none_when_rerun_alone(team, workspace):
    in_doubt = [case | {"reference": "yes sir"} for case in team.cases[:3]]
    workspace.write_cases([*in_doubt, *team.cases[3:]])
    team.deploy("yes sir")
    workspace.json("baseline", "promote", "bot")
    team.deploy("yes")
    workspace.json("run", "bot")
    calls, job = (
        team.agent_calls,
        definitions_of(workspace.project).resolve_job_def("evaluate_agent"),
    )

    with team.instance() as instance:
        instance.add_dynamic_partitions("agents", ["bot"])
        job.execute_in_process(
            instance=instance,
            partition_key="bot",
            asset_selection=[dg.AssetKey("regression_report")],
        )

    assert workspace.sql("select verdict from gate_results") == [{"verdict": "inconclusive"}]
    assert team.agent_calls == calls
    assert workspace.json("evaluate")["gates"][0]["extra_runs"] > 0


@pytest.mark.parametrize(
    ("rows", "broken"),
    [
        ([], "has rows"),
        ([{"case_id": "a", "metric": "m", "status": "scored", "value": 1.5}], "value: between"),
        ([{"case_id": "a", "metric": "m", "status": "lost"}], "status: accepted_values"),
        ([{"case_id": "a", "metric": "m"}], "status: not_null"),
    ],
)
def test_impossible_scores_fail_their_check(workspace, rows, broken):
    workspace.configure()
    workspace.project.store.write(SCORES, "run", rows)
    store = StoreResource(project=ProjectResource(folder=str(workspace.root)))

    result = check(store, SCORES)

    assert not result.passed
    assert broken in result.description


def test_only_values_that_passed_the_same_rules_are_not_validated_again(workspace):
    workspace.configure()
    store = StoreResource(project=ProjectResource(folder=str(workspace.root)))
    stricter = replace(SCORES, rules=(*SCORES.rules, Rule("value", "between", (0, 0.5))))

    def checked(value, table=SCORES):
        row = {"case_id": "a", "metric": "m", "status": "scored", "value": value}
        workspace.project.store.write(SCORES, "run", [row])
        result = check(store, table)
        return result.passed, result.metadata["unchanged"].value

    assert [checked(1), checked(1)] == [(True, False), (True, True)]
    assert [checked(2), checked(2)] == [(False, False), (False, False)]
    assert checked(1, stricter) == (False, False)


def test_repeats_of_values_that_passed_are_validated_only_under_a_rule_of_uniqueness(workspace):
    workspace.configure()
    store = StoreResource(project=ProjectResource(folder=str(workspace.root)))
    unique = replace(SCORES, rules=(*SCORES.rules, Rule("value", "unique")))

    def checked(values, table, status="scored"):
        rows = [{"case_id": "a", "metric": "m", "status": "scored", "value": v} for v in values]
        workspace.project.store.write(SCORES, "run", [*rows[:-1], rows[-1] | {"status": status}])
        result = check(store, table)
        return result.passed, result.metadata["unchanged"].value

    assert checked([0, 1, 1], SCORES) == (True, False)
    assert checked([0, 0, 1], SCORES) == (True, True)
    assert checked([0, 0, 1], SCORES, status=None) == (False, False)
    assert checked([0, 1, None], unique) == (True, False)
    assert checked([0, 1, 1, None], unique) == (False, False)
