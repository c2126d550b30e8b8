import json
from collections import Counter
from random import Random

import pytest

from evalmill.evaluation.calibration.items import judged_outputs
from tests.support.server import completion
from tests.support.team import fair, is_right


def mixed(count, tag="", wrong_one_in=3):
    return [f"{'right' if n % wrong_one_in else 'wrong'} answer {tag}{n}" for n in range(count)]


def contrary(question):
    return "fail" if is_right(question.reply) else "pass"


def scores(team, run_id):
    columns = "case_id, value, details ->> 'judged_by' as judge"
    return team.workspace.sql(f"select {columns} from scores where run_id = '{run_id}'")


def judges(team, run_id):
    return Counter(row["judge"] for row in scores(team, run_id))


def mistakes(team, run_id, replies):
    rows = scores(team, run_id)
    return sum(row["value"] != is_right(replies[int(row["case_id"][5:])]) for row in rows)


def states(team):
    [light] = team.workspace.json("judge", "status")[0]["light_judges"]
    return {each["tag"]: each["state"] for each in light["by_tag"]}


def test_core_cases_get_the_strong_judge_and_the_long_tail_the_light_one(team):
    team.judge(light_model="small")

    run_id = team.run(mixed(5), core=lambda number: number < 2)

    assert judges(team, run_id) == {"big": 2, "small": 3}
    assert {question.reply for question in team.asked("big")} == set(mixed(2))


@pytest.mark.parametrize("routing", [{"light_model": "small"}, {"cascade": "small"}])
def test_a_red_line_is_never_left_to_a_light_judge(team, routing):
    team.judge(tier="red_line", **routing)

    team.run(mixed(3))

    assert team.asked("small") == []


def test_a_reliable_light_judge_takes_over_and_is_audited_until_it_drifts(team):
    team.judge(cascade={"stages": ["small"], "audit": 0.2})
    team.workspace.configure(concurrency=2)
    first = judges(team, team.run(mixed(40)))
    assert first["big"] >= 14
    assert states(team) == {"(untagged)": "on"}

    second = judges(team, team.run(mixed(60, "new ")))
    assert 4 <= second["big"] <= 22

    team.models["small"] = contrary
    team.run(mixed(80, "drifting "))
    assert judges(team, team.run(mixed(20, "later "))) == {"big": 20}


def test_learning_costs_no_more_with_many_workers(team):
    team.judge(cascade={"stages": ["small"], "audit": 0.001})
    team.workspace.configure(concurrency=64)

    assert judges(team, team.run(mixed(64, wrong_one_in=2)))["big"] <= 15


def test_a_light_judge_that_is_confidently_wrong_never_answers_and_stops_being_asked(team):
    team.judge(cascade="small")
    team.models["small"] = contrary

    run_id = team.run(mixed(100))

    assert mistakes(team, run_id, mixed(100)) == 0
    assert states(team) == {"(untagged)": "off"}
    assert len(team.asked("small")) < 60


def test_a_light_judge_that_passes_everything_is_not_trusted_for_a_good_agent(team):
    team.judge(cascade="small")
    team.models["small"] = lambda _: "pass"

    assert judges(team, team.run(mixed(100, wrong_one_in=20))) == {"big": 100}


def test_a_light_judge_answers_only_for_the_tags_where_it_is_right(team):
    team.judge(cascade="small")
    team.models["small"] = lambda q: contrary(q) if int(q.reply.split()[-1]) % 2 else fair(q)

    run_id = team.run(mixed(140), tags=lambda number: ["legal" if number % 2 else "chat"])

    assert states(team) == {"chat": "on", "legal": "off"}
    assert judges(team, run_id)["small"] > 10
    assert mistakes(team, run_id, mixed(140)) == 0


def test_the_strong_judge_answers_when_the_light_one_cannot_be_read(team):
    team.judge(cascade="small")
    team.models["small"] = lambda _: completion("Hmm.")

    assert judges(team, team.run(mixed(3))) == {"big": 3}


def test_the_same_output_is_evidence_only_once_even_after_a_torn_write(team, workspace):
    team.judge(cascade="small")
    team.run(mixed(6))
    [journal] = (workspace.root / ".evalmill/cascades").iterdir()
    journal.write_bytes(journal.read_bytes() + b'\n{"key": "cut of')

    team.run(mixed(7))

    [light] = workspace.json("judge", "status")[0]["light_judges"]
    assert light["by_tag"][0]["audits"] == 7


