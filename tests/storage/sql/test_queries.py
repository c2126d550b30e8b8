from datetime import UTC, datetime, timedelta

import pytest

from evalmill.core.case import Case
from evalmill.core.output import Output
from evalmill.dataset.visibility import open_database
from evalmill.evaluation.runs.rescore import record_run
from evalmill.storage.sql.database import Database
from evalmill.storage.sql.hiding import opaque_id
from evalmill.storage.sql.materializing import CACHED_MODELS
from evalmill.storage.sql.models import models
from evalmill.storage.tables.runs import RUNS, SCORES

FIRST_DAY = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture
def store_run(workspace):
    workspace.configure()

    def store(run_id, values, *, day=0, split="dev", agent_hash="a"):
        score = {"run_id": run_id, "metric": "m", "trial": 0, "status": "scored", "split": split}
        rows = [
            score | {"case_id": f"c{n}", "value": value, "passed": value == 1, "reason": "why"}
            for n, value in enumerate(values)
        ]
        run = {"run_id": run_id, "agent": "bot", "kind": "run", "status": "complete"}
        run |= {"run_split": split, "agent_hash": agent_hash}
        workspace.project.store.write(SCORES, run_id, rows)
        started = {"started_at": FIRST_DAY + timedelta(days=day)}
        workspace.project.store.write(RUNS, run_id, [run | started])

    return store


def test_every_model_can_be_queried_in_an_empty_project(workspace):
    workspace.configure()

    assert {row["name"] for row in workspace.sql("show tables")} >= {"scores", *models()}
    assert workspace.sql("from run_summary") == []


def test_a_stored_model_follows_runs_that_are_added_changed_and_removed(workspace, store_run):
    def means():
        return {row["run_id"]: row["mean"] for row in workspace.sql("from run_summary")}

    store_run("a", [1, 0])
    store_run("b", [1, 1])
    assert means() == {"a": 0.5, "b": 1}
    store_run("b", [0, 0])
    assert means() == {"a": 0.5, "b": 0}
    workspace.project.store.delete(RUNS, "a")
    assert means() == {"b": 0}


def test_the_trend_takes_each_days_last_run_and_marks_new_versions(workspace, store_run):
    store_run("month", [0, 0], day=0)
    store_run("morning", [1, 1], day=23)
    store_run("evening", [1, 0], day=23.5)
    store_run("today", [1, 1], day=30, agent_hash="b")

    trend = workspace.sql("select run_id, is_new_version from daily_trend order by run_date")

    assert [tuple(row.values()) for row in trend] == [
        ("month", False),
        ("evening", False),
        ("today", True),
    ]
    assert workspace.sql("select mean, week_ago, month_ago from metric_standing") == [
        {"mean": 1, "week_ago": 0.5, "month_ago": 0}
    ]


def test_the_test_split_keeps_its_totals_under_opaque_ids(workspace, store_run):
    store_run("held-out", [0], split="test")

    assert workspace.sql("select case_id, value, reason from scores") == [
        {"case_id": opaque_id("c0"), "value": 0, "reason": None}
    ]
    assert workspace.sql("from failures") == []


def test_a_column_test_names_the_values_that_break_it(workspace, store_run):
    store_run("a", [1, 7])

    with open_database(workspace.project) as database:
        [breach] = database.breaches("stg_scores", models()["stg_scores"].rules)

    assert breach == "value: between 0, 1 is broken by 7.0"


@pytest.mark.parametrize(
    "query", ["copy (select 1) to 'x.csv'", "select 1; select 2", "from scoers", "selec 1", ""]
)
def test_anything_but_one_valid_select_is_refused(workspace, query):
    workspace.configure()

    assert workspace.cli("sql", query).exit_code == 2
    assert not (workspace.root / "x.csv").exists()


def test_every_kind_of_value_has_a_json_form(workspace):
    workspace.configure()

    [row] = workspace.sql(
        "select 1.5 a, interval 1 day b, 'x'::blob c, 2::hugeint ** 100 d, now() e, "
        "170141183460469231731687303715884105727 f, 1 f"
    )

    assert (row["a"], len(row)) == (1.5, 7)


