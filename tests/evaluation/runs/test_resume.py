import os
import re
import resource
import subprocess

import pytest

from evalmill.evaluation.runs.reopen import locked_run
from tests.support.server import Response
from tests.support.workspace import EVALMILL

EVERY_INPUT = [f"q{n}" for n in range(10)]


def run_alone(*options, limit=None, **variables):
    command = [*EVALMILL, "run", "bot", "--concurrency", "1", *options]
    environment = os.environ | variables
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=60, preexec_fn=limit
    )


def assert_whole(workspace, report):
    assert report["metrics"]["mentions"]["scored"] == report["totals"]["outputs"] == 10
    assert workspace.sql("select count(distinct case_id) as n from scores") == [{"n": 10}]
    assert workspace.sql("select status from runs") == [{"status": "complete"}]
    assert not list(workspace.root.glob(".evalmill/journals/*"))


@pytest.mark.parametrize(("signal", "exit_code"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_killed_run_is_not_trusted_and_resumes_with_what_is_missing(
    workspace, calls, judge, signal, exit_code
):
    judge()
    assert run_alone(STOP_AT="q4", STOP_WITH=signal).returncode == exit_code
    assert not workspace.json("report", exit_code=3)["trusted"]
    for journal in workspace.root.glob(".evalmill/journals/**/*.jsonl"):
        with journal.open("a") as file:
            file.write('{"case_id": "c4", "trial": 0}\n{"case_id": "c')

    resumed = workspace.cli("run", "bot", "--resume", "--json")

    assert sorted(calls()[5:]) == EVERY_INPUT[4:]
    assert "10/10: 10 passed" in resumed.stderr
    assert (resumed.json["totals"]["cost"], resumed.json["run"]["judge_tokens"]) == (5, 150)
    assert_whole(workspace, resumed.json)


def test_a_run_that_cannot_write_stops_and_resumes(workspace, calls):
    def fill_disk_at_100_kb():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    stopped = run_alone(limit=fill_disk_at_100_kb, PAD="10000")

    assert (stopped.returncode, "can't be saved" in stopped.stderr) == (3, True), stopped.stderr
    assert_whole(workspace, workspace.json("run", "bot", "--resume"))
    assert len(calls()) == 11


def test_large_outputs_reach_the_store_while_the_run_goes_on(workspace, calls):
    run_alone(STOP_AT="q9", STOP_WITH="SIGKILL", PAD="700000")

    [stored] = workspace.sql("select count(*) as n from outputs")

    assert stored["n"] >= 6
    assert_whole(workspace, workspace.json("run", "bot", "--resume"))
    assert len(calls()) == 11


def test_a_budget_covers_agent_and_judge_and_every_resumption(workspace, calls, judge):
    server = judge()
    workspace.configure(budget={"tokens": 180})

    assert "budget" in workspace.json("run", "bot", exit_code=3)["error"]
    assert 165 < 10 * len(calls()) + 15 * len(server.requests) <= 180
    workspace.json("run", "bot", "--resume", exit_code=3)
    report = workspace.json("run", "bot", "--resume", "--max-tokens", 250)

    assert (sorted(calls()), len(server.requests)) == (EVERY_INPUT, 10)
    assert_whole(workspace, report)


def test_a_budget_cuts_short_at_most_one_trial_of_several_turns(workspace, calls):
    turns = ["a", "b", "c", "d"]
    workspace.write_cases({"id": f"c{n}", "turns": turns, "reference": "d"} for n in range(10))

    # A turn costs 0.5, so this pays for four trials and a half.
    workspace.json("run", "bot", "--max-cost", 9, exit_code=3)

    assert len(workspace.sql("from outputs")) == 4
    assert len(calls()) == 18


def test_a_dry_run_of_a_resumption_covers_what_is_missing(workspace, calls, judge):
    judge()
    workspace.json("run", "bot", "--max-tokens", 100, exit_code=3)

    estimate = workspace.json("run", "bot", "--resume", "--dry-run")

    assert (estimate["agent_calls"], estimate["judge_calls"], len(calls())) == (6, 6, 4)


def test_resuming_tries_outages_again_and_nothing_else(workspace, calls, judge):
    server = judge()
    server.fail = Response(b"", 503)
    down = workspace.write("down-q3", "")
    workspace.json("run", "bot", exit_code=3)
    down.unlink()
    server.fail = None

    report = workspace.json("run", "bot", "--resume")

    assert calls()[10:] == ["q3"]
    assert report["metrics"]["helpful"]["scored"] == 10
    assert_whole(workspace, report)


@pytest.mark.parametrize(
    ("name", "addition", "options", "message"),
    [
        ("my_agent.py", "# Edited", [], "has changed since run .*: my_agent.py"),
        ("cases/cases.jsonl", '{"id": "new", "input": "Hi"}', [], r"1 case added \(new\)"),
        ("calls.log", "", ["--trials", 3], "another number of trials: 2, not 3"),
        ("calls.log", "", ["--case", "c1"], "another selection"),
    ],
)
def test_resuming_something_else_is_refused_by_name(
    workspace, calls, name, addition, options, message
):
    workspace.json("run", "bot", "--trials", 2, "--max-cost", 1, exit_code=3)
    with (workspace.root / name).open("a") as file:
        file.write(addition)

    refusal = workspace.json("run", "bot", "--resume", *options, exit_code=2)

    assert re.search(message, refusal["error"])
    assert len(calls()) == 2


def test_a_resumed_run_keeps_its_cases_and_takes_todays_metrics(workspace, calls):
    workspace.json("run", "bot", "--case", "c1", "--trials", 3, "--max-cost", 1, exit_code=3)
    workspace.configure(metrics={"said": {"type": "contains", "value": "said"}})

    metrics = workspace.json("run", "bot", "--resume")["metrics"]

    assert {name: metric["scored"] for name, metric in metrics.items()} == {"said": 3}
    assert calls() == ["q1"] * 3


def test_a_run_that_another_command_holds_is_left_alone(workspace, calls):
    run_id = workspace.json("run", "bot", "--max-cost", 1, exit_code=3)["run_id"]

    with locked_run(workspace.project, run_id):
        assert "still working" in workspace.json("run", "bot", "--resume", exit_code=2)["error"]


def test_a_case_whose_image_file_changed_is_another_case(workspace):
    metrics = {"cat": {"type": "contains", "value": "cat"}}
    workspace.configure(agents={"bot": {"command": ["echo", "a cat"]}}, metrics=metrics)
    workspace.write_cases([{"id": "pet", "input": "What is it?", "images": ["pet.png"]}])
    workspace.write("pet.png", b"a cat")
    workspace.json("run")
    workspace.json("run", "--resume")
    workspace.write("pet.png", b"a dog")

    assert "1 case changed (pet)" in workspace.json("run", "--resume", exit_code=2)["error"]
    workspace.json("run")
    assert workspace.sql("select count(distinct case_hash) as n from run_cases") == [{"n": 2}]
