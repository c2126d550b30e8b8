"""OpenTelemetry spans, under the GenAI, OpenInference, Traceloop and AI SDK conventions."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from evalmill.core.jsonio import as_text
from evalmill.core.messages.usage import find_usage
from evalmill.core.records import (
    Record,
    as_id,
    as_time,
    first,
    flattened,
    gathered,
    listed,
    mapping,
    snake_case,
)
from evalmill.logs.conversation import SIDE_KINDS, Kind, Step
from evalmill.logs.formats import facts

_ENVELOPES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SCOPES = ("scope_spans", "instrumentation_library_spans", "scope_logs")
_KIND_NAMED_BY = (
    *("openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name"),
    *("llm.request.type", "traceloop.span.kind", "gen_ai.span.kind", "mlflow.spanType"),
    "ai.operationId",
)
_MODEL_KINDS = re.compile("llm|chat.*|.*completion|generat.*|.*do(generate|stream)")
_TOOL_KINDS = ("tool", "execute_tool", "ai.toolcall")
_THREAD = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id", "gen_ai.session.id"),
    "gcp.vertex.agent.session_id",
)
_METADATA = (
    *("metadata", "traceloop.association.properties", "ai.telemetry.metadata"),
    *("langfuse.trace.metadata", "langsmith.metadata", "ai.settings.context"),
)
_KEPT = ("user.id", "service.name", "deployment.environment.name", "gen_ai.agent.name", "tag.tags")
_INPUT = (
    *("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "llm.prompts"),
    *("ai.prompt.messages", "gcp.vertex.agent.llm_request"),
)
_OUTPUT = (
    *("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion", "llm.completions"),
    *("llm.choices", "gcp.vertex.agent.llm_response"),
)
_ANY_INPUT = (
    *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "tool_arguments"),
    *("ai.toolCall.args", "ai.toolCall.input", "input.value", "traceloop.entity.input"),
    *("langfuse.observation.input", "mlflow.spanInputs", "ai.prompt"),
)
_ANY_OUTPUT = (
    *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "tool_response"),
    *("ai.toolCall.result", "ai.toolCall.output", "output.value", "traceloop.entity.output"),
    *("langfuse.observation.output", "mlflow.spanOutputs"),
    *("pydantic_ai.all_messages", "final_result"),
)
_FROM_EVENTS = ("gen_ai.", "exception.message")
_WITHHELD = "__REDACTED__"  # By OpenInference, where it is told to hide inputs or outputs.
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")


def is_otel(record: Record) -> bool:
    has_span_id = any(name in record for name in ("spanId", "spanID", "span_id", "context.span_id"))
    return (
        has_span_id
        or "span_id" in mapping(record.get("context"))
        or any(name in record for name in _ENVELOPES)
    )


def read_otel(record: Record) -> Iterator[Step]:
    if not any(name in record for name in _ENVELOPES):
        yield _step(
            _from_jaeger(record) if "spanID" in record else record,
            _attributes(mapping(record.get("resource"))),
        )
        return
    for batch in map(snake_case, listed(first(record, *_ENVELOPES))):
        resource = _attributes(mapping(batch.get("resource")))
        for scope in map(snake_case, listed(first(batch, *_SCOPES))):
            yield from (_step(span, resource) for span in listed(scope.get("spans")))
            yield from _logged_events(listed(scope.get("log_records")))


def read_protobuf(request: bytes) -> Record:
    """Return an ExportTraceServiceRequest as JSON. Raises protobuf's DecodeError."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    return dict(MessageToDict(TracesData.FromString(request)))  # Its fields are the request's.


def read_attributes(attributes: Record) -> Step:
    """Return what a span's attributes alone say, for a tracer that keeps them beside its own."""
    return _step({"attributes": attributes}, {})


def _from_jaeger(span: Record) -> Record:
    parent: Record = next(iter(span.get("references") or ()), {})
    events = [{"attributes": log.get("fields")} for log in span.get("logs") or ()]
    return span | {
        "name": span.get("operationName"),
        "parent_span_id": parent.get("spanID"),
        "end_time": span["startTime"] + span.get("duration", 0),
        "attributes": span.get("tags"),
        "events": events,
    }


