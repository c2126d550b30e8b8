import shutil
import subprocess
import sys

import pytest
import yaml

from evalmill.evaluation.judges.rubric import RubricJudge
from tests.support.server import completion
from tests.support.team import fair, is_right, replies


def lenient_until_told(cue):
    return lambda question: fair(question) if cue in question.instructions else "pass"


def test_a_judge_is_uncalibrated_until_it_has_enough_labels_of_each_class(team):
    assert team.status["state"] == "uncalibrated"
    team.run_and_label(replies(30, 4))
    assert team.status["state"] == "uncalibrated"
    assert "30 pass and 4 fail" in team.status["note"]

    team.run_and_label(["wrong again"])

    assert (team.status["state"], team.status["kappa"]) == ("trusted", 1)


def test_a_judge_that_passes_what_people_all_fail_is_distrusted(team):
    team.models["big"] = lambda _: "pass"

    team.run_and_label(replies(0, 20))

    assert team.status["state"] == "distrusted"


def test_kappa_respects_the_sampling_weights(team, workspace):
    team.models["big"] = lambda question: "fail" if "awful" in question.reply else "pass"
    team.run([*replies(160, 30), *(f"awful {n}" for n in range(10))])
    workspace.json("label", "sample", "--size", 40, "--seed", 0)
    team.label()

    result = workspace.json("calibrate")

    confusion = result["metrics"]["helpful"]["agreement"]["confusion"]
    assert confusion["fail"]["fail"] == 10
    missed = 190 * confusion["fail"]["pass"] / 30
    assert result["judge"]["accuracy"] == pytest.approx(1 - missed / 200)
    assert team.status["kappa"] == pytest.approx(
        20 * (190 - missed) / (10 * (190 - missed) + 190 * (10 + missed))
    )


def test_an_edit_clears_no_distrust_until_it_is_scored_on_the_stored_labels(team, workspace):
    team.models["big"] = lenient_until_told("Be strict")
    team.run_and_label(replies(10, 10))
    assert team.status["state"] == "distrusted"

    team.judge(rubric="It helps. Be strict.")
    assert team.status["state"] == "distrusted"
    team.run_and_label(replies(10, 10, "new "))
    assert (team.status["state"], team.status["kappa"]) == ("distrusted", 1)

    shutil.rmtree(workspace.root / ".evalmill")
    result = workspace.json("calibrate")

    assert (result["newly_scored"], team.status["state"]) == (20, "trusted")
    versions = result["metrics"]["helpful"]["versions"]
    assert [(v["is_current"], v["on_shared_labels"]["kappa"]) for v in versions] == [
        (False, 0),
        (True, 1),
    ]
    assert len(workspace.sql("from judge_calibration")) == 2
    assert workspace.json("calibrate")["newly_scored"] == 0


def test_trust_is_neither_carried_to_a_new_layout_nor_lost(team, workspace, monkeypatch):
    with monkeypatch.context() as released:
        released.setattr(RubricJudge, "rubric_comes_last", False)
        team.run_and_label(replies(10, 10))
        assert team.status["state"] == "trusted"

    assert team.status["state"] == "uncalibrated"
    assert "had a kappa of 1.00" in team.status["note"]
    assert "`evalmill calibrate`" in team.status["note"]
    assert workspace.json("calibrate")["newly_scored"] == 20
    assert (team.status["state"], team.status["labels"]) == ("trusted", 20)


def test_a_new_version_is_not_cleared_by_failing_to_answer_the_hard_ones(team, workspace):
    def evasive(question):
        return completion("No idea.") if "hard" in question.reply else fair(question)

    team.models |= {"big": lambda _: "pass", "small": evasive}
    team.run_and_label(replies(10, 10) + replies(0, 5, "hard "))
    team.judge(model="small")

    workspace.json("calibrate", exit_code=3)

    assert team.status["state"] == "distrusted"
    team.models["small"] = fair
    assert workspace.json("calibrate")["newly_scored"] == 5
    assert team.status["state"] == "trusted"


def test_versions_are_compared_on_the_labels_that_all_of_them_could_answer(team, workspace):
    team.run_and_label(replies(12, 8))
    team.judge(rubric="It helps a lot.")
    team.models["big"] = lambda q: completion("Hmm.") if q.reply.endswith("5") else fair(q)

    versions = workspace.json("calibrate", exit_code=3)["metrics"]["helpful"]["versions"]

    assert [each["on_shared_labels"]["n"] for each in versions] == [18, 18]


def test_a_labelled_output_that_was_erased_does_not_hold_a_new_version_back(team, workspace):
    team.models["big"] = lambda _: "pass"
    team.run_and_label(replies(15, 15))
    for path in sorted((workspace.root / "reviews/calibration/outputs").iterdir())[:5]:
        path.unlink()
    team.judge(model="small")

    workspace.json("calibrate")

    assert (team.status["state"], team.status["labels"]) == ("trusted", 25)


