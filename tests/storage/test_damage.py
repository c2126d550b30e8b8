import resource
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill.curation.publishing import publish
from evalmill.dataset.versions import published_dataset
from evalmill.storage.catalog import tables
from evalmill.storage.damage import Damage
from evalmill.storage.manifest import sortable_id
from evalmill.storage.settings import StoreSettings
from evalmill.storage.store import Store
from evalmill.storage.tables.release import BASELINES
from tests.storage import story
from tests.storage.inspection import every_row, part_of, run_of
from tests.support.seaweed import BUCKET, client
from tests.support.workspace import EVALMILL


def flip(path, at=60, bits=1):
    content = bytearray(path.read_bytes())
    content[at % len(content)] ^= bits
    path.write_bytes(content)


HARMS = {
    "flipped": flip,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "emptied": lambda path: path.write_bytes(b""),
    "missing": Path.unlink,
}


@pytest.mark.parametrize(("table", "harm"), [("runs", "missing"), *(("scores", h) for h in HARMS)])
def test_a_run_with_a_damaged_file_gives_its_name_and_no_number(used, table, harm):
    run_id = run_of(used, "bad")
    HARMS[harm](file := part_of(used, table, run_id))

    for command in (["report", run_id], ["sql", "from scores"], ["store", "check"]):
        result = used.cli(*command)

        assert result.exit_code == 2
        assert f"{file}: this file is" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("table", "command"),
    [
        ("scores", ["export", "good", "results.jsonl"]),
        ("scores", ["gate", "good", "bad"]),
        ("scores", ["compare", "latest", "good"]),
        ("outputs", ["score", "good"]),
        ("run_cases", ["label", "sample", "good"]),
        ("baselines", ["baseline", "show"]),
        ("messages", ["incident", "chat-old"]),
        ("messages", ["store", "compact"]),
        ("messages", ["store", "erase", "chat-old"]),
        ("conversations", ["mine"]),
        ("ingested_files", ["ingest"]),
        ("candidates", ["review", "list"]),
        ("runs", ["store", "prune", "--older-than", "1d"]),
    ],
)
def test_every_command_names_the_damaged_file_that_it_needs(used, table, command):
    run_id = run_of(used, "good")
    flip(file := part_of(used, table, run_id if tables()[table].per_run else ""))

    result = used.cli(*(run_id if each == "good" else each for each in command))

    assert result.exit_code == 2
    assert f"{file}: this file is damaged." in result.stderr


@given(which=st.integers(0, 2), at=st.integers(0, 10**6), bits=st.integers(1, 255))
def test_no_changed_byte_in_any_file_goes_unnoticed_or_changes_a_value(which, at, bits):
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder), StoreSettings())
        with store.change() as change, change.writing(BASELINES, "one") as scratch:
            scratch.write_bytes(bytes(range(256)))
        store.write_document("note", {"count": 10, "said": "十"})
        root = store.folder.root
        files = [*root.glob("baselines/*"), root / "manifest.json", root / "documents/note.json"]
        flip(files[which], at, bits)

        try:
            with store.snapshot() as snapshot:
                [path] = snapshot.paths(BASELINES).values()
            read = Path(path).read_bytes(), store.read_document("note")
        except Damage as damage:
            read = damage.path

        assert read in (str(files[which]), (bytes(range(256)), {"count": 10, "said": "十"}))


def test_a_large_file_that_was_sound_is_checked_again_once_it_changes(workspace):
    workspace.configure()
    rows = ({"agent": Random(seed).randbytes(2**17).hex()} for seed in range(10))
    workspace.project.store.write(BASELINES, "many", rows)
    assert workspace.sql("select count(*) as n from baselines") == [{"n": 10}]

    flip(part_of(workspace, "baselines"), at=10**6)

    assert "damaged" in workspace.json("sql", "from baselines", exit_code=2)["error"]


