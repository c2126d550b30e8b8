"""A model's reply, in one form for every API."""

from typing import Any, NamedTuple

import orjson

from evalmill.core.chat import NO_USAGE, Message, Usage, text_of
from evalmill.core.messages.replies import Finish

MAX_REPLY_BYTES = 32 * 2**20
_BYTES_PER_TOKEN = 4


class Reply(NamedTuple):
    message: Message
    """OpenAI-style, with any reasoning that the API wants back in a tool loop."""
    finish: Finish = "stop"
    usage: Usage = NO_USAGE
    seconds: float = 0

    @property
    def text(self) -> str:
        return text_of(self.message["content"])


def read_arguments(arguments: Any) -> Any:
    """Return a tool call's arguments parsed, or as they came if they are not JSON."""
    if not isinstance(arguments, str):
        return {} if arguments is None else arguments
    try:
        return orjson.loads(arguments or "{}")
    except orjson.JSONDecodeError:
        return arguments


def estimate_tokens(content: bytes) -> int:
    """A rough count, for pacing and forecasts. Counting UTF-8 bytes suits Chinese too."""
    return len(content) // _BYTES_PER_TOKEN + 1
