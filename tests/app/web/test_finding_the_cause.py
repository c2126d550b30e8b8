"""From the first screen to the turn that broke. Tests that need a browser share one project."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from evalmill.app.web.markup import indented_json, markdown
from evalmill.core.case import Case
from evalmill.core.chat import ToolCall, Usage, new_message
from evalmill.core.output import Output
from evalmill.dataset.visibility import open_database
from evalmill.evaluation.runs.rescore import record_run
from evalmill.release.gate.gate import gate
from evalmill.release.reports.turns import show_turn_that_broke
from evalmill.storage.tables.runs import OTHER_SPENDING, OUTPUTS, RUN_CASES, RUNS, SCORES, SPENDING
from tests.support.logs import failed_chat, load
from tests.support.server import completion
from tests.support.team import Team, replies

TURNS = [{"input": "Refund me", "reference": "too late"}, {"input": "Bye"}]
CASES = [{"id": f"c{n}", "turns": TURNS, "tags": [f"n{n}"]} for n in range(23)]


def conversation(reply, *calls):
    turns = tuple(
        Output(text, messages=(new_message("user", turn["input"]), new_message("assistant", text)))
        for turn, text in zip(TURNS, (reply, "Goodbye!"), strict=True)
    )
    messages = tuple(message for turn in turns for message in turn.messages)
    return replace(turns[-1], messages=messages, turns=turns, tool_calls=calls)


def store_run(workspace, agent, output, cases=CASES, kind="run"):
    pairs = [(Case.model_validate(case), output) for case in cases]
    return record_run(workspace.project, agent, pairs, kind=kind)


def repeat_daily(workspace, run_id, days):
    """Copy a run to each of the days before today."""
    tables = (RUN_CASES, OUTPUTS, SCORES, RUNS)
    with open_database(workspace.project) as database:
        rows = {
            t: database.rows(f"from {t.name} where run_id = ? limit 1", [run_id]) for t in tables
        }
    with workspace.project.store.change() as change:
        for age in range(days, 0, -1):
            key = {"run_id": f"day-{age}", "started_at": datetime.now(UTC) - timedelta(days=age)}
            for table, [row] in rows.items():
                change.write(table, key["run_id"], [{c: (row | key).get(c) for c in table.columns}])


def test_a_browser_is_led_from_every_agents_state_to_the_turn_that_broke(page, workspace, app):
    workspace.configure(metrics={"right": {"type": "contains", "tier": "core"}})
    good = conversation("It is too late")
    bad = conversation("It is **refunded**", ToolCall("refund", {}, "no such order", True))
    repeat_daily(workspace, store_run(workspace, "bot", good, CASES[:1]), 60)
    old, new = store_run(workspace, "bot", good), store_run(workspace, "bot", bad)
    told = workspace.cli("gate", old, new).stdout
    gate(workspace.project, *(store_run(workspace, "other", good) for _ in range(2)))
    site = str(app().base_url)

    def follow(name, within="body"):
        with page.expect_navigation():
            page.locator(within).get_by_role("link", name=name).first.click()

    # The terminal tells the same turn.
    assert "before It is too late" in told
    assert "Goodbye" not in told

    # The blocked agent is first, though the other has the latest news.
    page.goto(f"{site}/?days=90")
    assert page.locator(".agents a").all_inner_texts() == ["bot Do not ship", "other Ready to ship"]

    # Every day of a chart can be picked, by pointer or by keyboard.
    page.goto(f"{site}/?days=90&agent=bot")
    page.locator(".u-over").scroll_into_view_if_needed()
    box, readout = page.locator(".u-over").bounding_box(), page.locator(".chart > a")
    for age in (31, 30, 29):
        page.mouse.move(box["x"] + box["width"] * (60 - age) / 60, box["y"] + 20)
        page.wait_for_selector(f".chart > a[href='/runs/day-{age}']")
    readout.press("End")
    with page.expect_navigation():
        readout.press("Enter")

    # A day leads to its verdict, to what changed, and to the comparison.
    assert page.url.endswith(new)
    assert "The cases are the same." in page.inner_text("#changes")
    follow("Side by side")
    assert page.locator("article mark.pass").first.inner_text() == "It is too late"
    assert "Goodbye" not in page.inner_text("main")
    follow("B · Trial 1")
    assert page.inner_text(".markdown strong") == "refunded"
    assert page.inner_text(".tool_call .badge") == "Failed"

    # The menu keeps the agent, and a cut list has its total.
    follow("Verdicts", ".sections")
    assert page.locator("tbody .badge").all_inner_texts() == ["block"]
    follow("UTC", "tbody")
    assert "right: 20 of 23 are listed." in page.inner_text("main")

    # The choice of runs outlasts a turned page.
    follow("Runs", ".sections")
    follow(f"B: {old}")
    follow("Next")
    follow("A: day-30")
    follow("Compare A with B")
    assert page.url.endswith(f"a=day-30&b={old}")
    assert "Cases: 22 added, 0 removed, 0 edited." in page.inner_text("main")

    page.goto(f"{site}/runs/{new}")
    page.get_by_label("Search cases").fill("N17")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.locator(".case-head a").all_inner_texts() == ["c17"]
    assert "refunded" in page.inner_text(".cases")

    day = (datetime.now(UTC) - timedelta(days=3)).date()
    page.goto(f"{site}/runs?since={day}&until={day}")
    assert page.locator("tbody tr").count() == 1


def test_a_days_cost_is_that_of_every_run_and_judge(workspace, app):
    workspace.configure(metrics={"right": "contains"})
    output, case = Output("a", usage=Usage(cost=1.0)), [{"id": "a", "input": "?", "reference": "a"}]
    for kind in ("run", "run", "gate", "production"):
        run_id = store_run(workspace, "bot", output, case, kind)
        paid = {"run_id": run_id, "account": "model judge", "cost": 0.25, "cache_saving": 2}
        workspace.project.store.write(SPENDING, f"{run_id}/judge", [paid])

    [day] = workspace.sql("select columns('_cost') from daily_cost")

    assert list(day.values()) == [2, 1, 0.75, 0.25, None, None, 4]
    page = app().get("/cost").text
    assert '<td class="num strong">4</td>' in page
    assert "would have cost 8 more" in page


def test_a_days_cost_counts_mining_synthesis_and_calibration(workspace, serve, app):
    price = {"input": 100_000, "output": 0}  # Each request costs 1.
    team = Team(workspace, serve)
    team.run_and_label(replies(1, 1))
    answer = {"chance": 5, "reason": "Fine.", "verdict": "pass", "input": "Is it in stock?"}
    server = serve(lambda _: completion(answer))
    load(workspace, [failed_chat("a")], models={"big": server.model("other", price=price)})
    spent = []

    for command in (["mine"], ["synthesize", "--count", 1], ["calibrate"]):
        before = len(server.requests)
        workspace.cli(*command)
        spent.append(len(server.requests) - before)

    [day] = workspace.sql("select curation_cost, calibration_cost, total_cost from daily_cost")
    assert all(spent)
    assert list(day.values()) == [spent[0] + spent[1], spent[2], sum(spent)]
    assert f'<td class="num strong">{sum(spent)}</td>' in app().get("/cost").text


def test_a_day_with_no_run_shows_what_it_cost(workspace, app):
    workspace.configure()
    paid = {"activity": "mining", "started_at": datetime.now(UTC), "cost": 3}
    workspace.project.store.write(OTHER_SPENDING, "a", [paid])

    assert '<td class="num strong">3</td>' in app().get("/cost").text


def test_conversations_are_found_by_their_words(workspace, app):
    workspace.configure()
    said = {"one": "Where is my PARCEL?", "two": "我要退款"}
    chats = [{"id": id_, "messages": [new_message("user", text)]} for id_, text in said.items()]
    workspace.json("ingest", workspace.write_lines("log.jsonl", chats))
    client = app()

    for search, found in {"": said, "parcel": ["one"], "退款": ["two"], "it's %\0": []}.items():
        page = client.get("/conversations", params={"search": search}).raise_for_status().text
        assert [id_ for id_, text in said.items() if text in page] == list(found)


def test_with_no_failed_turn_the_first_that_differs_is_shown():
    def trial(*replies):
        pairs = (
            [new_message("user", f"{n}?"), new_message("assistant", r)]
            for n, r in enumerate(replies)
        )
        return {"output": replies[-1], "trajectory": {"messages": [m for p in pairs for m in p]}}

    trials = trial("Hi", "No", "Bye"), trial("Hi", "Yes", "Bye")
    show_turn_that_broke(*trials)

    assert [(each["input"], each["output"]) for each in trials] == [("1?", "No"), ("1?", "Yes")]


@pytest.mark.parametrize(
    "text",
    [
        "<b>a</b>",
        "![a](https://a.test/b.png)",
        "[a](javascript:b)",
        "[a](/review)",
        "|a|\n|:-|\n|b|",
    ],
)
def test_markdown_loads_and_runs_nothing(text):
    rendered = markdown(f"**Hi**\n\n{text}")

    assert "<strong>Hi</strong>" in rendered
    assert not any(part in rendered for part in ("<b>", "<img", "href", "style"))


def test_long_json_is_indented_and_other_text_is_kept():
    long = "退" * 80
    assert indented_json(f'find {{"a":"{long}"}}') == f'find {{\n  "a": "{long}"\n}}'
    assert indented_json(f"[{long}") == f"[{long}"
