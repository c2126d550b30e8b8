"""LiteLLM's records of model calls: its standard logging payload, and its proxy's spend logs."""

import re
from collections.abc import Iterator
from typing import Any

from evalmill.core.jsonio import as_text, digest, parsed
from evalmill.core.messages.usage import find_usage
from evalmill.core.records import Record, Unreadable, as_id, as_time, first, mapping
from evalmill.logs.conversation import Step
from evalmill.logs.formats import facts

_NO_CHAT = re.compile("embedding|image|speech|transcription|moderation|rerank")
_OWN_METADATA = ("requester_metadata", "spend_logs_metadata")
_KEPT = ("end_user", "request_tags", "model_group")
_WITHHELD = "redacted-by-litellm"  # In place of every text, under turn_off_message_logging.


def is_litellm(record: Record) -> bool:
    return "startTime" in record and "call_type" in record


def read_litellm(record: Record) -> Iterator[Step]:
    if _NO_CHAT.search(as_text(record["call_type"])):
        raise Unreadable(f"this is a call of {record['call_type']}, which holds no conversation.")
    metadata = mapping(record.get("metadata"))
    own = {k: v for name in _OWN_METADATA for k, v in mapping(metadata.get(name)).items()}
    call_id = as_id(first(record, "id", "request_id")) or digest(record)
    thread = as_id(record.get("conversation_id") or first(metadata | own, *facts.THREAD))
    # These hold the caller's session if there is one, and else are made up for each call.
    session = as_id(first(record, "session_id", "trace_id"))
    step = Step(
        format="litellm",
        trace_id=call_id if thread else session or call_id,
        id=call_id,
        thread_id=thread,
        kind="model",
        started_at=as_time(record["startTime"]),
        ended_at=as_time(record.get("endTime")),
        input=_content(record.get("messages")) or _content(record.get("proxy_server_request")),
        output=_content(record.get("response")),
        usage=find_usage(mapping(record.get("response")).get("usage") or record),
        metadata=own | {name: record[name] for name in _KEPT if parsed(record.get(name))},
    )
    facts.read_facts(step, own | record)
    if record.get("status") == "failure":
        cause = record.get("error_str") or mapping(metadata.get("error_information"))
        step.output, step.metadata[facts.ERROR] = None, facts.error_in({"error": cause or "Error"})
    yield step


def _content(logged: Any) -> Any:
    return None if _WITHHELD in as_text(logged) else parsed(logged) or None
