"""A case from logs holds stand-ins, while its agent may know the real values."""

import json

import pytest

from evalmill.dataset.dataset import load_dataset
from tests.support.logs import chat, load

AGENT = """
    import json, os

    def reply(messages, tools):
        return str(tools.notify(**json.loads(os.environ["SENDS"])))

    def says(messages, tools):
        return " ".join(json.loads(os.environ["SENDS"]).values())
"""
ASKED = (
    'I am {"first_name": "Adaeze", "last_name": "Okonkwo"}, ada@example.com, on 555-010-2002. '
    "我叫欧阳娜娜。"
)
REAL = ["Okonkwo", "ada@example.com", "5550102002", "欧阳娜娜"]


class Shop:
    def __init__(self, workspace):
        self.workspace = workspace
        workspace.write("clerk.py", AGENT)
        load(workspace, [chat("c1", ASKED, "No.")], dataset={"test_share": 0})
        workspace.json("incident", "c1")
        workspace.json("review", "approve", "c1", "--tool", "notify", "--yes")
        [self._case] = load_dataset(workspace.project)
        self.keep()

    def stand_in(self, real):
        return self.workspace.project.redactor.texts([ASKED, real])[1]

    def keep(self, **fields):
        """Have the approved case, with these fields, as the only one."""
        for path in self.workspace.project.reviews_dir.rglob("*.jsonl"):
            path.unlink()
        case = self._case.model_dump(mode="json") | {"metrics": {}, "expected_tools": None}
        self.workspace.write_cases([case | fields])

    def lose_the_key(self):
        self.workspace.project.store.delete_document("redaction-key")

    def run(self, metrics, function="reply", **sends):
        """Return whether the one metric passes, or None for an error."""
        agent = {"python": f"clerk:{function}", "uses_mocks": True, "mocks": {"notify": "default"}}
        agents = {"clerk": agent | {"env": {"SENDS": json.dumps(sends)}}}
        self.workspace.configure(agents=agents, metrics=metrics)
        self.workspace.cli("run", "clerk", "--json")
        latest = "where run_id = (select arg_max(run_id, started_at) from runs)"
        [self.output] = self.workspace.sql(f"select error from outputs {latest}")
        [self.score] = self.workspace.sql(f"select passed, reason from scores {latest}")
        return self.score["passed"]


@pytest.fixture
def shop(workspace):
    return Shop(workspace)


def forbidding(value):
    return {"type": "forbidden_tools", "value": [{"name": "notify", "arguments": {"to": value}}]}


@pytest.mark.parametrize("real", REAL)
def test_a_forbidden_call_is_caught_with_the_real_value(shop, real):
    shop.keep(metrics={"quiet": forbidding(shop.stand_in(real))})

    assert shop.run({}, to=real) is False
    assert real not in shop.score["reason"]


def test_a_projects_forbidden_value_is_caught_in_either_form(shop):
    metrics, real = {"quiet": forbidding("ada@example.com")}, "ada@example.com"

    verdicts = [shop.run(metrics, to=to) for to in (real, shop.stand_in(real), "bo@example.com")]

    assert verdicts == [False, False, True]


def test_a_projects_own_tool_calls_metric_takes_real_values_beside_others(shop):
    first, last = map(shop.stand_in, ["Adaeze", "Okonkwo"])
    expected = {"first_name": first, "last_name": last, "nickname": "Marlowe"}
    shop.keep(expected_tools=[{"name": "notify", "arguments": expected}])
    metrics = {"calls": {"type": "tool_calls"}}

    assert shop.run(metrics, **expected | {"last_name": "Okonkwo"}) is True
    assert shop.run(metrics, **expected | {"last_name": "Okonkwa"}) is False


def test_a_reply_is_read_in_stand_ins_only_by_checks_that_hold_one(shop):
    leak = {"type": "not_contains", "value": shop.stand_in("ada@example.com")}
    domain = {"type": "not_regex", "value": r"@example\.com"}

    assert shop.run({"leak": leak}, "says", to="ada@example.com") is False
    assert shop.run({"domain": domain}, "says", to="ada@example.com") is False


def exact_mock(shop):
    arguments = {"to": shop.stand_in("Okonkwo")}
    shop.keep(mocks=[{"name": "notify", "arguments": arguments, "exact": True, "result": "own"}])
    return {"own": {"type": "contains", "value": "own"}}


def test_an_exact_mock_answers_a_call_with_the_real_value(shop):
    metrics = exact_mock(shop)

    assert [shop.run(metrics, to=to) for to in ("Okonkwo", "Marlowe")] == [True, False]


@pytest.mark.parametrize("has_another_key", [False, True])
def test_without_the_key_what_may_be_the_real_value_is_an_error(shop, has_another_key):
    stand_in = shop.stand_in("Okonkwo")
    shop.keep(metrics={"quiet": forbidding(stand_in)})
    shop.lose_the_key()
    if has_another_key:
        shop.stand_in("Okonkwo")

    verdicts = [shop.run({}, to=to) for to in (stand_in, "Marlowe", "Okonkwo")]

    assert verdicts == [False, True, None]
    assert "redaction.key_env" in shop.score["reason"]


def test_without_the_key_no_default_answers_what_may_be_the_cases_own_call(shop):
    metrics = exact_mock(shop)
    shop.lose_the_key()

    assert [shop.run(metrics, to=to) for to in ("Marlowe", "Okonkwo")] == [False, None]
    assert "redaction.key_env" in shop.output["error"]


def test_a_case_of_release_0_1_is_read_in_a_new_store_with_its_key(shop, monkeypatch):
    monkeypatch.setenv("LOG_KEY", "key")
    shop.workspace.configure(redaction={"key_env": "LOG_KEY"})
    stand_in = "jlf@btnhnpm.com"  # That release's, for ann@example.com.
    origin = {"source": "mined", "conversation_id": "c0"}
    shop.keep(input=f"I am {stand_in}", origin=origin, metrics={"quiet": forbidding(stand_in)})

    assert [shop.run({}, to=to) for to in ("ann@example.com", "bob@example.com")] == [False, True]
