"""Logs as model APIs, gateways, tracers and fine-tuning tools write them. All are made up."""

import json

import pytest

FOUND = {"name": "find", "arguments": '{"order":7}'}


def say(role, text):
    return {"role": role, "content": text}


def completion(text):
    choices = [{"index": 0, "message": say("assistant", text)}]
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return {"object": "chat.completion", "created": 1735725600, "choices": choices, "usage": usage}


def reply(text):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": text}],
    }


def nested(id_, previous, sent, *output, **fields):
    request = {"instructions": "Be brief.", "input": sent}
    response = {"id": id_, "object": "response", "output": list(output), "error": None, **fields}
    request |= {"previous_response_id": previous} if previous else {}
    return {"request": request, "response": response}


def flat(*arguments, **fields):
    record = nested(*arguments, **fields)
    return record["request"] | record["response"]


@pytest.mark.parametrize("logged", [nested, flat])
def test_responses_are_chained_in_any_order_and_across_ingests(logs, logged):
    asked = {"type": "function_call", "call_id": "c1", **FOUND}
    answered = {"type": "function_call_output", "call_id": "c1", "output": "Error: no such order"}
    calls = [
        ("resp_1", None, "Order 7?", {"type": "reasoning", "summary": []}, asked),
        ("resp_2", "resp_1", [answered], reply("Again?")),
        ("resp_3", "resp_2", "yes", reply("Again?")),
        ("resp_4", "resp_3", "yes", reply("No luck.")),
    ]
    records = [logged(*call, created_at=1735725600 + at) for at, call in enumerate(calls)]
    logs.ingest([records[3], records[0]], "a.jsonl")
    logs.ingest([records[2], records[1]], "b.jsonl")

    assert list(logs.said().values()) == [
        [
            *("system: Be brief.", "user: Order 7?", "assistant: ", "tool: Error: no such order"),
            *("assistant: Again?", "user: yes", "assistant: Again?", "user: yes"),
            "assistant: No luck.",
        ]
    ]
    assert logs.calls() == [("find", '{"order":7}', "Error: no such order", True)]


@pytest.mark.parametrize("logged", [nested, flat])
def test_a_failed_response_has_no_reply_and_keeps_its_cause(logs, logged):
    error = {"code": "server_error", "message": "The model failed."}
    logs.ingest([logged("resp_1", None, "Hi", status="failed", error=error)])

    assert logs.said() == {"resp_1": ["system: Be brief.", "user: Hi"]}
    assert logs.rows("select metadata ->> 'error' as why from conversations") == [
        {"why": "The model failed."}
    ]


def test_a_response_without_its_request_is_rejected(logs):
    response = nested("resp_1", None, "Hi", reply("Hello"), user="u7")["response"]
    assert "lacks its request" in logs.ingest([response])["problems"][0]


def test_the_tools_that_openai_runs_are_calls_with_results(logs):
    search = {
        "type": "file_search_call",
        "id": "f",
        "queries": ["a"],
        "results": [{"file_id": "1"}],
    }
    web = {"type": "web_search_call", "id": "w", "status": "failed", "action": {"query": "a"}}
    mcp = {"type": "mcp_call", "id": "m", "error": "Refused", **FOUND}
    logs.ingest([nested("resp_1", None, "Hi", search, web, mcp, reply("Sorry."))])

    assert logs.calls() == [
        ("file_search", '{"queries":["a"]}', '[{"file_id":"1"}]', False),
        ("web_search", '{"action":{"query":"a"}}', "", True),
        ("find", '{"order":7}', "Refused", True),
    ]


def test_a_logged_reply_counts_thinking_as_a_live_one_does(logs):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 45, "cost": "n/a"}

    logs.ingest([logs.chat("a", "Hi", "Hello", usage=usage)])

    assert logs.rows("select input_tokens, output_tokens from conversations") == [
        {"input_tokens": 10, "output_tokens": 35}
    ]


def litellm(at, messages, answer, **fields):
    times = {"startTime": 1735725600.5 + at, "endTime": 1735725601.5 + at}
    call = {"id": f"chatcmpl-{at}", "call_type": "acompletion", "trace_id": f"made-up-{at}"}
    return call | times | {"messages": messages, "response": completion(answer)} | fields


