"""Nothing is lost, wherever a log is cut and however often it is read."""

import gzip
import json
import shutil
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalmill.core.chat import new_message
from evalmill.logs import joining, plan
from evalmill.logs.conversation import MARK, Conversation, Mark
from evalmill.logs.history import message_key
from evalmill.storage.tables.logs import INGESTED_FILES
from tests.storage.inspection import files_with

ROLES = ("user", "assistant")
TEXTS = st.lists(st.sampled_from(["yes", "no"]), min_size=1, max_size=6)


def messages(texts):
    return [new_message(ROLES[at % 2], text) for at, text in enumerate(texts)]


def as_rows(id_, texts):
    return [{"chat_id": id_, **message} for message in messages(texts)]


def as_numbered_rows(id_, texts):
    return [row | {"position": at} for at, row in enumerate(as_rows(id_, texts))]


def as_turns(id_, texts):
    return [{"chat_id": id_, "question": text, "answer": "ok"} for text in texts]


def as_versions(id_, texts):
    return [{"id": id_, "messages": messages(texts[: at + 1])} for at in range(len(texts))]


def as_requests(id_, texts):
    whole = messages([each for text in texts for each in (text, f"ok {id_}")])
    return [
        {"messages": whole[:at], "response": whole[at], "n": [id_, at, texts]}
        for at in range(1, len(whole), 2)
    ]


def append(logs, records, name="log.jsonl"):
    (path := logs.workspace.root / "logs" / name).parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return logs.ingest()


def start_afresh(logs, *folders):
    for folder in (".evalmill", *folders):
        shutil.rmtree(logs.workspace.root / folder, ignore_errors=True)


@pytest.mark.parametrize("shape", [as_rows, as_numbered_rows, as_turns, as_versions, as_requests])
@settings(
    max_examples=3,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.tuples(st.sampled_from("12"), TEXTS), min_size=3, max_size=4), st.data())
def test_a_log_ingested_in_pieces_equals_the_log_ingested_at_once(logs, shape, chats, data):
    records = [record for id_, texts in chats for record in shape(id_, texts)]
    cuts = data.draw(st.sets(st.integers(1, len(records) - 1), min_size=1, max_size=3))
    start_afresh(logs, "logs")
    for start, end in pairwise([0, *sorted(cuts), len(records)]):
        append(logs, records[start:end])
    in_pieces = logs.said()

    start_afresh(logs)
    logs.ingest()

    assert logs.said() == in_pieces


@given(st.lists(TEXTS, min_size=1, max_size=6), st.sampled_from([joining.join, joining.chain]))
def test_a_record_replaces_another_only_if_it_holds_all_of_its_messages(logged, join):
    stored = []
    for number, texts in enumerate(logged):
        record = Conversation(id=f"r{number}", messages=messages(texts))
        before, stored = stored, join(stored, [record])

        for old, new in zip(before, stored, strict=False):
            assert new.messages[: len(old.messages)] == old.messages
        assert len(stored) >= len(before)
        assert any(
            chat.messages[at : at + len(texts)] == messages(texts)
            for chat in stored
            for at in range(len(chat.messages))
        )


@given(st.lists(TEXTS, min_size=1, max_size=4), st.sets(st.integers(0, 24)))
def test_numbered_rows_of_strangers_are_never_spliced_wherever_they_are_cut(chats, cuts):
    rows = [(at, message) for texts in chats for at, message in enumerate(messages(texts))]
    starts = {line for line, (at, _) in enumerate(rows) if at == 0 or line in cuts}
    stored = []

    for start, end in pairwise([*sorted(starts), len(rows)]):
        run = [
            message | {MARK: Mark("file", line, None, at)}
            for line, (at, message) in enumerate(rows[start:end], start)
        ]
        stored = joining.join(stored, [Conversation(id="1", format="rows", messages=run)])

    whole = {tuple(c) for c in chats if not any(c == o[: len(c)] != o for o in chats)}
    assert sorted(tuple(m["content"] for m in chat.messages) for chat in stored) == sorted(whole)


def test_the_airline_log_as_rows_in_five_parts_loses_nothing(logs, public_data):
    chats = map(json.loads, (public_data / "logs/airline.jsonl").read_text().splitlines())
    rows = [(at, {"chat_id": c["id"], **m}) for c in chats for at, m in enumerate(c["messages"])]
    rows = [row for _, row in sorted(rows, key=lambda each: each[0])]

    for start in range(0, len(rows), 1062):
        append(logs, rows[start : start + 1062])

    assert logs.rows("""
        select count(*) as chats, sum(message_count) as said, sum(tool_call_count) as calls
        from conversations
    """) == [{"chats": 200, "said": 5308, "calls": 1164}]