def _step(record: Record, resource: Record) -> Step:
    span = snake_case(flattened({"context": mapping(record.get("context"))}) | record)
    attributes = resource | {k: v for k, v in _attributes(record).items() if v != _WITHHELD}
    events = [_event(event) for event in listed(span.get("events") or span.get("span_events"))]
    events += [(each.get("event.name"), each) for each in listed(attributes.get("events"))]
    for _, fields in events:
        attributes |= {name: v for name, v in fields.items() if name.startswith(_FROM_EVENTS)}
    step = Step(
        format="openinference" if "openinference.span.kind" in attributes else "otel",
        trace_id=_id(first(span, "trace_id", "context.trace_id")) or "",
        id=_id(first(span, "span_id", "context.span_id")) or "",
        parent_id=_id(first(span, "parent_span_id", "parent_id")),
        kind=_kind(attributes, span),
        name=as_id(first(attributes, "gen_ai.tool.name", "tool.name", "ai.toolCall.name")),
        started_at=as_time(first(span, "start_time_unix_nano", "start_time")),
        ended_at=as_time(first(span, "end_time_unix_nano", "end_time")),
        call_id=as_id(first(attributes, "gen_ai.tool.call.id", "tool.id", "ai.toolCall.id")),
        error=_error(span, attributes),
        delegated=_kind_named(attributes, span) in SIDE_KINDS,
    )
    for _, fields in events:  # AWS's distribution moves the content to an event's body.
        sides = (side for side in ("input", "output") if side in fields)
        attributes = {f"{side}.value": _bodies(fields[side]) for side in sides} | attributes
    step.name = step.name or as_text(span.get("name")).removeprefix("execute_tool ") or None
    _read_content(step, attributes, events)
    _read_facts(step, attributes)
    return step


def _logged_events(records: list[Record]) -> Iterator[Step]:
    """Yield the content that is sent as logs, as further records of the spans that it is about."""
    spans: dict[tuple[Any, Any], list[Record]] = {}
    for record in map(snake_case, records):
        if record.get("span_id"):
            spans.setdefault((record.get("trace_id"), record["span_id"]), []).append(record)
    for (trace_id, span_id), events in spans.items():
        yield _step({"trace_id": trace_id, "span_id": span_id, "events": events}, {})


def _event(event: Record) -> tuple[Any, Record]:
    fields = _attributes(event)
    body = mapping(_decoded(event.get("body")) or fields.get("gen_ai.event.content"))
    return first(event, "name", "event_name") or first(fields, "event.name", "event"), fields | body


def _bodies(side: Any) -> Any:
    messages = listed(mapping(side).get("messages"))
    return [mapping(each.get("content")) or each for each in messages] or side


def _attributes(holder: Record) -> Record:
    """Return attributes by dotted name, from OTLP's list, an object, or a table's columns."""
    given = holder.get("attributes")
    if isinstance(given, list):
        return {each["key"]: _decoded(each.get("value")) for each in given}
    columns = {k.removeprefix("attributes."): v for k, v in holder.items() if "attributes." in k}
    return flattened(mapping(given) | columns)


def _decoded(value: Any) -> Any:
    if not isinstance(value, dict) or len(value) != 1:
        return value or None
    [(kind, inner)] = snake_case(value).items()
    if kind == "array_value":
        return [_decoded(each) for each in inner.get("values", ())]
    if kind == "kvlist_value":
        return _attributes({"attributes": inner.get("values", [])})
    return int(inner) if kind == "int_value" else inner if kind.endswith("_value") else value


def _id(value: Any) -> str | None:
    text = as_id(value) or ""
    if re.fullmatch(r"[\w+/]{11}=|[\w+/]{22}==", text):  # Protobuf's own JSON has base64.
        return base64.b64decode(text).hex()
    is_hex = re.fullmatch("(0x)?[0-9a-fA-F]+", text)
    return (text.lower().removeprefix("0x") if is_hex else text) or None