@pytest.mark.parametrize(
    "session",
    [
        {"trace_id": "s1"},
        {"session_id": "s1"},
        {"metadata": {"requester_metadata": {"session_id": "s1"}, "user_api_key_hash": "ab"}},
    ],
)
def test_litellm_calls_of_one_session_are_one_conversation(logs, session):
    first = litellm(0, [say("user", "Hi")], "Hello", **session)
    second = litellm(60, {}, "Bye", **session)
    second["proxy_server_request"] = json.dumps({"messages": [say("user", "Thanks")]})
    failed = litellm(90, [say("user", "More?")], "", status="failure", error_str="429", **session)
    logs.ingest([second, first, failed | {"response": {}}])

    assert logs.said() == {
        "s1": ["user: Hi", "assistant: Hello", "user: Thanks", "assistant: Bye", "user: More?"]
    }
    [row] = logs.rows("select started_at, input_tokens, metadata::text as kept from conversations")
    assert (str(row["started_at"])[:19], row["input_tokens"]) == ("2025-01-01 10:00:00", 20)
    assert json.loads(row["kept"]).items() - {("session_id", "s1")} == {("error", "429")}


def test_litellm_calls_with_no_session_join_through_tool_calls_in_a_row(logs):
    messages = [say("user", "Orders?")]
    for order in (7, 8, 9):
        function = {"name": "find", "arguments": json.dumps({"order": order})}
        messages.append(
            say("assistant", None) | {"tool_calls": [{"id": "c", "function": function}]}
        )
        messages.append(say("tool", f"Sent {order}") | {"tool_call_id": "c"})
    messages.append(say("assistant", "All sent."))
    records = [
        litellm(at, messages[:at], "", response={"choices": [{"message": messages[at]}]})
        for at in (1, 3, 5, 7)
    ]
    logs.ingest(records[:2], "a.jsonl")
    logs.ingest(records[2:], "b.jsonl")

    assert list(logs.said()) == ["made-up-1"]
    assert [result for _, _, result, _ in logs.calls()] == ["Sent 7", "Sent 8", "Sent 9"]


def test_a_batch_output_finds_its_input_whichever_comes_first(logs):
    asked = [
        {"custom_id": id_, "method": "POST", "url": "/v1/chat/completions"}
        | {"body": {"model": "m", "messages": [say("user", f"{id_}?")]}}
        for id_ in ("a", "b", "c")
    ]
    refusal = {"status_code": 400, "body": {"error": {"message": "Too long."}}}
    answered = [
        {"id": "batch_req_2", "custom_id": "b", "response": refusal, "error": None},
        {"id": "batch_req_1", "custom_id": "a", "response": {"body": completion("A.")}},
        {"custom_id": "c", "response": None, "error": {"code": "x", "message": "Expired."}},
    ]
    logs.ingest(answered, "output.jsonl")
    logs.ingest(asked, "input.jsonl")

    assert logs.said() == {"a": ["user: a?", "assistant: A."], "b": ["user: b?"], "c": ["user: c?"]}
    errors = logs.rows("select metadata ->> 'error' as why from conversations order by all")
    assert [row["why"] for row in errors] == ["Expired.", "Too long.", None]


def test_an_id_that_two_batches_use_is_rejected_and_not_paired_by_guess(logs):
    for text in ("One?", "Two?"):
        line = {"custom_id": "request-1", "body": {"messages": [say("user", text)]}}
        report = logs.ingest([line], f"{text[:3]}.jsonl")

    assert logs.said() == {"request-1": ["user: One?"]}
    assert "two batches use its custom_id" in report["problems"][0]


def test_sharegpt_calls_get_their_observations(logs):
    turns = {
        "human": "订单 7 呢？",
        "function_call": '{"name": "find", "arguments": {"order": 7}}',
        "observation": "已发货",
        "gpt": "已发货。",
    }
    said = [{"from": role, "value": text} for role, text in turns.items()]
    unnamed = [said[0], {"from": "function_call", "value": "find(7)"}]
    report = logs.ingest([{"conversations": said, "tools": "[]"}, {"conversations": unnamed}])

    assert logs.calls() == [("find", '{"order":7}', "已发货", False)]
    assert report["problems"] == ["logs/log.jsonl:2: a tool call has no name."]


@pytest.mark.parametrize(
    ("fields", "before"),
    [
        ({"input": ""}, ["user: Translate"]),
        ({"input": "你好", "history": []}, ["user: Translate\n你好"]),
        ({"system": "Be brief."}, ["system: Be brief.", "user: Translate"]),
        ({"history": [["Hi", "Hello"]]}, ["user: Hi", "assistant: Hello", "user: Translate"]),
    ],
)
def test_an_alpaca_record_keeps_all_that_was_said(logs, fields, before):
    logs.ingest([{"id": "a", "instruction": "Translate", "output": "Hello", **fields}])
    assert logs.said() == {"a": [*before, "assistant: Hello"]}


