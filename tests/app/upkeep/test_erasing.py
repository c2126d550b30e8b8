import shutil
import threading

from evalmill.core.case import Case
from evalmill.curation.publishing import publish, stage
from evalmill.curation.review.queue import propose
from evalmill.dataset.versions import published_dataset
from evalmill.dataset.visibility import open_database
from evalmill.evaluation.runs.files import RunFiles
from evalmill.evaluation.runs.journal import Journal
from evalmill.project.unfiltered import unfiltered_database
from evalmill.storage.catalog import tables
from evalmill.storage.tables.runs import OUTPUTS
from tests.storage import story
from tests.storage.inspection import every_row, files_with, run_of
from tests.storage.story import KEPT, PLANTED, PLANTED_IN_THREAD
from tests.support.seaweed import BUCKET, client
from tests.support.workspace import Workspace

ERASE = ("store", "erase", "chat-planted")


def places(files):
    """Return the tables and folders that these files are in."""
    return {name.removeprefix(".evalmill/store/").rsplit("/")[0] for name in files}


def test_an_erased_conversation_is_in_no_file_and_the_rest_still_works(used):
    run_id, kept = run_of(used, "bad"), places(files_with(used.root, KEPT))
    with RunFiles(used.project, run_id) as files:
        left_by_a_kill = {"run_id": run_id, "conversation_id": "chat-planted", "output": PLANTED}
        Journal(files).append(OUTPUTS, [left_by_a_kill | {"trial": 9}])
    used.write(".evalmill/shard-killed/journal/outputs.jsonl", PLANTED)
    used.project.store.write_document("local_judges/one", {"weights": {PLANTED: [1]}})
    assert places(files_with(used.root, PLANTED)) >= {
        *("messages", "tool_calls", "rejected_lines", "candidates", "cases", "staged_cases"),
        *("run_cases", "outputs", "scores", "gate_cases", "alerts", "human_labels"),
        *("reviews", "documents", ".evalmill"),
    }

    report = used.json(*ERASE)

    assert files_with(used.root, PLANTED) == []
    assert places(files_with(used.root, KEPT)) == kept
    assert "logs/1.jsonl:1 is where it was logged." in report["left_to_you"]
    assert used.sql("select distinct cases from runs where agent in ('good', 'bad')") == [
        {"cases": 6}
    ]
    assert used.json("store", "check")["problems"] == []
    assert len(published_dataset(used.project)) == 7
    stage(used.project)
    assert publish(used.project).cases == 7
    assert used.json("gate", "baseline", "good")["verdict"] == "pass"
    assert used.json("gate", run_of(used, "good"), run_id, exit_code=1)["verdict"] == "block"
    assert used.json("calibrate")["judge"]["n"] == 6


def test_it_stays_out_when_the_logs_are_read_again(used):
    used.json(*ERASE, "thread-planted")
    shutil.copytree(used.root / "logs", used.root / "logs/again")
    late_span = story.trace("trace-one", 3, f"The {PLANTED_IN_THREAD} again.") | {"id": "later"}
    used.write_lines("logs/3.jsonl", [late_span])

    report = used.json("ingest")

    assert (report["added"], report["rejected"]) == (0, 1)
    assert files_with(used.root, PLANTED) == files_with(used.root, PLANTED_IN_THREAD) == []


def test_one_trace_takes_its_whole_thread_with_it(used):
    assert "log_steps" in places(files_with(used.root, PLANTED_IN_THREAD))

    used.json("store", "erase", "trace-two")

    assert files_with(used.root, PLANTED_IN_THREAD) == []


def test_a_case_that_was_synthesized_from_it_goes_too(used):
    [seed] = used.sql("select case_id from cases where conversation_id = 'chat-planted'")
    details = {"seeds": ["written-0", seed["case_id"]]}
    origin = {"source": "synthesized", "details": details}
    propose(used.project, [(Case(id="synth-1", input=f"A {PLANTED}?", origin=origin), "new")])

    used.json(*ERASE)

    assert files_with(used.root, PLANTED) == []


def test_a_case_that_a_person_wrote_from_it_is_named_and_left(used):
    case = {"id": "own", "input": PLANTED, "origin": {"conversation_id": "chat-planted"}}
    used.write_lines("cases/own.jsonl", [case])

    printed = used.cli(*ERASE).stdout

    assert "cases/own.jsonl:1 is a case that was made from it" in printed
    assert all(limit in printed for limit in ("raw log", "Git", "Dagster", "sent"))
    assert files_with(used.root, PLANTED) == ["cases/own.jsonl"]


def test_a_dry_run_or_a_mistyped_id_erases_nothing(used):
    before = every_row(used.project), files_with(used.root, PLANTED)

    assert used.json(*ERASE, "--dry-run")["rows"]["gate_cases"] == 2
    assert "'chat-plantde'" in used.json(*ERASE, "chat-plantde", exit_code=2)["error"]

    assert (every_row(used.project), files_with(used.root, PLANTED)) == before