def test_tuning_data_is_what_the_strong_judge_was_asked_and_said_but_for_the_held_out(
    team, workspace
):
    team.run(mixed(40), split=lambda number: "test" if number < 5 else "dev")
    workspace.json("label", "sample", "--size", 5)
    drawn = {task["reply"] for task in workspace.json("label", "list")}
    sent = [request.json["messages"] for request in team.server.requests]

    workspace.json("judge", "export", "helpful", "data.jsonl")

    lines = [json.loads(line)["messages"] for line in (workspace.root / "data.jsonl").open()]
    verdicts = [json.loads(messages[2]["content"]) for messages in lines]
    taught = {each["reason"].removeprefix("big read: "): each["verdict"] for each in verdicts}
    assert 15 < len(lines) < 30
    assert all(messages[:2] in sent for messages in lines)
    assert all((verdict == "pass") == is_right(reply) for reply, verdict in taught.items())
    assert not taught.keys() & {*drawn, *mixed(5)}
    assert len(team.server.requests) == 40


def test_a_tuned_model_is_used_only_after_it_passes_on_held_out_labels(team, workspace):
    team.run(mixed(40))
    workspace.json("label", "sample", "--size", 24)
    team.label()
    workspace.json("judge", "export", "helpful", "data.jsonl")
    team.judge(light_model="small")
    assert judges(team, team.run(mixed(3, "a"))) == {"big": 3}

    team.models["small"] = contrary
    assert not workspace.json("judge", "check", "helpful", "small", exit_code=3)["passed"]
    assert judges(team, team.run(mixed(3, "b"))) == {"big": 3}

    team.models["tuned"] = fair
    workspace.configure(
        models={"big": team.server.model("big"), "small": team.server.model("tuned")}
    )
    assert workspace.json("judge", "check", "helpful", "small")["against"]["people"]["kappa"] == 1
    assert judges(team, team.run(mixed(3, "c"))) == {"small": 3}


def test_a_local_judge_that_passes_becomes_the_first_stage(team, workspace):
    team.run(mixed(150))

    assert workspace.json("judge", "train", "helpful")["against"]["strong judge"]["kappa"] == 1

    team.judge(cascade=["local", "small"])
    run_id = team.run(mixed(100, "new "))
    assert judges(team, run_id)["local"] > 40
    assert mistakes(team, run_id, mixed(100, "new ")) == 0


def test_a_local_judge_that_learned_nothing_is_not_kept(team, workspace):
    team.models["big"] = lambda question: Random(question.reply).choice(["pass", "fail"])
    team.run(mixed(150))

    workspace.json("judge", "train", "helpful", exit_code=3)

    team.judge(cascade="local")
    assert not workspace.json("judge", "status")[0]["light_judges"][0]["is_admitted"]
    assert judges(team, team.run(mixed(3, "new "))) == {"big": 3}


def test_a_local_judge_learns_levels_from_chinese_replies(team, workspace):
    levels = {"已为您办理退款": 5, "请稍后再试": 3, "抱歉无法处理": 1}
    team.judge(scale="1-5")
    team.models["big"] = lambda question: levels[question.reply.split()[0]]
    team.run([f"{text} {n}" for n in range(50) for text in levels])
    workspace.json("judge", "train", "helpful")

    team.judge(scale="1-5", cascade="local")
    rows = scores(team, team.run([f"{text} 单{n}" for n in range(25) for text in levels]))

    local = {(int(row["case_id"][5:]) % 3, row["value"]) for row in rows if row["judge"] == "local"}
    assert local == {(0, 1), (1, 0.5), (2, 0)}


def test_a_judge_that_needs_more_than_its_prompt_is_not_distilled(team, workspace):
    team.judge(type="agent_judge")

    assert "can't be distilled" in workspace.cli("judge", "export", "helpful", "data.jsonl").stderr


def test_replies_are_taken_from_older_runs_too_each_once_and_the_latest_first(team, workspace):
    for reply in ("oldest", "twice", "c", "twice", "b", "a"):
        team.run([reply])

    def replies(most):
        return [item.output.text for item in judged_outputs(workspace.project, "helpful", most)]

    assert replies(9) == ["a", "b", "twice", "c", "oldest"]
    assert replies(2) == ["a", "b"]


def test_an_export_with_nothing_to_teach_is_refused(team, workspace):
    team.run_and_label(mixed(5))

    assert "held out" in workspace.cli("judge", "export", "helpful", "data.jsonl").stderr
    assert not (workspace.root / "data.jsonl").exists()
