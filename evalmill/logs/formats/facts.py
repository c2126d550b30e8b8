"""The thread, version, feedback and token counts of a record, under the names that logs use."""

import re
from typing import Any

from evalmill.core.chat import Usage
from evalmill.core.jsonio import as_text
from evalmill.core.messages.usage import find_usage
from evalmill.core.records import Record, as_id, first, mapping
from evalmill.core.text import normalize
from evalmill.logs.conversation import Facts

THREAD = (
    *("conversation_id", "conversationId", "thread_id", "threadId", "session_id", "sessionId"),
    *("chat_id", "chatId", "dialogue_id", "dialog_id", "litellm_session_id"),
)
SESSION = ("session_id", "sessionId", "session")
USER = ("user_id", "userId", "customer_id", "customerId", "end_user", "用户id", "用户ID", "客户id")
VERSION = ("version", "agent_version", "app_version", "prompt_version", "release", "revision_id")
RATING = (
    *("满意度", "滿意度", "用户满意度", "客户满意度", "满意度评分", "星级", "打分", "用户评分"),
    *("評分", "评分", "rating", "user_rating", "csat", "stars", "thumbs", "satisfaction"),
)
FEEDBACK = ("feedback", "user_feedback", "反馈", "用户反馈", "评价", "用户评价")
ERROR = "error"
"""The key in a conversation's metadata for why a call of the model failed."""

_WORDS = {
    1.0: "true up thumbs_up thumbsup thumb_up like liked good positive yes helpful satisfied "
    "very_satisfied 👍 赞 点赞 好评 满意 很满意 非常满意 十分满意 比较满意 基本满意 滿意 非常滿意",
    0.5: "neutral 一般 普通 中评",
    0.0: "false down thumbs_down thumbsdown thumb_down dislike disliked bad negative no unhelpful "
    "dissatisfied unsatisfied very_dissatisfied 👎 踩 点踩 差评 不满意 不太满意 很不满意 "
    "非常不满意 十分不满意 不滿意 非常不滿意",
}
_THUMBS = {word: rating for rating, words in _WORDS.items() for word in words.split()}
_NUMBER = re.compile(
    r"(?P<rating>[+-]?\d{1,3}(?:[.,]\d+)?(?:e[+-]0*\d)?) ?(?:/ ?(?P<best>[1-9]\d*)|stars?|星|分)?"
)
_RATING_KEYS = (*RATING, "score", "value", "vote", "type")
_OF_THUMBS = re.compile("thumb|like|vote", re.IGNORECASE)
_FROM_A_USER = re.compile(
    "user|feedback|rating|thumb|satisf|csat|stars|like|vote|用户|反馈|满意|点赞", re.IGNORECASE
)


def read_facts(facts: Facts, fields: Record) -> None:
    """Fill in the facts that these fields state."""
    facts.model = as_id(first(fields, "model", "model_name", "ls_model_name")) or facts.model
    facts.version = as_id(first(fields, *VERSION)) or facts.version
    for name in (*FEEDBACK, *RATING):
        if (value := fields.get(name)) is None or value == "":
            continue
        if name in FEEDBACK or mapping(value) or _as_rating(name, value):
            _read_feedback(facts, name, value)
        else:  # A word in place of a rating, such as n/a, is no comment of the user's.
            facts.metadata[name] = value


def read_score(facts: Facts, name: str, value: Any, comment: Any, by_a_judge: bool) -> None:
    """Take a named score as the user's rating if it is one. Any other is metadata."""
    if by_a_judge or not _FROM_A_USER.search(name):
        facts.metadata[f"score.{name}"] = value
    else:
        _read_feedback(facts, name, {"value": value, "comment": comment})


def error_in(body: Record) -> str:
    """Return why a model's API refused a request or failed, or "" if it did neither."""
    error = body.get("error")
    if fields := mapping(error):
        return error_in(fields) or as_text(first(fields, "message", "error_message") or fields)
    return as_text(error) if error else ""


def usage_of(response: Record) -> Usage | None:
    counts = mapping(response.get("usage"))
    return find_usage(counts, cache_is_apart="cache_read_input_tokens" in counts)


def _read_feedback(facts: Facts, name: str, value: Any) -> None:
    if fields := mapping(value):
        key = next((key for key in _RATING_KEYS if first(fields, key) is not None), "")
        _read_feedback(facts, f"{name} {key}", fields.get(key))
        comment = first(fields, "comment", "text", "content", "reason", *FEEDBACK)
        facts.feedback = as_text(comment) or facts.feedback
    elif rating := _as_rating(name, value):
        facts.rating, facts.best_rating = rating
    elif value and as_text(value) not in (facts.feedback or ""):
        facts.feedback = "\n".join(filter(None, (facts.feedback, as_text(value))))


def _as_rating(name: str, value: Any) -> tuple[float, float | None] | None:
    """Return a rating, and the best on its scale if its spelling or its field's name shows that."""
    text = re.sub(r"(?<=[a-z])[ -]", "_", normalize(str(value)))
    if text in _THUMBS:
        return _THUMBS[text], 1
    if not (number := _NUMBER.fullmatch(text)):
        return None
    rating = float(number["rating"].replace(",", "."))
    if number["best"]:
        return rating, float(number["best"])
    if rating <= 1 and _OF_THUMBS.search(name):
        return rating, 1
    return rating, None
