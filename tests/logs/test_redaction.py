"""All values here are made up."""

import json
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalmill.core.redaction.detector import Detector
from evalmill.core.redaction.pseudonyms import pseudonym
from evalmill.core.redaction.redactor import Redactor
from evalmill.core.redaction.search import find
from evalmill.storage.tables.logs import LOG_STEPS

REDACTOR = Redactor("key")
VALUES = {
    "jo.o'neil+tag@mail.example.co.uk": "email",
    "josé@example.com": "email",
    "555-010-2002": "phone",
    "(555) 010-2002": "phone",
    "555‑010‑2002": "phone",
    "+1 555 010 2002": "phone",
    "+44 7700 900123": "phone",
    "+33 6 12 34 56 78": "phone",
    "13812345678": "phone",
    "+86 138-1234-5678": "phone",
    "１３８１２３４５６７８": "phone",
    "010-62345678": "phone",
    "06 12 34 56 78": "phone",
    "0912-345-678": "phone",
    "5555.5555.5555.4444": "card",
    "sk-" + "abcdefgh" * 4: "secret",
    "4111111111111111": "card",
    "5555 5555 5555 4444": "card",
    "3782-822463-10005": "card",
    "6212345678901234569": "card",
    "123-45-6789": "national_id",
    "11010519491231002X": "national_id",
    "A123456(3)": "national_id",
    "sk-" + "a1B2" * 8: "secret",
    "ghp_" + "a1B2" * 9: "secret",
    "AKIA" + "EXAMPLE7" * 2: "secret",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl": "secret",
}


@pytest.mark.parametrize(("value", "kind"), VALUES.items())
def test_a_value_is_found_and_its_stand_in_is_of_the_same_kind(value, kind):
    text = f"请用{value}，thanks."

    redacted = REDACTOR.text(text)

    assert value not in redacted
    for each in (text, redacted):
        assert [(f.kind, f.start, f.end) for f in find(each)] == [(kind, 2, 2 + len(value))]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("For my order: 555-010-2002x12", "555-010-2002"),
        ("For your reference: 555-010-2002", "555-010-2002"),
        ("my number is 5550102002", "5550102002"),
        ('{"phones": ["5550102002"]}', "5550102002"),
        ("CPF 123.456.789-09", "123.456.789-09"),
        ("Call me at 5550102002.", "5550102002"),
        ('{"customerPhone": 5550102002}', "5550102002"),
        ("My card number is 1234 5678 9012 3456", "1234 5678 9012 3456"),
        ("National Insurance number: QQ123456C", "QQ123456C"),
        ("passport: E12345678", "E12345678"),
        ("my password is hunter2!", "hunter2!"),
        ('{"password": "correct horse"}', "correct horse"),
        ("密码是abc12345，谢谢", "abc12345"),
        ("密碼為abc12345，謝謝", "abc12345"),
        ("手機號碼：0912345678", "0912345678"),
        ("護照號碼是E12345678", "E12345678"),
        ("身份证编号：11010519491231002X", "11010519491231002X"),
        ("API_KEY=0123456789abcdef", "0123456789abcdef"),
        ("Authorization: Bearer abc123def456ghi789", "abc123def456ghi789"),
        ("redis://app:s3cret@cache:6379", "s3cret"),
        ("GET /users?to=jo%40example.com", "jo@example.com"),
        ("-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n-----END", "MIIEvQIBADANBgkq\n"),
    ],
)
def test_a_value_is_told_from_what_stands_around_it(text, value):
    assert [finding.value for finding in find(text)] == [value]


@pytest.mark.parametrize(
    "text",
    [
        "Order #W2378156, ORD-2025-001234 and 112-1234567-1234567",
        "order number 4111 1111 1111 1111, order 13812345678, 订单号：13812345678",
        '{"order_id": 13812345678, "payment_id": "credit_card_9302073"}',
        '{"order_ids": ["13812345611", "13812345612"]}',
        "invoice 123-456-7890, SKU 555-010-2002 and booking ref 555-010-2003",
        "2025-01-15 10:30:00, 15.01.2025, 20250115, 1736937000 and 1736937000123",
        "We will call 2025-01-15 or at the hotel 12345678",
        "$1,234,567.89, +1250000.50, ¥13812345678 and 0.4111111111111111",
        "123e4567-e89b-12d3-a456-426614174000 at 192.168.100.200",
        "react@18.2.0, logo@2x.png and task-management-system-overview",
        "The password is incorrect. max_tokens: 100000000000, token: string",
    ],
)
def test_order_ids_dates_prices_and_prose_stay(text):
    assert REDACTOR.text(text) == text