def test_a_damaged_cache_of_a_model_is_built_again(used):
    before = used.sql("from run_summary order by all")
    flip(part_of(used, "models", "run_summary"))

    assert used.sql("from run_summary order by all") == before


@pytest.mark.parametrize("content", ["", "[]", '{"version": "one"}'])
def test_a_damaged_format_stamp_is_named(workspace, content):
    workspace.configure()
    workspace.write(".evalmill/store/format.json", content)

    assert "format.json: this file is damaged" in workspace.cli("sql", "from runs").stderr


def test_repair_gives_up_a_whole_run_and_nothing_else(used):
    run_id, before = run_of(used, "bad"), every_row(used.project)
    part_of(used, "outputs", run_id).unlink()
    assert used.json("store", "repair", "--dry-run")["runs"] == [run_id]
    used.json("store", "check", exit_code=2)

    used.json("store", "repair")

    for name, rows in every_row(used.project).items():
        lost = [row for row in before[name] if run_id in row and tables()[name].per_run]
        assert rows == [row for row in before[name] if row not in lost]
    assert used.json("store", "check")["problems"] == []


@pytest.mark.parametrize("table", ["messages", "conversations", "ingested_files", "log_steps"])
def test_after_repair_an_ingest_restores_the_conversations(used, table):
    query = "select * exclude (batch) from messages order by conversation_id, position"
    before = used.sql(query)
    flip(part_of(used, table))

    assert used.json("store", "repair")["logs_to_read_again"]
    used.json("ingest")

    assert used.sql(query) == before


def test_after_repair_a_lost_version_of_the_dataset_can_be_published_again(used):
    version = published_dataset(used.project).version
    flip(part_of(used, "cases"))

    used.json("store", "repair")
    publish(used.project)

    assert published_dataset(used.project).version == version


@pytest.mark.parametrize("harm", ["flipped", "missing"])
def test_a_lost_manifest_is_named_and_can_be_rebuilt(used, harm):
    before = every_row(used.project)
    HARMS[harm](used.root / ".evalmill/store/manifest.json")
    assert "manifest.json: this file is" in used.json("report", "latest", exit_code=2)["error"]

    used.json("store", "repair")

    assert every_row(used.project) | {"ingested_files": []} == before | {"ingested_files": []}


def test_ids_of_one_second_sort_by_time():
    start = datetime(2026, 1, 1, tzinfo=UTC)

    ids = [sortable_id(start + timedelta(milliseconds=n)) for n in range(1100)]

    assert ids == sorted(ids)


def test_on_s3_a_damaged_copy_is_fetched_again_and_a_damaged_object_is_named(workspace, s3):
    workspace.configure(store=s3)
    workspace.project.store.write(BASELINES, "one", [{"agent": "bot"}])
    flip(copy := next(workspace.root.rglob("*.parquet")))
    assert workspace.sql("select agent from baselines") == [{"agent": "bot"}]

    url = f"{s3['url']}/baselines/{copy.name}"
    key = url.removeprefix(f"s3://{BUCKET}/")
    client(s3["endpoint_url"]).put_object(Bucket=BUCKET, Key=key, Body=b"PAR1")

    [problem] = workspace.json("store", "check", exit_code=2)["problems"]
    assert problem.startswith(f"{url}: this file is damaged.")


@pytest.mark.parametrize("command", [["ingest"], ["store", "compact"]])
def test_a_disk_with_no_room_gets_a_message_and_loses_nothing(used, command):
    used.write_lines("logs/3.jsonl", [story.chat("chat-late", "Hello?", 9)])
    before = every_row(used.project)

    ended = subprocess.run(
        [*EVALMILL, *command],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        capture_output=True,
        text=True,
    )

    assert ended.returncode == 2
    assert f"{used.root}/.evalmill/store/" in ended.stderr
    assert "File too large." in ended.stderr
    assert "Traceback" not in ended.stderr
    assert every_row(used.project) == before
    used.json(*command)
