"""LangSmith's runs and feedback, from its API, its SDK's requests or its bulk export."""

from collections.abc import Iterator
from typing import Any

from evalmill.core.chat import Usage
from evalmill.core.jsonio import as_text
from evalmill.core.messages.usage import find_usage
from evalmill.core.records import Record, as_id, as_time, first, listed, mapping
from evalmill.logs.conversation import Kind, Step
from evalmill.logs.formats import facts

_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool"}
_TRACER_METADATA = ("ls_", "LANGSMITH_", "LANGCHAIN_", "langgraph_", "checkpoint_")
_MARKS = (
    *({"run_type"}, {"dotted_order"}, {"parent_run_ids"}, {"root_run"}),
    *({"trace_id", "inputs"}, {"run_id", "key"}),
)
_JUDGES = ("model", "auto_eval")
_USAGE_KEYS = ("usage_metadata", "token_usage", "usage")


def is_langsmith(record: Record) -> bool:
    return any(marks <= record.keys() for marks in _MARKS)


def read_langsmith(run: Record) -> Iterator[Step]:
    if "key" in run:
        yield _feedback(run)
        return
    run = mapping(run.get("root_run")) or run
    extra = mapping(run.get("extra"))
    metadata = mapping(run.get("metadata")) | mapping(extra.get("metadata"))
    run_id = as_text(first(run, "id", "run_id", "trace_id"))
    lineage = [*listed(run.get("parent_run_ids")), run_id]  # From the root down.
    run_type = as_text(run.get("run_type")).lower()
    has_failed = as_text(run.get("status")).lower() == "error"
    step = Step(
        format="langsmith",
        trace_id=as_text(run.get("trace_id") or lineage[0]),
        id=run_id,
        parent_id=as_id(run.get("parent_run_id") or next(reversed(lineage[:-1]), None)),
        # The run's own `session_id` is its project.
        thread_id=as_id(first(metadata, "thread_id", *facts.THREAD) or run.get("thread_id")),
        kind=_KINDS.get(run_type, "other") if run_type else None,
        name=as_id(run.get("name")),
        started_at=as_time(run.get("start_time")),
        ended_at=as_time(run.get("end_time")),
        input=first(run, "inputs"),
        output=first(run, "outputs"),
        call_id=as_id(extra.get("tool_call_id")),
        error=as_id(first(run, "error", "error_preview")) or ("Error" if has_failed else None),
        usage=_usage_in(mapping(run.get("outputs"))) or find_usage(run),
        metadata={k: v for k, v in metadata.items() if not k.startswith(_TRACER_METADATA)},
    )
    facts.read_facts(step, metadata)
    for name, stats in mapping(run.get("feedback_stats")).items():
        _read_stats(step, name, mapping(stats))
    yield step
    for child in listed(run.get("child_runs")):
        yield from read_langsmith({"trace_id": step.trace_id, "parent_run_id": run_id} | child)


def _read_stats(step: Step, name: str, stats: Record) -> None:
    labels = mapping(stats.get("values"))  # How often each was given, where there is no number.
    value = stats.get("avg")
    if value is None:
        value = max(labels, key=labels.__getitem__, default=None)
    sources = [mapping(each).get("type", each) for each in listed(stats.get("sources"))]
    by_a_judge = bool(sources) and all(source in _JUDGES for source in sources)
    comment = "\n".join(filter(None, listed(stats.get("comments"))))
    facts.read_score(step, name, value, comment, by_a_judge)


def _feedback(row: Record) -> Step:
    trace_id = as_text(first(row, "trace_id", "run_id"))
    step = Step(format="langsmith", trace_id=trace_id, id=f"{row['key']} {row['run_id']}")
    by_a_judge = mapping(row.get("feedback_source")).get("type") in _JUDGES
    facts.read_score(step, row["key"], first(row, "score", "value"), row.get("comment"), by_a_judge)
    return step


def _usage_in(outputs: Any) -> Usage | None:
    """Return the first token counts in a response, which each provider puts somewhere else."""
    if isinstance(outputs, dict):
        if usage := find_usage(first(outputs, *_USAGE_KEYS)):
            return usage
        outputs = list(outputs.values())
    return next(filter(None, map(_usage_in, outputs)), None) if isinstance(outputs, list) else None