def test_an_edit_of_a_trusted_judge_is_uncalibrated_but_one_of_its_tier_is_not(team):
    team.run_and_label(replies(10, 10))

    team.judge(tier="core")
    assert team.status["state"] == "trusted"
    team.judge(model="small")
    assert team.status["state"] == "uncalibrated"


def test_levels_get_a_weighted_kappa_and_survive_a_change_of_scale(team, workspace):
    team.judge(scale="1-5")
    team.models["big"] = lambda question: 4 if is_right(question.reply) else 2
    team.run_and_label(replies(10, 10), lambda reply: 5 if is_right(reply) else 1)
    assert team.status["kappa"] == pytest.approx(0.8)

    team.judge(model="small")

    assert workspace.json("calibrate")["judge"]["kappa"] == 1


def test_calibrate_shows_each_disagreement_with_the_judges_reason(team, workspace):
    team.run_and_label(
        [*replies(10, 10), "right but rude"], lambda r: is_right(r) and "rude" not in r
    )

    shown = workspace.cli("calibrate").stdout

    assert "helpful: trusted" in shown
    assert "big read: right but rude" in shown


def test_examples_from_disagreements_are_tried_on_other_labels_and_never_counted(team, workspace):
    team.models["big"] = lenient_until_told("Example:")
    team.run_and_label(replies(30, 30))

    trial = workspace.json("judge", "improve", "helpful")

    assert [example["verdict"] for example in trial["examples"]] == ["fail"] * 4
    assert (trial["current"]["kappa"], trial["proposed"]["kappa"], trial["fixed"]) == (0, 1, 26)
    assert team.status["state"] == "distrusted"

    shown = workspace.cli("judge", "improve", "helpful").stdout
    team.judge(**yaml.safe_load(shown[shown.index("examples:") :]))
    asked = len(team.server.requests)
    calibration = workspace.json("calibrate")["metrics"]["helpful"]

    assert calibration["status"]["state"] == "trusted"
    assert (
        calibration["status"]["labels"]
        == trial["proposed"]["n"]
        == 60 - calibration["used_as_examples"]
    )
    assert len(team.server.requests) == asked


def test_examples_that_teach_nothing_do_not_raise_kappa_by_removing_mistakes(team, workspace):
    team.models["big"] = lambda question: "pass" if "tricky" in question.reply else fair(question)
    team.run_and_label(replies(24, 20) + replies(0, 16, "tricky "))
    before = team.status["kappa"]

    trial = workspace.json("judge", "improve", "helpful", "--examples", 8)
    team.judge(examples=trial["examples"])
    calibration = workspace.json("calibrate")["metrics"]["helpful"]

    assert not trial["is_better"]
    assert calibration["used_as_examples"] > 16
    assert calibration["status"]["kappa"] == pytest.approx(before, abs=0.15)


def test_an_example_copied_from_a_label_by_hand_does_not_count_either(team, workspace):
    team.run_and_label(replies(11, 10))

    team.judge(examples=[{"input": "question 3?", "output": "right answer", "verdict": "pass"}])

    assert workspace.json("calibrate")["judge"]["n"] == 20


def test_asking_for_a_status_imports_nothing_heavy(team):
    team.run_and_label(replies(10, 10))
    script = """
import sys
from evalmill.evaluation.calibration.status import judge_status
from evalmill.project import Project
judge_status(Project.open(), "helpful", "any")
heavy = {"numpy", "pandas", "scipy", "httpx", "evalmill.evaluation.judges.light.cascade"}
print(sys.modules.keys() & heavy)
"""

    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_gate_is_inconclusive_on_a_distrusted_judge_and_reports_mark_every_state(
    team, workspace
):
    team.models["big"] = lambda _: "pass"
    run_id = team.run(replies(10, 10))
    assert "has not been calibrated" in workspace.cli("report").stdout
    assert workspace.json("gate", run_id, run_id)["verdict"] == "pass"

    workspace.json("label", "sample")
    team.label()

    assert workspace.json("gate", run_id, run_id, exit_code=3)["verdict"] == "inconclusive"
    shown = workspace.cli("report")
    assert "kappa of 0.00" in shown.stdout + shown.stderr
    assert "and 50.0% (" in shown.stdout


@pytest.mark.parametrize(("slips", "state"), [(4, "trusted"), (5, "distrusted")])
@pytest.mark.parametrize("disputed", ["answer 0", "answer 5", "answer 19"])
def test_a_tie_changes_no_judges_trust(team, slips, state, disputed):
    team.models["big"] = lambda q: "fail" if int(q.reply.split()[-1]) < slips else fair(q)
    team.run_and_label(replies(11, 11))
    before = team.status

    team.label(
        lambda reply: is_right(reply) != reply.endswith(disputed), "b", which="second_opinion"
    )

    assert "tied on 1" in team.status["note"]
    assert (team.status["state"], team.status["kappa"]) == (state, before["kappa"])
    assert before["state"] == state
