"""Records that hold a conversation, a request with its response, a turn, or one message."""

from datetime import UTC, tzinfo
from typing import Any

from evalmill.core.chat import Message
from evalmill.core.jsonio import as_text, parsed
from evalmill.core.messages.reading import (
    ROLES,
    read_message,
    read_messages,
    read_system_prompt,
    role_called,
)
from evalmill.core.records import Record, Unreadable, as_id, as_time, first, listed, mapping
from evalmill.logs.conversation import Conversation
from evalmill.logs.formats import facts

ROWS = "rows"
REQUEST = "request"
UNREAD_TIME = "unread_time"

_QUESTION = ("prompt", "question", "query", "user_message", "问题")

NAMES = {
    "conversation_id": (*facts.THREAD, "conversation", "session", "thread", "会话id", "对话id"),
    "timestamp": (
        *(
            "timestamp",
            "started_at",
            "created_at",
            "start_time",
            "startTime",
            "createdAt",
            "created",
        ),
        *("time", "ts", "date", "datetime", "sent_at", "时间"),
    ),
    "messages": ("messages", "conversations", "conversation", "contents", "history", "chat"),
    "position": ("position", "message_index", "index", "seq", "sequence", "turn", "turn_index"),
    "role": ("role", "speaker", "sender", "author", "角色"),
    "content": ("content", "text", "message", "utterance", "body", "内容"),
    "tool_name": ("tool_name", "tool", "name"),
    "tool_call_id": ("tool_call_id",),
    "tool_calls": ("tool_calls",),
    "input": ("input", "request", *_QUESTION, "user"),
    "output": (
        *("output", "response", "completion", "answer", "reply", "assistant", "回答"),
        "output_text",
    ),
    "rating": facts.RATING,
    "feedback": facts.FEEDBACK,
    "version": facts.VERSION,
}
"""For each setting under `columns`, the names that are understood without it."""

_NOT_METADATA = {
    *("id", "metadata", "model", "usage", "system", "instructions", "tools", "choices", "is_error"),
    *("arguments", *(name for names in NAMES.values() for name in names)),
} - {"user", "name"}


def read_chat(record: Record, roles: dict[str, str], zone: tzinfo = UTC) -> Conversation:
    """Return the part of a conversation that a record holds. Its id is "" if it names none."""
    if "messages" not in record and "role" in mapping(record.get("message")):
        record = mapping(record["message"]) | {"id": None} | record | {"message": None}
    if "instruction" in record and "messages" not in record:
        record = _from_alpaca(record)
    request = request_in(record)
    response = mapping(record.get("response")) or record
    metadata = mapping(request.get("metadata")) | mapping(record.get("metadata"))
    chat = Conversation(id=_id_of(record, request, metadata), messages=[], format="chat")
    chat.names_thread = chat.id != as_id(record.get("id")) or bool(first(record, *facts.THREAD))
    session = first(record, *facts.SESSION) or first(metadata, *facts.SESSION)
    chat.names_session = session is not None and _plain_id(session) == chat.id
    error = facts.error_in(response) or facts.error_in(record)
    is_answered = first(record, *NAMES["output"]) is not None
    if messages := _messages_in(request):
        chat.messages = _read_exchange(record, request, messages, roles)
    elif first(record, *NAMES["role"]) is not None:
        chat.format, chat.messages = ROWS, _read_row(record, roles)
    elif _has_any(record, *NAMES["input"], "body") and (
        error or _has_any(record, *NAMES["output"])
    ):
        chat.format, chat.messages = REQUEST, _read_turn(record)
    _read_facts(chat, record, request, metadata)
    if error:
        chat.metadata[facts.ERROR] = error
    if chat.format != ROWS and (is_answered or record.get("choices")):
        chat.format = REQUEST
    if "usage" in response:
        chat.usage = facts.usage_of(response)
    written = first(record, *NAMES["timestamp"]) or first(response, "created_at", "created")
    _read_time(chat, written, messages, zone)
    _check(chat, record)
    return chat


def request_in(record: Record) -> Record:
    return mapping(record.get("request")) or mapping(record.get("body")) or record


def _from_alpaca(record: Record) -> Record:
    """The user said the instruction, and then the input that it is to be applied to."""
    said = (record["instruction"], first(record, *NAMES["input"]))
    return record | {"instruction": None, "input": "\n".join(map(as_text, filter(None, said)))}


def _id_of(record: Record, request: Record, metadata: Record) -> str:
    thread = first(record, *NAMES["conversation_id"])
    if thread is None or isinstance(thread, list | dict):
        # The Responses API names a stored conversation by its id, or by an object that has it.
        stored = request.get("conversation")
        thread = (
            first(metadata, *facts.THREAD)
            or first(record, *facts.THREAD)
            or first(request, *facts.THREAD)
            or (stored if isinstance(stored, str) and stored[:5] == "conv_" else None)
            or (stored.get("id") if isinstance(stored, dict) else None)
            or first(record, "id")
        )
    return _plain_id(thread)


