"""The Responses API, and where single providers differ."""

import pytest
from botocore.exceptions import ClientError, ReadTimeoutError

from evalmill.core.chat import Usage, new_result
from evalmill.core.errors import Halt, Outage
from evalmill.llm import openai
from evalmill.llm.outages import kind_of
from evalmill.llm.settings import ModelSettings
from evalmill.llm.truncation import was_truncated
from tests.support.server import Response, completion

HI = {"role": "user", "content": "Hi"}
LOOKUP = {"name": "lookup", "parameters": {"type": "object"}}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "lookup", "arguments": "{}"}
REFUSAL = "Function tools with reasoning_effort are not supported here. Use /v1/responses."


def said(text, kind="output_text"):
    part = {"type": kind, "refusal" if kind == "refusal" else "text": text}
    return {"type": "message", "role": "assistant", "content": [part]}


def response(*items, **fields):
    usage = {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2}
    return Response({"status": "completed", "output": list(items), "usage": usage} | fields)


def test_a_model_that_refuses_tools_is_asked_on_the_responses_api_from_then_on(serve, use):
    replies = [
        Response({"error": {"message": REFUSAL}}, 400),
        response(THOUGHT, CALL),
        response(said("Done.")),
    ]
    server = serve(lambda _: replies.pop(0))
    settings = server.model(max_tokens=9, parameters={"reasoning_effort": "low"})

    async def loop(model):
        first = await model.chat([HI], tools=[LOOKUP])
        return await model.chat([HI, first.message, new_result("c1", "late")], tools=[LOOKUP])

    reply = use(settings, loop)

    assert (reply.text, reply.finish, reply.usage) == ("Done.", "stop", Usage(9, 2, 4))
    assert [each.path for each in server.requests] == [
        "/v1/chat/completions",
        *["/v1/responses"] * 2,
    ]
    assert server.requests[-1].json == {
        "model": "test-model",
        "input": [
            HI,
            THOUGHT,
            CALL,
            {"type": "function_call_output", "call_id": "c1", "output": "late"},
        ],
        "store": False,
        "max_output_tokens": 9,
        "tools": [{"type": "function", "strict": False} | LOOKUP],
        "include": ["reasoning.encrypted_content"],
        "reasoning": {"effort": "low"},
    }


@pytest.mark.parametrize(
    ("name", "refuses"),
    [("gpt-5.5", False), ("gpt-4o", False), ("gpt-5.10-mini", True), ("gpt-6", True)],
)
def test_openais_current_models_are_known_to_refuse_tools(name, refuses):
    assert openai.refuses_tools(ModelSettings(model=name)) == refuses


def test_the_responses_api_is_sent_images_and_a_strict_schema(serve, chat):
    server = serve(lambda _: response(said("Let me see."), said("{}")))
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}

    reply = chat(server.model(api="responses"), [picture], schema={"type": "object"})

    sent = server.requests[0].json
    assert reply.text == "{}"
    assert sent["input"][0]["content"] == [
        {"type": "input_image", "image_url": "data:,", "detail": "auto"}
    ]
    assert sent["text"]["format"].keys() == {"type", "name", "strict", "schema"}


def test_a_response_says_how_it_ended(serve, chat):
    def finish(reply):
        return chat(serve(lambda _: reply).model(api="responses", retries=0)).finish

    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    assert finish(response(THOUGHT, **cut)) == "length"
    assert finish(response(said("No.", "refusal"))) == "filtered"
    with pytest.raises(Outage):
        finish(response(said("It is"), status="failed", error={"code": "server_error"}))


@pytest.mark.parametrize(
    ("path", "version"), [("", None), ("/openai/v1/", None), ("/openai/v1", "2025-04-01")]
)
def test_azures_v1_address_has_no_deployment_or_version(serve, chat, monkeypatch, path, version):
    server = serve(lambda _: completion("Hello"))
    monkeypatch.setenv("ENDPOINT", server.url + path)

    chat({"api": "azure", "base_url": "${ENDPOINT}", "api_version": version, "model": "mine"})

    assert server.requests[0].path == "/openai/v1/chat/completions"


def test_anthropic_gets_its_key_one_way_and_halts_at_its_spending_limit(serve, chat, monkeypatch):
    monkeypatch.setenv("KEY", "key-123456")
    spent = {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}
    server = serve(lambda _: Response(spent, 429))

    with pytest.raises(Halt, match="no quota"):
        chat(server.model(api="anthropic", api_key_env="KEY"))

    [request] = server.requests
    assert (request.headers["authorization"], request.headers["x-api-key"]) == (
        "Bearer key-123456",
        None,
    )


def test_qwens_limit_per_minute_is_waited_out(serve, chat):
    message = "See https://help.aliyun.com/zh/model-studio/error-code#token-limit"
    limited = {"error": {"code": "insufficient_quota", "message": message}}
    replies = [Response(limited, 429, {"retry-after-ms": 0}), completion("Hello")]

    assert chat(serve(lambda _: replies.pop(0)).model()).text == "Hello"


@pytest.mark.parametrize(
    ("code", "status", "kind"),
    [
        ("ThrottlingException", 400, "outage"),
        ("throttlingException", None, "outage"),
        ("ModelNotReadyException", 429, "outage"),
        ("ExpiredTokenException", 403, "halt"),
        ("ValidationException", 400, "crashed"),
    ],
)
def test_bedrocks_errors_are_told_from_an_agents_own(code, status, kind):
    said = {"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}

    assert kind_of(ClientError(said, "Converse")) == kind
    assert kind_of(ReadTimeoutError(endpoint_url="bedrock")) == "outage"


def test_geminis_thinking_is_paid_for_and_its_first_embedding_needs_no_index(serve, chat, use):
    usage = {"prompt_tokens": 758, "completion_tokens": 102, "total_tokens": 1725}
    vectors = {"data": [{"index": 1, "embedding": [2]}, {"embedding": [1]}]}
    model = serve(lambda _: Response(completion("Hi").body | vectors | {"usage": usage})).model()

    assert chat(model).usage == Usage(758, 967)
    assert use(model, lambda model: model.embed(["a", "b"])) == [[1], [2]]


def test_empty_reasoning_is_kept_to_be_sent_back(serve, chat):
    reply = chat(serve(lambda _: completion("Hi", reasoning_content="")).model())

    assert reply.message["reasoning_content"] == ""


@pytest.mark.parametrize(
    ("characters", "context", "is_cut"),
    [(9000, 4096, True), (9000, 6000, True), (2050, 4096, False)],
)
def test_ollamas_cut_of_a_chinese_prompt_is_seen(serve, use, characters, context, is_cut):
    def ollama(request):
        tokens = len(request.json["messages"][0]["content"])
        usage = {"prompt_tokens": context // 2 + 2 if tokens > context else tokens}
        return Response(completion("Hi").body | {"usage": usage})

    async def ask(model):
        messages = [{"role": "user", "content": "订" * characters}]
        return await was_truncated(model, messages, (await model.chat(messages)).usage.input_tokens)

    assert use(serve(ollama).model(), ask) == is_cut


def test_a_provider_that_refuses_long_prompts_is_not_asked_whether_it_cut_one(
    serve, use, monkeypatch
):
    monkeypatch.setenv("KEY", "made-up")
    server = serve(lambda _: completion("Hello"))
    messages = [{"role": "user", "content": "word " * 5000}]

    def is_cut(base_url):
        settings = server.model(base_url=base_url, api_key_env="KEY")
        return use(settings, lambda model: was_truncated(model, messages, 4096))

    assert [is_cut("https://api.openai.com/v1"), is_cut(server.url)] == [False, True]