def test_spellings_of_one_value_get_one_stand_in():
    texts = ["555-010-2002", "+1 (555) 010 2002", '{"to": "5550102002"}', "jo@a.com", "Jo@A.com"]

    *phones, lower, upper = REDACTOR.texts(texts)

    [digits] = {re.sub(r"\D", "", phone)[-10:] for phone in phones}
    assert digits != "5550102002"
    assert lower == upper.lower() != "jo@a.com"


@pytest.mark.parametrize("shape", ["138{:08}", "{}@q.cn", "SSN 123-45-{}", "M-{}"])
def test_no_two_people_share_a_stand_in(shape):
    redactor = Redactor("key", [Detector("custom:member", r"M-(?P<value>\d{4})")])
    numbers = range(1000, 21000) if shape.startswith("138") else range(1000, 4000)
    values = [shape.format(number) for number in numbers]

    stand_ins = redactor.text("\n".join(values)).split("\n")

    assert len(set(stand_ins)) == len(values)
    assert not any(map(str.__eq__, stand_ins, values))


@pytest.mark.parametrize(
    ("kind", "value"), [("card", "4111 1111 1111 1111"), ("email", "some.one@example.com")]
)
def test_a_long_value_gets_a_hash_that_the_key_cannot_undo(kind, value):
    assert pseudonym(b"key", kind, value) == pseudonym(b"key", kind, value, hashed=True)


@pytest.mark.parametrize("is_old", [True, False])
def test_a_store_of_release_0_1_keeps_its_stand_ins(logs, monkeypatch, is_old):
    monkeypatch.setenv("LOG_KEY", "key")
    logs.workspace.configure(redaction={"key_env": "LOG_KEY"})
    logs.ingest([logs.chat("a", "Hi")])
    if is_old:
        logs.workspace.write(".evalmill/store/format.json", '{"version":1}')
    logs.workspace.json("store", "compact")
    logs.workspace.json("store", "repair")

    logs.ingest([logs.chat("b", "ann@example.com, 555-010-2002, 4111111111111111")])

    assert (logs.said()["b"] == ["user: jlf@btnhnpm.com, 551-994-7191, 4123491423152714"]) == is_old


def test_a_password_that_is_repeated_bare_is_replaced_there_too():
    said, passed = REDACTOR.texts(["password: hunter22", '{"secret_word": ["hunter22"]}'])

    assert said.split()[1] == json.loads(passed)["secret_word"][0] != "hunter22"


def test_a_resident_id_is_replaced_by_a_valid_one():
    number = REDACTOR.text("11010519491231002X")

    weights = [7, 9, 10, 5, 8, 4, 2, 1, 6, 3, 7, 9, 10, 5, 8, 4, 2]
    total = sum(weight * int(digit) for weight, digit in zip(weights, number, strict=False))
    assert number[17] == "10X98765432"[total % 11]
    assert time.strptime(number[6:14], "%Y%m%d").tm_year >= 1950


AROUND = st.text(' \n\t"/，电话é😀:', max_size=4)


@given(st.sampled_from(list(VALUES)), AROUND, AROUND, st.integers(1, 3), st.booleans())
def test_json_stays_valid_at_any_depth_and_gets_the_same_stand_in(
    value, before, after, depth, escaped
):
    text = plain = f"{before}\n{value}\n{after}"
    for _ in range(depth):
        text = json.dumps({"a": text}, ensure_ascii=escaped)

    redacted = REDACTOR.text(text)

    for _ in range(depth):
        redacted = json.loads(redacted)["a"]
    assert redacted == REDACTOR.text(plain) != plain


@given(st.lists(st.sampled_from([*VALUES, "no", "", "2025-01-15", "电话 "]), max_size=6))
def test_texts_that_are_scanned_together_lose_no_finding(texts):
    assert REDACTOR.texts(texts) == [REDACTOR.text(text) for text in texts]


@given(st.integers(13_000_000_000, 19_999_999_999) | st.just(110105194912310021))
def test_a_json_number_stays_a_number(number):
    assert json.loads(REDACTOR.text(json.dumps({"n": number})))["n"] != number