def test_a_stored_model_hides_the_past_of_a_case_that_moves_to_the_test_split(workspace):
    def tags():
        return {row["tag"] for row in workspace.sql("from results_by_tag")}

    def split(*hidden):
        names = ("moved", "stays", "held-out", "new")
        cases = [{"id": name, "input": name, "reference": name, "tags": [name]} for name in names]
        sides = [case | {"split": "test" if case["id"] in hidden else "dev"} for case in cases]
        workspace.write_cases(sides)
        return [(case, Output("")) for case in map(Case.model_validate, sides[:2])]

    workspace.configure(metrics={"mentions": {"type": "contains"}})
    record_run(workspace.project, "bot", split("held-out"), kind="run")
    assert tags() == {"moved", "stays"}
    stored = workspace.project.store.parts(CACHED_MODELS, "results_by_slice")

    split("held-out", "new")
    assert tags() == {"moved", "stays"}
    assert workspace.project.store.parts(CACHED_MODELS, "results_by_slice") == stored

    split("held-out", "moved")
    assert tags() == {"stays"}


def test_a_kept_model_follows_a_change_to_its_run(workspace, store_run):
    store_run("a", [1, 0])
    project = workspace.project
    score = {"run_id": "a", "metric": "m", "case_id": "c0", "status": "scored", "value": 1}

    with open_database(project, runs=["a"]) as database:
        database.keep("case_results")
        before = database.value("select mean from run_summary")
        project.store.write(SCORES, "a", [score])

        assert (before, database.value("select mean from run_summary")) == (0.5, 1)


def test_a_table_that_is_read_often_follows_a_change_and_a_stand_in(workspace, store_run):
    store_run("a", [1, 0])
    project = workspace.project
    score = {"run_id": "a", "metric": "m", "case_id": "c0", "status": "scored", "value": 1}

    with open_database(project) as database:

        def counts():
            return {database.value("select count(*) from stg_scores") for _ in range(6)}

        assert counts() == {2}
        project.store.write(SCORES, "a", [score])
        assert counts() == {1}
        database.load(SCORES, [])
        assert counts() == {0}


def test_stored_models_that_are_built_in_turn_follow_a_change_between_them(workspace, store_run):
    store_run("a", [1, 0])

    with open_database(workspace.project) as database:
        assert database.value("select mean from run_summary") == 0.5
        store_run("a", [1, 1])
        assert database.value("select mean from results_by_split") == 1


def test_a_stored_model_is_whole_when_it_is_built_in_batches(workspace, store_run, monkeypatch):
    monkeypatch.setattr("evalmill.storage.sql.materializing._RUNS_AT_ONCE", 2)
    means = {"a": 0, "b": 1, "c": 0.5, "d": 1, "e": 0}
    for run_id, mean in means.items():
        store_run(run_id, [mean])

    assert {row["run_id"]: row["mean"] for row in workspace.sql("from run_summary")} == means


def test_a_long_result_has_a_line_for_each_row_and_loses_no_text(workspace):
    workspace.configure()
    query = "select if(n = 0, '退款', 'a') as word, repeat('x', 300) as text from range(500) t(n)"

    lines = workspace.cli("sql", query).stdout.splitlines()

    assert len(lines) == 501
    assert lines[:3] == ["word   text", f"退款   {'x' * 300}", f"a      {'x' * 300}"]


def test_a_stand_in_counts_even_after_queries_have_read_the_table(workspace, store_run):
    store_run("a", [1, 0])
    store_run("b", [1, 1])

    with Database(workspace.project.store) as database:

        def means():
            return dict(database.execute("select run_id, mean from run_summary").fetchall())

        assert means() == {"a": 0.5, "b": 1}
        database.keep("case_results")
        database.narrow(SCORES, ["a"])
        assert means() == {"a": 0.5}
        database.define(SCORES, "from old_scores where value = 0", former="old")
        assert means() == {"a": 0}
        database.load(SCORES, [])
        assert means() == {}
    assert len(workspace.sql("from run_summary")) == 2


def test_a_word_that_only_looks_like_a_table_reads_nothing(workspace, store_run):
    store_run("a", [1])
    [part] = workspace.root.glob(".evalmill/store/scores/*")
    part.write_bytes(b"damaged")

    assert workspace.sql("select 'scores' as scores from /* scores */ \"RUNS\"") == [
        {"scores": "scores"}
    ]
    assert workspace.sql("select 'from scores' as text -- join scores") == [{"text": "from scores"}]
    assert "damaged" in workspace.cli("sql", "select (from main.scores)").stderr


def test_the_catalog_lists_the_columns_of_tables_and_models(workspace):
    workspace.configure()
    listed = "select table_name from information_schema.columns where column_name = 'run_id'"

    assert {row["table_name"] for row in workspace.sql(listed)} >= {"scores", "run_summary"}
    assert workspace.sql("describe runs")[0]["column_name"] == "run_id"
    assert workspace.sql("from query_table('runs')") == []