def _kind_named(attributes: Record, span: Record) -> str:
    return as_text(first(attributes, *_KIND_NAMED_BY) or span.get("span_kind")).strip('"').lower()


def _kind(attributes: Record, span: Record) -> Kind | None:
    named = _kind_named(attributes, span)
    if not named and as_text(span.get("name")).startswith("execute_tool "):
        return "tool"
    if named in _TOOL_KINDS or (not named and "gen_ai.tool.name" in attributes):
        return "tool"
    is_request = first(attributes, "gen_ai.request.model", "gen_ai.prompt.0.role", *_INPUT)
    if _MODEL_KINDS.fullmatch(named) or (not named and is_request):
        return "model"
    return "other" if named else None


def _error(span: Record, attributes: Record) -> str | None:
    status = mapping(span.get("status"))
    code = (
        first(status, "code", "status_code")
        or span.get("status_code")
        or attributes.get("otel.status_code")
    )
    if code != 2 and "ERROR" not in str(code).upper() and "error.type" not in attributes:
        return None
    cause = first(status, "message", "description") or span.get("status_message")
    return as_text(cause or first(attributes, "exception.message", "error.type") or "Error")


def _read_content(step: Step, attributes: Record, events: list[tuple[Any, Record]]) -> None:
    sent = [
        fields | {"role": match[1]}
        for name, fields in events
        if (match := _MESSAGE_EVENT.fullmatch(str(name)))
    ]
    choices = [fields for name, fields in events if name == "gen_ai.choice"]
    if step.kind == "tool":
        step.input = first(attributes, *_ANY_INPUT) or (sent[0].get("content") if sent else None)
        output = first(attributes, *_ANY_OUTPUT)
        step.output = choices[0].get("message") if output is None and choices else output
        return
    messages = _first_of(attributes, _INPUT) or sent or first(attributes, *_ANY_INPUT)
    system = attributes.get("gen_ai.system_instructions")
    step.input = {"system": system, "messages": messages} if system and messages else messages
    outputs = _first_of(attributes, _OUTPUT) or _ai_sdk_reply(attributes)
    outputs = outputs or [gathered(choice, "message") or choice for choice in choices[:1]]
    # A model's several output messages are alternatives, unless only the last has an ending.
    is_choice = step.kind == "model" and "finish_reason" in mapping(next(iter(listed(outputs)), {}))
    step.output = (listed(outputs)[:1] if is_choice else outputs) or first(attributes, *_ANY_OUTPUT)


def _first_of(attributes: Record, names: tuple[str, ...]) -> Any:
    return next(
        (found for name in names if listed(found := gathered(attributes, name)) not in ([], [{}])),
        None,
    )


def _ai_sdk_reply(attributes: Record) -> Record | None:
    text = first(attributes, "ai.response.text", "ai.response.object")
    calls = attributes.get("ai.response.toolCalls")
    return {"role": "assistant", "content": text, "tool_calls": calls} if text or calls else None


def _read_facts(step: Step, attributes: Record) -> None:
    for name in _METADATA:
        step.metadata |= mapping(gathered(attributes, name))
    facts.read_facts(step, step.metadata)
    step.metadata |= {name: attributes[name] for name in _KEPT if name in attributes}
    in_metadata = first(flattened(step.metadata), *facts.THREAD, *_THREAD)
    step.thread_id = as_id(first(attributes, *_THREAD) or in_metadata)
    versions = ("gen_ai.agent.version", "langfuse.version", "langfuse.release", "service.version")
    step.version = step.version or as_id(first(attributes, *versions))
    models = ("gen_ai.response.model", "llm.model_name", "gen_ai.request.model", "ai.model.id")
    step.model = as_id(first(attributes, *models)) or step.model
    counts = _first_of(attributes, ("gen_ai.usage", "llm.token_count", "ai.usage"))
    step.usage = find_usage(counts)
    if score := attributes.get("gen_ai.evaluation.name"):
        value = first(attributes, "gen_ai.evaluation.score.value", "gen_ai.evaluation.score.label")
        facts.read_score(step, score, value, attributes.get("gen_ai.evaluation.explanation"), False)