def _plain_id(value: Any) -> str:
    """pandas writes a column of integers with a gap in it as 7.0."""
    text = as_id(value) or ""
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def _has_any(record: Record, *names: str) -> bool:
    return not record.keys().isdisjoint(names)


def _read_turn(record: Record) -> list[Message]:
    """Either side may be blank, as when the agent gave no answer."""
    messages = read_messages(first(record, *NAMES["input"], "body"), "user")
    if not any(message["role"] == "system" for message in messages):
        messages = read_system_prompt(record) + messages
    return messages + read_reply(record)


def read_reply(record: Record) -> list[Message]:
    choices = record.get("choices")
    reply = {"choices": choices} if choices else first(record, *NAMES["output"])
    return read_messages(reply, "assistant")


def _read_facts(chat: Conversation, record: Record, request: Record, metadata: Record) -> None:
    others = {k: v for k, v in record.items() if k not in _NOT_METADATA and v not in (None, "")}
    # `user` is who asked in one log, and what they asked in another.
    if "user" in others and any(message["content"] == others["user"] for message in chat.messages):
        del others["user"]
    chat.metadata = others | metadata
    if metadata:
        facts.read_facts(chat, metadata)
    facts.read_facts(chat, request | record)


def _messages_in(request: Record) -> list[Record]:
    found = (parsed(request[name]) for name in NAMES["messages"] if name in request)
    return next((each for each in found if isinstance(each, list)), [])


def _read_exchange(
    record: Record, request: Record, logged: list[Record], roles: dict[str, str]
) -> list[Message]:
    messages = read_system_prompt(request)
    for message in logged:
        if isinstance(message, list):
            messages += _read_pair(message)
        else:
            messages += read_message(_with_role(message, roles) if roles else message)
    if not (answer := read_reply(record)):
        return messages
    asked = read_messages(first(request, "input", *_QUESTION), "user")
    # Some logs have the last turn both in the messages and beside them, and some only the history.
    if answer[-1:] == messages[-1:] and (
        not isinstance(logged[-1], list) or asked == messages[-2:-1]
    ):
        return messages
    if messages and messages[-1]["role"] in ("assistant", "system"):
        messages += asked
    return messages + answer


def _read_pair(pair: list[Any]) -> list[Message]:
    """Read Alpaca's and Gradio's [question, answer], or LangChain's [role, text]."""
    if len(pair) != 2 or any(isinstance(each, list | dict) for each in pair):
        raise Unreadable("a message is not an object with a role and a content.")
    if pair[0] in ROLES:
        return read_messages(pair, "user")
    return read_messages(pair[0], "user") + read_messages(pair[1], "assistant")


def _with_role(message: Record, roles: dict[str, str]) -> Record:
    named = first(mapping(message), *NAMES["role"], "from")
    role = roles.get(str(named).strip().lower())
    return message | {"role": role} if role else message


def _read_row(row: Record, roles: dict[str, str]) -> list[Message]:
    if not _has_any(row, *NAMES["content"], "tool_calls", "tool_name"):
        raise Unreadable("this message has no content. Give that column's name under `columns`.")
    message = {name: first(row, *NAMES[name]) for name in ("role", "content", "tool_calls")}
    message["role"] = role_called(_with_role(message, roles)["role"])
    name, call_id = first(row, *NAMES["tool_name"]), first(row, "tool_call_id")
    is_call = message["role"] == "assistant" and first(row, "tool_name", "tool")
    if is_call and not listed(message["tool_calls"]):
        message["tool_calls"] = [{"id": call_id, "name": name, "arguments": row.get("arguments")}]
    return read_message(
        message | {"name": name, "tool_call_id": call_id, "is_error": row.get("is_error")}
    )


def _read_time(chat: Conversation, written: object, messages: list[Record], zone: tzinfo) -> None:
    ends = [first(each, "timestamp", "created_at") for each in messages[:1] + messages[-1:]]
    written = written or next(filter(None, ends), None)
    try:
        chat.started_at = as_time(written, zone=zone)
        chat.ended_at = as_time(ends[-1], zone=zone) if ends and ends[-1] else chat.started_at
    except (ValueError, OverflowError):
        chat.metadata[UNREAD_TIME] = written


def _check(chat: Conversation, record: Record) -> None:
    if chat.format == ROWS and not chat.id:
        raise Unreadable(
            "this message names no conversation. Give that column's name under `columns`."
        )
    if chat.messages or (chat.id and (chat.rating is not None or chat.feedback)):
        return
    if "messages" in record:
        raise Unreadable("`messages` is not a list of one or more messages.")
    raise Unreadable(
        f"no messages were found among {', '.join(list(record)[:12]) or 'no fields'}. "
        "Say which fields hold them under `columns`."
    )