def test_a_page_of_current_langsmith_runs_keeps_its_tools_and_their_subagents(logs):
    def run(id_, kind, parents, inputs, outputs, **fields):
        return {"id": id_, "run_type": kind, "parent_run_ids": parents, "name": id_} | {
            "trace_id": "root",
            "thread_id": "t1",
            "start_time": f"2025-01-01T10:00:0{len(parents)}Z",
            "inputs": inputs,
            "outputs": outputs,
            **fields,
        }

    stats = {"user_vote": {"avg": None, "values": {"down": 1}, "comments": ["Wrong"]}}
    asked = {"messages": [say("user", "Order 7?")]}
    runs = [
        run("root", "CHAIN", [], asked, None, feedback_stats=stats),
        run("find", "TOOL", ["root"], {"order": 7}, None, status="ERROR", error_preview="Timeout"),
        run("inner", "LLM", ["root", "find"], {"messages": [say("user", "SQL?")]}, completion("x")),
        run("llm", "LLM", ["root"], asked, completion("Sorry."), start_time="2025-01-01T10:00:09Z"),
    ]
    logs.ingest([{"items": runs, "next_cursor": None}])

    assert logs.said() == {
        "t1": ["user: Order 7?", "assistant: ", "tool: Timeout", "assistant: Sorry."]
    }
    assert logs.calls() == [("find", '{"order":7}', "Timeout", True)]
    assert logs.rows("select rating, feedback from conversations") == [
        {"rating": 0, "feedback": "Wrong"}
    ]


@pytest.mark.parametrize(
    "target",
    [
        {"subject": {"kind": "trace", "id": "t1"}},
        {"subject": {"kind": "observation", "id": "o1", "traceId": "t1"}},
        {"subject": {"kind": "session", "id": "s1"}},
        {"traceId": "t1", "trace": {"userId": "u", "tags": []}},
    ],
)
def test_a_langfuse_score_finds_its_conversation(logs, target):
    trace = {"id": "t1", "sessionId": "s1", "input": "Hi", "output": "No", "observations": []}
    score = {"id": "x", "name": "user-feedback", "dataType": "BOOLEAN", "value": False}
    report = logs.ingest([trace, {"data": [score | target, score | {"id": "y"} | target]}, score])

    assert logs.rows("select conversation_id as id, rating from conversations") == [
        {"id": "s1", "rating": 0}
    ]
    assert ["`subject`" in problem for problem in report["problems"]] == [True]


@pytest.mark.parametrize("name", ["sessionId", "session.id", "langfuse.session.id"])
def test_the_ai_sdk_names_its_session_in_its_context(logs, name):
    logs.ingest(
        [
            {"traceId": f"a{at}", "spanId": "b1", "startTime": 1735725600 + at}
            | {"attributes": {f"ai.settings.context.{name}": "s1", "ai.prompt": text}}
            for at, text in enumerate(["Hi", "Anyone?"])
        ]
    )
    assert logs.said() == {"s1": ["user: Hi", "user: Anyone?"]}


def test_a_rated_turn_with_a_blank_side_keeps_the_other(logs):
    turns = [("", "Welcome"), ("Hi", "Hello"), ("Refund?", "")]
    logs.ingest([{"session_id": "s", "question": q, "answer": a, "rating": 1} for q, a in turns])
    assert logs.said() == {
        "s": ["assistant: Welcome", "user: Hi", "assistant: Hello", "user: Refund?"]
    }


@pytest.mark.parametrize(
    "reasoning",
    [
        "<think>\nThey want a refund.\n</think>\n\n",
        '<details type="reasoning" done="true" duration="2">\n<summary>Thought for 2 seconds'
        "</summary>\n> They want a refund.\n</details>\n",
    ],
)
def test_reasoning_is_left_out_of_a_reply_however_it_is_logged(logs, reasoning):
    text, call = f"{reasoning}No.", reasoning + json.dumps(FOUND)
    logs.ingest(
        [
            logs.chat("chat", "Hi", text),
            {"id": "turn", "question": "Hi", "answer": text},
            {"id": "pairs", "history": [["Hi", text]]},
            {"id": "trace", "input": "Hi", "output": text, "observations": []},
            {"id": "call", "conversations": [{"from": "function_call", "value": call}]},
        ]
    )
    said = logs.said()
    assert said.pop("call") == ["assistant: "]
    assert list(said.values()) == [["user: Hi", "assistant: No."]] * 4


def test_a_column_of_satisfaction_is_a_rating(logs):
    cells = {"非常满意": 1, "满意": 1, "一般": 0.5, "不满意": 0, "非常不满意": 0, "4": 4, "2分": 2}
    cells["未评价"] = None
    rows = "".join(f"{at},在吗,在的,{cell}\n" for at, cell in enumerate(cells))
    (logs.workspace.root / "logs").mkdir(exist_ok=True)
    (logs.workspace.root / "logs/客服.csv").write_text(f"会话ID,问题,回答,满意度\n{rows}")
    logs.ingest()

    ratings = logs.rows("select rating, metadata::text as kept from conversations order by line")
    assert json.loads(ratings[-1]["kept"]) == {"满意度": "未评价"}
    assert [row["rating"] for row in ratings] == list(cells.values())
