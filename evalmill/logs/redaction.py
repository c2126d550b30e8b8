"""Keeps personal data, secrets and erased conversations out of what is stored."""

import re
from collections.abc import Sequence
from functools import lru_cache

import orjson

from evalmill.core.chat import calls_in
from evalmill.core.jsonio import as_text, digest, dumps
from evalmill.core.records import mapping
from evalmill.core.redaction.redactor import Redactor
from evalmill.logs.conversation import Conversation
from evalmill.storage.table import ERASED

_SHORTEST_SURE_ID = 6


def unless_about(ids: frozenset[str], text: str) -> str:
    """Return the text, or a placeholder if it names one of these."""
    return ERASED if ids and _mention(ids).search(text) else text


@lru_cache(maxsize=1)
def _mention(ids: frozenset[str]) -> re.Pattern[str]:
    # An id such as 12 also stands in "12 cases", so it counts only before a quotation mark.
    spellings = (
        re.escape(each) + (r"(?![\w-])" if len(each) >= _SHORTEST_SURE_ID else ' ?"')
        for each in ids
    )
    return re.compile(rf"(?<![\w-])(?:{'|'.join(spellings)})", re.ASCII)


def redacted(chat: Conversation, redactor: Redactor) -> Conversation:
    """Redact a conversation in place. One with no id gets one that follows its content."""
    chat.id = chat.id or _content_id(chat)
    calls = [call for message in chat.messages for call in message.get("tool_calls", ())]
    names = " ".join([f"{call['id']} {call['function']['name']}" for call in calls])
    texts = [*_texts(chat), chat.id, chat.model or "", chat.version or "", names]
    if (clean := redactor.texts(texts)) != texts:
        *said, chat.id, model, version, clean_names = clean
        chat.model, chat.version = model or None, version or None
        _put_texts(chat, said)
        if clean_names != names:
            for call in calls:
                function = call["function"]
                call["id"], function["name"] = redactor.texts([call["id"] or "", function["name"]])
            for message in chat.messages:
                if message.get("tool_call_id"):
                    message["tool_call_id"] = redactor.text(message["tool_call_id"])
    return chat


def align(chats: Sequence[Conversation], redactor: Redactor) -> None:
    """Make redacted records of one conversation agree, in place, on who is named in them."""
    if len(chats) > 1:
        for chat, texts in zip(chats, redactor.aligned(list(map(_texts, chats))), strict=True):
            _put_texts(chat, texts)


def _texts(chat: Conversation) -> list[str]:
    texts = [message["content"] for message in chat.messages]
    calls = (call for message in chat.messages for call in message.get("tool_calls", ()))
    texts += [call["function"]["arguments"] for call in calls]
    return [*texts, chat.feedback or "", as_text(chat.metadata)]


def _put_texts(chat: Conversation, texts: Sequence[str]) -> None:
    supply = iter(texts)
    for message in chat.messages:
        message["content"] = next(supply)
    for message in chat.messages:
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = next(supply)
    chat.feedback, chat.metadata = next(supply) or None, mapping(next(supply))


def _content_id(chat: Conversation) -> str:
    """Stores hold these ids, so the fields and their order must never change."""
    fields = [
        {
            "role": message["role"],
            "text": message["content"],
            "calls": [{"id": call["id"], **call["function"]} for call in calls_in(message)],
            "call_id": message.get("tool_call_id"),
            "tool": message.get("name"),
            "is_error": message.get("is_error"),
            "delegated": [],
        }
        for message in chat.messages
    ]
    return digest([chat.started_at, chat.metadata, orjson.Fragment(dumps(fields))])
