"""The lines of Claude Code's transcripts."""

from collections.abc import Iterator

from evalmill.core.jsonio import as_text, digest
from evalmill.core.messages.usage import find_usage
from evalmill.core.records import Record, as_id, as_time, mapping
from evalmill.logs.conversation import Step

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation", "pr-link")


def is_claude_code(record: Record) -> bool:
    if record.get("type") in _BOOKKEEPING:
        return True
    # New kinds of bookkeeping keep coming, and none of them is another log's message.
    is_note = len(record) <= 4 and record.keys().isdisjoint(("text", "content", "message"))
    is_its_own = is_note or "uuid" in record or isinstance(record.get("message"), dict)
    return is_its_own and {"type", "sessionId"} <= record.keys()


def is_spoken(line: Record) -> bool:
    """Whether a line is a message, and not bookkeeping or filler that no model wrote."""
    message = line.get("message")
    is_message = line.get("type") in ("user", "assistant") and isinstance(message, dict)
    return is_message and mapping(message).get("model") != "<synthetic>"


def dequeued(line: Record) -> Record:
    """Return what a person typed while the agent worked as their message. Other lines stay."""
    queued = mapping(line.get("attachment"))
    is_typed = (
        queued.get("type") == "queued_command"
        and queued.get("commandMode", "prompt") == "prompt"
        and mapping(queued.get("origin")).get("kind", "human") == "human"
        and not as_text(queued.get("prompt")).startswith("<task-notification>")
    )
    if not is_typed:
        return line
    message = {"role": "user", "content": queued.get("prompt")}
    uuid = queued.get("source_uuid") or line.get("uuid")
    return line | {"type": "user", "message": message, "uuid": uuid}


def read_claude_code(line: Record) -> Iterator[Step]:
    if not is_spoken(line := dequeued(line)):
        return
    message = line["message"]
    content = message.get("content")
    if isinstance(content, list):
        # Here a result without the flag has succeeded, whatever its text says.
        content = [{"is_error": False} | block for block in content]
    is_injected = line.get("isMeta") or line.get("isCompactSummary")
    session, is_subagent = as_text(line["sessionId"]), bool(line.get("isSidechain"))
    yield Step(
        format="claude_code",
        kind="message",
        trace_id=session,
        thread_id=session,
        id=as_id(line.get("uuid")) or digest(line),
        # The blocks of one reply are a line each, and every line repeats the reply's usage.
        parent_id=as_id(message.get("id")),
        started_at=as_time(line.get("timestamp")),
        output={"role": "system" if is_injected else line["type"], "content": content},
        delegated=is_subagent,
        model=None if is_subagent else as_id(message.get("model")),
        version=as_id(line.get("version")),
        usage=find_usage(message.get("usage"), cache_is_apart=True),
        metadata={name: line[name] for name in ("cwd", "gitBranch") if line.get(name)},
    )