def test_nothing_unredacted_reaches_the_store_or_the_report(logs):
    email = "jo.private@example.com"
    call = {"id": email, "function": {"name": email, "arguments": json.dumps({"to": email})}}
    messages = [
        {"role": "user", "content": f"I am {email}"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": email, "content": json.dumps({email: "sent"})},
    ]
    records = [
        {"id": email, "messages": messages, "feedback": email, "metadata": {"user": email}},
        {"messages": [{"role": email}]},
        {"note": "x" * 280 + f" {email}"},
        {"trace_id": "t", "span_id": "s", "attributes": {"gen_ai.prompt": email, "user.id": email}},
    ]

    report = logs.ingest(records)

    store = logs.workspace.project.store
    files = [str(path) for path in store.folder.root.rglob("*.parquet")]
    stored = str(logs.rows(f"from read_parquet({files}, union_by_name = true)"))
    assert (report["added"], report["rejected"], len(store.parts(LOG_STEPS))) == (2, 2, 1)
    assert "jo.priv" not in stored + str(report)
    assert json.loads(logs.calls()[0][1])["to"] == logs.workspace.project.redactor.text(email)


def test_a_users_own_patterns_are_replaced_too(logs):
    patterns = {"member": r"M-(?P<value>\d{6})", "name": "我叫(?P<value>[^，]{2,3})"}
    logs.workspace.configure(redaction={"patterns": patterns})

    logs.ingest([logs.chat("a", "我叫某某，M-123456")])

    assert re.fullmatch(r"user: 我叫[^某]{2}，M-(?!123456)\d{6}", logs.said()["a"][0])


def test_a_users_pattern_leaves_a_spans_time_and_tokens_alone(logs):
    logs.workspace.configure(redaction={"patterns": [r"\d{4}"]})
    values = {"gen_ai.prompt": "PIN 1234", "gen_ai.usage.input_tokens": 1000}

    logs.ingest(
        [{"trace_id": "t", "span_id": "s", "start_time": "2025-01-15", "attributes": values}]
    )

    [row] = logs.rows("from conversations join messages using (conversation_id)")
    assert (row["started_at"].year, row["input_tokens"]) == (2025, 1000)
    assert re.fullmatch(r"PIN (?!1234)\d{4}", row["content"])


def test_a_pattern_that_is_no_regular_expression_is_named(logs):
    logs.workspace.configure(redaction={"patterns": {"member": "M-("}})

    assert "member is not a regular expression" in logs.workspace.cli("ingest").stderr


def test_stand_ins_follow_the_projects_key(logs, monkeypatch):
    generated = logs.workspace.project.redactor.text("jo@example.com")
    logs.workspace.configure(redaction={"key_env": "LOG_KEY"})
    logs.workspace.write_lines("logs/a.jsonl", [logs.chat("a", "Hi")])
    unset = logs.workspace.cli("ingest")
    monkeypatch.setenv("LOG_KEY", "key")

    given = logs.workspace.project.redactor.text("jo@example.com")

    assert given == REDACTOR.text("jo@example.com") != generated
    assert (unset.exit_code, "LOG_KEY" in unset.stderr) == (2, True)


def test_what_a_metric_or_the_settings_allow_is_stored_as_it_is(logs):
    allowed = {"private": {"type": "no_personal_data", "allow": ["help@example.com"]}}
    logs.workspace.configure(metrics=allowed, redaction={"allow": ["12 Linden Road, Leeds"]})
    reply = "Write to Help@example.com or 12 Linden Road."

    logs.ingest([logs.chat("a", "My name is Mia Li, at 14 Linden Street", reply)])

    asked, answered = logs.said()["a"]
    assert answered == f"assistant: {reply}"
    assert not re.search("Mia|Li,|14 Linden", asked)


@pytest.mark.parametrize("resent", [False, True])
def test_a_name_that_one_piece_shows_is_replaced_in_those_before_and_after(logs, resent):
    said = ["Okafor here", "Who?", "last_name: Okafor", "Found you", "Bye", "Bye, Okafor"]
    rows = [
        {"conversation_id": "a", "role": ("user", "assistant")[at % 2], "content": text}
        for at, text in enumerate(said)
    ]

    for end in (2, 4, 6):
        piece = [logs.chat("a", *said[:end])] if resent else rows[end - 2 : end]
        logs.ingest(piece, name=f"{end}.jsonl")

    stored = [each.partition(": ")[2] for each in logs.said()["a"]]
    assert stored == logs.workspace.project.redactor.texts(said)
    logs.workspace.json("store", "compact")
    files = [str(path) for path in logs.workspace.project.store.folder.root.rglob("*.parquet")]
    assert "Okafor" not in str(logs.rows(f"from read_parquet({files}, union_by_name = true)"))