def test_an_id_that_is_personal_data_is_erased_by_the_logs_spelling(workspace):
    workspace.configure(logs=[{"path": "logs"}])
    chats = [story.chat("someone@example.com", PLANTED, 1), story.chat("it's 12", KEPT, 1)]
    workspace.write_lines("logs/1.jsonl", chats)
    workspace.json("store", "erase", "it's 12", "--unknown-too")
    assert workspace.json("ingest")["added"] == 1

    workspace.json("store", "erase", "someone@example.com")

    assert files_with(workspace.root, PLANTED) == files_with(workspace.root, "someone@") == []


def test_an_id_that_reads_like_no_id_takes_nothing_else_with_it(used):
    used.write("reviews/notes.json", '[{"case": "a remark"}, 7]')
    before = every_row(used.project)

    report = used.json("store", "erase", "None", "null", "7", "--unknown-too")

    assert (report["rows"], report["review_records"]) == ({}, {})
    assert every_row(used.project) | {"erased_conversations": []} == before


def test_what_a_merge_brings_back_is_found_and_erased_again(used):
    decisions = used.root / "reviews/decisions/reviewer-a.jsonl"
    on_another_branch = decisions.read_bytes()
    used.json(*ERASE)
    decisions.write_bytes(on_another_branch)

    [problem] = used.json("store", "check", exit_code=2)["problems"]
    used.json("store", "erase")

    assert "reviews/decisions/reviewer-a.jsonl" in problem
    assert files_with(used.root, PLANTED) == []


def test_an_erasure_that_was_killed_early_or_late_can_be_finished(used, kills):
    for killed in kills(*ERASE, every=7):
        assert killed.sql("select count(*) as n from outputs") in ([{"n": 27}], [{"n": 23}])

        killed.json(*ERASE)

        assert files_with(killed.root, PLANTED) == []
        assert killed.sql("select sum(cases * trials) as n from runs") == [{"n": 23}]


def test_it_does_not_claim_success_while_a_reader_keeps_old_files(used):
    with open_database(used.project) as reader:
        before = reader.value("select count(*) from conversations")
        assert "Old files remain" in used.json(*ERASE, "--wait", 0, exit_code=2)["error"]
        assert reader.value("select count(distinct conversation_id) from messages") == before
    assert "cut short" in used.json("store", "check", exit_code=2)["problems"][0]

    used.json("store", "erase")

    assert files_with(used.root, PLANTED) == []


def test_it_waits_for_a_command_that_would_write_the_conversation_back(used):
    store, held, table = used.project.store, threading.Event(), tables()["candidates"]

    def read_then_write():
        with store.lock("candidates"):
            with unfiltered_database(used.project) as database:
                rows = database.rows("from candidates")
            held.set()
            threading.Event().wait(0.5)
            store.write(table, "all", rows)

    (other := threading.Thread(target=read_then_write)).start()
    held.wait()
    result = used.cli(*ERASE)
    other.join()

    assert "Waiting" in result.stderr
    assert files_with(used.root, PLANTED) == []


def test_on_s3_it_leaves_the_bucket_and_each_machine(workspace, s3, tmp_path, capfd, monkeypatch):
    other = Workspace(tmp_path / "other", capfd)
    for each in (workspace, other):
        each.configure(store=s3, logs=[{"path": "logs"}])
    chats = [story.chat("chat-planted", PLANTED, 1), story.chat("chat-kept", KEPT, 1)]
    workspace.write_lines("logs/1.jsonl", chats)
    workspace.json("ingest")
    every_row(other.project)
    assert files_with(other.root, PLANTED)

    workspace.json(*ERASE)
    monkeypatch.chdir(other.root)
    other.json("store", "erase")

    bucket, prefix = client(s3["endpoint_url"]), s3["url"].split(f"{BUCKET}/")[1]
    for number, found in enumerate(
        bucket.list_objects_v2(Bucket=BUCKET, Prefix=prefix)["Contents"]
    ):
        content = bucket.get_object(Bucket=BUCKET, Key=found["Key"])["Body"].read()
        other.write(f"bucket/{number}", content)
    assert files_with(workspace.root, PLANTED) == files_with(other.root, PLANTED) == []
    assert files_with(other.root / "bucket", KEPT)


def test_every_table_says_how_erasing_and_pruning_reach_it():
    """A new table that fails this needs a `conversation_id` or `quotes`, or a place in the list."""
    without_logged_text = {
        *("raw_logs", "ingested_files", "erased_conversations", "production_samples"),
        *("dataset_versions", "case_arrivals", "runs", "spending", "other_spending", "baselines"),
        *("judge_calibration", "judge_probes", "kind_sample", "pruned_conversations"),
        "failure_kinds",  # Erasure removes it whole.
    }
    for table in tables().values():
        assert (
            "conversation_id" in table.columns or table.quotes or table.name in without_logged_text
        )
        assert table.pruned_by == "run_id" or not table.per_run