@pytest.mark.parametrize("shape", [as_rows, as_numbered_rows, as_turns, as_versions, as_requests])
def test_a_rotated_log_that_had_grown_adds_only_its_end(logs, shape):
    records = shape("1", ["yes", "no"] * 3)
    append(logs, records[:4])
    lines = "".join(json.dumps(record) + "\n" for record in records)
    logs.workspace.write("logs/log.jsonl.1.gz", gzip.compress(lines.encode()))

    logs.ingest()

    [said] = logs.said().values()
    assert len(said) == (12 if shape in (as_turns, as_requests) else 6)


@pytest.mark.parametrize("shape", [as_numbered_rows, as_versions])
def test_ids_that_start_again_in_one_file_are_apart_in_every_file_of_the_store(
    logs, shape, monkeypatch
):
    monkeypatch.setattr(plan, "PIECE_BYTES", 1)
    monkeypatch.setattr(plan, "_BLOCK_BYTES", 64)
    logs.ingest(shape("1", ["Hi", "Hello", "Bye"]) + shape("1", ["Hi", "Hello", "A quokka"]))
    assert {id_: said[2:] for id_, said in logs.said().items()} == {
        "1": ["user: Bye"],
        "1~2": ["user: A quokka"],
    }

    logs.workspace.json("store", "erase", "1~2")

    assert (list(logs.said()), files_with(logs.workspace.root, "quokka")) == (["1"], [])


def test_a_thread_of_single_turns_is_joined_in_linear_time(logs, monkeypatch):
    looked_at = []
    monkeypatch.setattr(joining, "message_key", lambda m: looked_at.append(1) or message_key(m))

    logs.ingest(as_turns("1", ["yes"] * 1000))

    assert len(logs.said()["1"]) == 2000
    assert len(looked_at) < 10 * 2000


def test_a_file_that_the_first_release_read_is_known_by_its_bytes(logs):
    logs.ingest(as_rows("1", ["Hi", "Hello"]))
    store, [read] = logs.workspace.project.store, logs.rows("from ingested_files")
    store.write(INGESTED_FILES, read["ingest_id"], [read | {"marked": None}])
    shutil.copy(logs.workspace.root / "logs/log.jsonl", logs.workspace.root / "logs/copy.jsonl")

    assert logs.ingest()["bytes_read"] == 0


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_what_the_first_release_read_is_skipped_in_a_file_that_grew_and_was_rotated(logs, pack):
    logs.ingest([logs.chat("old", "Hi", "Hello")])
    store, [read] = logs.workspace.project.store, logs.rows("from ingested_files")
    store.write(INGESTED_FILES, read["ingest_id"], [read | {"marked": None}])
    log = logs.workspace.root / "logs/log.jsonl"
    grown = log.read_bytes() + json.dumps(logs.chat("new", "Bye", "Bye!")).encode() + b"\n"
    log.write_bytes(grown)
    logs.ingest()
    newest = json.dumps(logs.chat("newest", "Why", "So")).encode()
    log.with_suffix(".1").write_bytes(pack(grown + newest))
    log.write_bytes(b"")

    report = logs.ingest()

    assert (report["added"], report["duplicates"], report["rejected"]) == (1, 1, 0)
    assert logs.rows("select max(line) as line from conversations") == [{"line": 3}]


def test_rows_join_a_conversation_that_was_stored_without_marks(logs):
    logs.ingest(as_versions("1", ["Hi", "Hello", "yes"])[-1:])

    logs.ingest(as_rows("1", ["Hi", "Hello", "yes", "Hello"]), "grown.jsonl")

    assert logs.said() == {"1": ["user: Hi", "assistant: Hello", "user: yes", "assistant: Hello"]}


SPAN = {"trace_id": "t", "span_id": "s", "attributes": {"gen_ai.prompt": "Hi"}}


