"""A model that plays the tools which no mock answers."""

import json
import time
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from evalmill.app.upkeep.editor import LockTimeout
from evalmill.app.upkeep.pruning import prune
from evalmill.storage.tables.runs import SIMULATED_RESULTS
from tests.support.logs import load
from tests.support.server import Response, completion

AGENT = """
def reply(messages, tools):
    return " ".join(str(tools.track(id=id)["place"]) for id in messages[-1]["content"].split())
"""
TRACK = {"name": "track", "description": "Finds a parcel."}
MOCK = {"name": "track", "arguments": {"id": "0"}, "result": {"place": "depot"}}
CASE = {"id": "parcel", "input": "0 1", "mocks": [MOCK], "reference": "depot"}


@pytest.fixture
def player(serve, workspace):
    """A model that never makes up the same place twice, in a project of two agents."""
    places = count(100)
    server = serve(lambda _: completion({"result": json.dumps({"place": next(places)})}))
    agent = {"python": "bot:reply", "uses_mocks": True, "tools": [TRACK]}
    workspace.write("bot.py", AGENT)
    workspace.write_cases([CASE])
    workspace.configure(
        models={"m": server.model()},
        agents={"old": agent, "new": agent | {"version": "2"}},
        metrics={"mentions": {"type": "contains"}},
    )
    return server


def replies(workspace):
    return [row["output"] for row in workspace.sql("select output from outputs")]


def shown(request):
    return json.loads(request.json["messages"][-1]["content"])


def test_all_trials_of_all_agents_get_the_one_marked_result(player, workspace):
    workspace.json("run", "old", "--trials", 4)
    workspace.json("store", "compact")
    workspace.json("run", "new")

    assert replies(workspace) == ["depot 100"] * 5
    marks = "select distinct trajectory ->> '$.tool_calls[*].answered_by' as marks from outputs"
    assert workspace.sql(marks) == [{"marks": ["mock", "simulated"]}]
    assert workspace.sql("select account, input_tokens from spending") == [
        {"account": "simulated tools", "input_tokens": 10}
    ]


def test_many_results_share_few_files_and_are_all_kept(player, workspace):
    workspace.write_cases(CASE | {"id": f"parcel-{n}", "input": "1 2"} for n in range(40))
    workspace.json("run", "old")
    workspace.json("run", "new")

    assert len(player.requests) == len(workspace.sql("from simulated_results")) == 80
    assert len(workspace.project.store.parts(SIMULATED_RESULTS)) == 2


def test_the_model_sees_the_schema_the_examples_and_the_conversation(player, workspace):
    workspace.json("run", "old")

    situation = shown(*player.requests)
    assert situation["tool"]["description"] == "Finds a parcel."
    assert [example["result"] for example in situation["examples"]] == ['{"place": "depot"}']
    assert situation["conversation"] == [{"role": "user", "content": "0 1"}]
    assert [call["arguments"] for call in situation["calls_since"]] == [{"id": "0"}]
    assert situation["call"] == {"name": "track", "arguments": {"id": "1"}}


def test_a_repeated_call_is_played_anew_but_not_without_end(player, workspace):
    workspace.write_cases([CASE | {"input": "0 1 1"}, CASE | {"id": "loop", "input": "1 " * 60}])
    workspace.configure(concurrency=1)

    workspace.cli("run", "old")

    loop, twice = workspace.sql("select status, output from outputs order by case_id")
    assert len(set(twice["output"].split())) == 3
    assert (loop["status"], len(player.requests)) == ("missing_mock", 52)


@pytest.mark.parametrize("budget", [10, 100])
def test_simulations_stop_the_run_at_its_budget(player, workspace, budget):
    workspace.write_cases(CASE | {"id": f"c{n}"} for n in range(10))
    paid = """
        def reply(messages, tools):
            return {"output": tools.track(), "usage": {"input_tokens": 20}}
    """
    workspace.write("bot.py", paid)
    workspace.configure(budget={"tokens": budget})

    result = workspace.cli("run", "old")

    assert (result.exit_code, "budget has no room" in result.stderr) == (3, True)
    [spent] = workspace.sql("select sum(input_tokens + output_tokens) as tokens from spending")
    assert spent["tokens"] == {10: 35, 100: 70}[budget]  # The first turn's size can't be known.


def test_a_slow_simulation_is_not_the_agent_s_time(outputs, serve):
    server = serve(lambda _: time.sleep(1.5) or completion({"result": {"place": "far"}}))

    [output] = outputs({"timeout": 1}, "1", source=AGENT, models={"m": server.model()})

    assert (output.text, output.latency_ms < 1500) == ("far", True)


@pytest.mark.parametrize(
    ("response", "status", "said"),
    [
        (Response(status=503), "missing_mock", "The model that plays tools failed"),
        (completion("I can't."), "missing_mock", "holds no `result`"),
        (completion({"result": '{"where": "far"}'}), "outage", "after a simulated result of track"),
    ],
)
def test_a_failed_or_misshapen_simulation_is_no_crash(outputs, serve, response, status, said):
    model = serve(lambda _: response).model(retries=0)

    [output] = outputs({}, "1", source=AGENT, models={"m": model})

    assert (output.status, said in output.error) == (status, True)


@pytest.mark.parametrize("source", ["the case's conversation", "an example's conversation"])
def test_erasure_reaches_what_was_simulated(player, workspace, source):
    call = {"id": "a", "function": {"name": "track", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Where?"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": '{"place": "quay"}'},
    ]
    load(workspace, [{"id": "chat-one", "messages": messages}])
    origin = {"origin": {"conversation_id": "chat-one"}} if "case" in source else {}
    workspace.write_cases([{"id": "parcel", "input": "1", "reference": "1"} | origin])
    workspace.json("run", "old")
    assert "quay" in shown(*player.requests)["examples"][0]["result"]

    workspace.cli("store", "erase", "chat-one")

    assert workspace.sql("from simulated_results where answer like '%place%'") == []
    if not origin:
        workspace.json("run", "new")
        assert (sorted(replies(workspace)), shown(player.requests[1])["examples"]) == (
            ["100", "101"],
            [],
        )


@pytest.mark.parametrize("is_baseline", [False, True])
def test_pruning_keeps_only_the_results_that_a_kept_run_may_need(player, workspace, is_baseline):
    workspace.json("run", "old")
    if is_baseline:
        workspace.json("baseline", "promote", "old")

    prune(workspace.project, datetime.now(UTC) + timedelta(days=1), LockTimeout(1))

    assert len(workspace.sql("from simulated_results")) == is_baseline
