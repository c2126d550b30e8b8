"""Langfuse's traces, observations and scores, from its API, its UI or its bulk export."""

from collections.abc import Iterator
from typing import Any

from evalmill.core.jsonio import as_text, parsed
from evalmill.core.messages.reading import read_messages
from evalmill.core.messages.usage import find_usage
from evalmill.core.records import (
    Record,
    Unreadable,
    as_id,
    as_time,
    first,
    listed,
    mapping,
    snake_case,
)
from evalmill.logs.conversation import SIDE_KINDS, Kind, Step
from evalmill.logs.formats import facts
from evalmill.logs.formats.otel import read_attributes

_KINDS: dict[str, Kind] = {"GENERATION": "model", "TOOL": "tool"}
_OTHER_TYPES = (
    "SPAN",
    "EVENT",
    "AGENT",
    "CHAIN",
    "RETRIEVER",
    "EVALUATOR",
    "EMBEDDING",
    "GUARDRAIL",
)
_NOT_USERS = ("EVAL", "ANNOTATION")
_TRACER_METADATA = ("attributes", "resourceAttributes", "scope")


def is_langfuse(record: Record) -> bool:
    return (
        "observations" in record
        or _is_observation(record)
        or _is_score(record)
        or ("id" in record and "bookmarked" in record)
        or ({"id", "timestamp", "input"} <= record.keys() and "project_id" in snake_case(record))
    )


def read_langfuse(record: Record) -> Iterator[Step]:
    if _is_score(record):  # Its `trace` holds only tags and a user.
        yield _score(snake_case(record))
        return
    trace = mapping(record.get("trace")) or record
    if "id" in trace:
        yield _step(snake_case(trace))
    for name in ("observations", "scores"):
        # The API lists only the ids of these, unless one trace is asked for.
        for child in filter(None, map(mapping, listed(record.get(name) or trace.get(name)))):
            yield _step({"trace_id": trace.get("id")} | snake_case(child))


def _is_score(record: Record) -> bool:
    return "value" in record and ("dataType" in record or "data_type" in record)


def _is_observation(record: Record) -> bool:
    has_trace = "traceId" in record or "trace_id" in record
    return has_trace and record.get("type") in (*_KINDS, *_OTHER_TYPES)


def _step(row: Record) -> Step:
    if "value" in row or "string_value" in row:
        return _score(row)
    metadata = mapping(row.get("metadata"))
    # Langfuse maps some of a span's attributes to its own fields, and keeps the others.
    step = read_attributes(mapping(metadata.get("attributes")))
    step.format, step.trace_id = "langfuse", as_id(first(row, "trace_id", "id")) or ""
    thread = first(row, "session_id") or first(metadata, *facts.THREAD)
    step.thread_id = as_id(thread) or step.thread_id
    root = f"trace {step.trace_id}"  # The root observation may have the trace's own id.
    if _is_observation(row):
        step.id, step.parent_id = (
            as_text(row["id"]),
            as_id(row.get("parent_observation_id")) or root,
        )
        step.kind = _KINDS.get(row["type"], "tool" if step.kind == "tool" else "other")
        step.delegated |= row["type"].lower() in SIDE_KINDS
    else:
        step.id, step.kind = root, "other"
    step.name = step.name or as_id(row.get("name"))
    step.started_at = as_time(first(row, "start_time", "timestamp"))
    step.ended_at = as_time(row.get("end_time"))
    step.input = _fuller(row.get("input"), step.input, step.kind)
    step.output = _fuller(row.get("output"), step.output, step.kind)
    if not step.output and (calls := listed(row.get("tool_calls"))):
        step.output = {"role": "assistant", "tool_calls": calls}
    if row.get("level") == "ERROR":
        step.error = as_text(row.get("status_message")) or "Error"
    _read_facts(step, row, metadata)
    return step


def _fuller(mapped: Any, attributed: Any, kind: Kind | None) -> Any:
    """Choose between Langfuse's field, which may be empty or a Python repr, and the attributes."""
    if parsed(mapped) in (None, "", {}):
        return mapped if attributed is None else attributed
    if kind == "model" and attributed:
        return max(mapped, attributed, key=lambda each: len(read_messages(each, "user")))
    return mapped


def _read_facts(step: Step, row: Record, metadata: Record) -> None:
    kept = ("user_id", "environment", "release", "tags")
    step.metadata = {name: v for name, v in metadata.items() if name not in _TRACER_METADATA}
    facts.read_facts(step, step.metadata | {"model": row.get("provided_model_name")})
    facts.read_facts(step, row)
    step.metadata |= {name: row[name] for name in kept if row.get(name)}
    step.usage = find_usage(first(row, "usage_details", "usage"), cache_is_apart=True)


def _score(row: Record) -> Step:
    subject = snake_case(mapping(row.get("subject")))
    if subject:
        row = row | {"trace_id": subject.get("trace_id"), f"{subject['kind']}_id": subject["id"]}
    if not first(row, "trace_id", "session_id"):
        raise Unreadable("this score is of no trace or session. Export it with its `subject`.")
    step = Step(
        format="langfuse",
        trace_id=as_id(first(row, "trace_id", "session_id")) or "",
        id=as_text(row.get("id")),
        thread_id=as_id(row.get("session_id")),
    )
    value, by_a_judge = first(row, "string_value", "value"), row.get("source") in _NOT_USERS
    facts.read_score(step, as_text(row.get("name")), value, row.get("comment"), by_a_judge)
    return step