def test_pruned_conversations_stay_out_until_they_go_on(logs):
    records = [logs.chat("a", "Hi", timestamp="2024-01-01"), *as_rows("b", ["Hi", "Hello"]), SPAN]
    logs.ingest(records)
    logs.workspace.json("store", "prune", "--older-than", "0d")

    rotated = logs.ingest(records, "log.jsonl.1")
    logs.ingest([logs.chat("a", "Hi", "Hello")], "later.jsonl")

    assert (rotated["added"], rotated["pruned"], list(logs.said())) == (0, 3, ["a"])


def test_an_erasure_survives_a_rebuilt_store_and_leaves_only_hashes_in_git(logs):
    chats = [logs.chat(id_, "A quokka") for id_ in ("jo@example.com", "mia_li_3668", "kept")]
    logs.ingest([*chats, SPAN])
    logs.workspace.json("store", "erase", "jo@example.com", "mia_li_3668", "t")
    start_afresh(logs)

    report = logs.ingest()

    [kept] = (logs.workspace.root / "reviews").rglob("*.jsonl")
    assert (report["erased"], list(logs.said())) == (3, ["kept"])
    assert not [word for word in ("@", "mia", "quokka") if word in kept.read_text()]


def test_an_erasure_in_another_clone_is_found_and_carried_out_here(logs):
    root = logs.workspace.root
    logs.ingest([logs.chat("a", "A quokka"), logs.chat("b", "Hi")])
    shutil.copytree(root / ".evalmill", root / "other")
    logs.workspace.json("store", "erase", "a")
    start_afresh(logs)
    (root / "other").rename(root / ".evalmill")

    assert "erased conversation" in logs.workspace.cli("store", "check").stdout
    logs.workspace.json("store", "erase")
    assert list(logs.said()) == ["b"]


def sessions(shape, *chats):
    """Each is the words of session 1, with fields for all of its records."""
    session = {"chat_id": None, "session_id": "1"}
    return [each | session | fields for texts, fields in chats for each in shape("1", texts)]


MONDAY, NOON, TUESDAY = ({"time": f"2025-03-{at}:00:00"} for at in ("03 09", "03 12", "04 09"))


@pytest.mark.parametrize("shape", [as_rows, as_turns])
@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize(
    ("first", "second"),
    [(MONDAY, TUESDAY), (TUESDAY, MONDAY), ({"user_id": 7}, {"metadata": {"user_id": 8}})],
)
def test_another_user_or_a_long_silence_starts_another_conversation(
    logs, shape, is_cut, first, second
):
    records = sessions(shape, (["a", "b"], first), (["c", "d"], second), (["e", "f"], first))

    for piece in [records[:3], records[3:]] if is_cut else [records]:
        append(logs, piece)
    append(logs, records, "copy.jsonl")

    said = {id_: "".join(each[-1] for each in texts) for id_, texts in logs.said().items()}
    assert {id_: text.replace("k", "") for id_, text in said.items()} == {"1": "abef", "1~2": "cd"}


@pytest.mark.parametrize("shape", [as_rows, as_turns])
@pytest.mark.parametrize(
    ("fields", "same_id"),
    [
        (NOON, "unless_contradicted"),
        (TUESDAY | {"user_id": 8}, "append"),
        (TUESDAY | {"session_id": "0b9e2f6c-41d7-4c55-9a3e-7d1f08c2ab64"}, "unless_contradicted"),
    ],
)
def test_a_pause_or_an_id_that_is_never_reused_keeps_one_conversation(logs, shape, fields, same_id):
    logs.workspace.configure(logs=[{"path": "logs", "same_id": same_id}])
    earlier = fields | MONDAY | {"user_id": 7}

    append(logs, sessions(shape, (["a", "b"], earlier), (["c", "d"], fields)))

    assert len(logs.said()) == 1


def test_users_who_all_share_an_id_are_parted_in_linear_time(logs, monkeypatch):
    met, repeats = [], joining._Thread.repeats
    monkeypatch.setattr(joining._Thread, "repeats", lambda *a: met.append(1) or repeats(*a))
    turns = [((text,), {"user_id": user}) for text in "ab" for user in range(200)]

    append(logs, sessions(as_turns, *turns))

    assert [len(said) for said in logs.said().values()] == [4] * 200
    assert 0 < len(met) <= len(turns)


def test_the_id_of_whoever_answers_is_no_other_user(logs):
    rows = as_rows("1", ["a", "b", "c", "d"])

    append(logs, [row | {"user_id": row["role"]} for row in rows[:2]])
    append(logs, [row | {"user_id": row["role"]} for row in rows[2:]])

    assert len(logs.said()) == 1
