"""What a case is: something to say to an agent, and what should come of it."""

from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evalmill.core import case_shorthand as shorthand
from evalmill.core.chat import Message
from evalmill.core.i18n import msg
from evalmill.core.schema import Schema
from evalmill.core.tool_patterns import ToolPattern

Split = Literal["dev", "test"]
Level = Literal["L1", "L2", "L3"]

_ROLES = ("system", "developer", "user", "assistant", "tool")
CHECK_KEYS = frozenset({"reference", "expected_tools", "metrics"})


def _refuse_misplaced_checks(mapping: dict[str, Any]) -> dict[str, Any]:
    """A check that is indented too far lands in a mapping that takes any key."""
    if misplaced := CHECK_KEYS & mapping.keys():
        raise ValueError(
            msg(
                "{misplaced!r} checks nothing here. Indent it like `input`.",
                misplaced=min(misplaced),
            )
        )
    return mapping


def _check_message(message: Message) -> Message:
    if message.get("role") not in _ROLES:
        raise ValueError(msg("a message needs a `role`, one of: {roles}.", roles=", ".join(_ROLES)))
    if "content" not in message and "tool_calls" not in message:
        raise ValueError(msg("a message needs `content`."))
    if isinstance(content := message.get("content"), int | float):
        message = message | {"content": str(content)}
    return _refuse_misplaced_checks(message)


class ExpectedTool(Schema):
    """A call that the agent should make. With no arguments, any arguments will do."""

    name: ToolPattern = Field(min_length=1)
    arguments: dict[str, Any] | None = None


class Mock(Schema):
    """The answer to a tool call. With no arguments, it answers any call of the tool."""

    name: ToolPattern = Field(min_length=1)
    arguments: dict[str, Any] | None = None
    result: Any = None
    is_error: bool = False
    exact: bool = False
    """Whether it fits only a call that has no arguments but these."""
    after: ToolPattern | None = None
    """A tool that the agent must have called first, since it changes this result."""
    fallback: bool = False
    """Whether it answers only where the real tool may not run, as a sub-agent's may."""


class SimulatedUser(Schema):
    """A model that plays the user until the goal is met or the turns run out."""

    goal: str
    persona: str | None = None
    max_turns: int = Field(default=8, ge=1)
    model: str | None = None


class Origin(Schema):
    """Where a case came from."""

    source: Literal["curated", "imported", "mined", "incident", "synthesized"] = "curated"
    conversation_id: str | None = None
    created_at: str | None = None
    details: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def new(cls, source: str, conversation_id: str | None = None, **details: Any) -> Self:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        fields = {"source": source, "conversation_id": conversation_id, "created_at": now}
        return cls.model_validate(fields | {"details": details})


@cache
def _curated() -> Origin:
    return Origin()


_ToolShorthand = BeforeValidator(shorthand.full_tool)


class Turn(Schema):
    """One message from the user, with what is expected of the reply."""

    _synonyms: ClassVar[dict[str, str]] = shorthand.TURN_SYNONYMS

    # Factories, because pydantic deep-copies a plain default that can't be hashed.
    input: str = ""
    images: tuple[str, ...] = ()
    reference: str | None = None
    expected_tools: tuple[Annotated[ExpectedTool, _ToolShorthand], ...] | None = None
    values: Annotated[dict[str, Any], AfterValidator(_refuse_misplaced_checks)] = Field(
        default_factory=dict
    )
    metrics: dict[str, dict[str, Any]] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return shorthand.full_turn(data, cls.__pydantic_fields__, cls._synonyms)
        return {"input": data} if isinstance(data, str) and cls is Turn else data


class Case(Turn):
    """A case is its own first turn. `turns` follow it, or stand alone where it has no input.

    Args:
        id: Its name, unique in the dataset.
        input: What the user says.
        reference: The right answer.
        expected_tools: The calls that the agent should make.
        mocks: What answers those calls.
        tags: Names to filter and group by. docs/cases.md has the other fields.

    Example:
        >>> case = evalmill.Case(id="capital", input="France's capital?", reference="Paris")
        >>> evalmill.run(lambda messages: "Paris", cases=[case]).outputs()["case_id"].tolist()
        ['capital']
    """

    _synonyms: ClassVar[dict[str, str]] = shorthand.CASE_SYNONYMS

    id: str = Field(min_length=1)
    history: tuple[Annotated[Message, AfterValidator(_check_message)], ...] = ()
    turns: tuple[Turn, ...] = ()
    user: SimulatedUser | None = None
    arguments: tuple[str, ...] | dict[str, Any] | None = None
    mocks: tuple[Annotated[Mock, _ToolShorthand], ...] = ()
    tags: tuple[str, ...] = ()
    scenario: str | None = None
    difficulty: str | None = None
    level: Level | None = None
    core: bool = False
    split: Split = "dev"
    notes: str | None = None
    origin: Origin = Field(default_factory=_curated)

    @model_validator(mode="after")
    def _require_something_to_send(self) -> Self:
        for number, turn in enumerate(self.turns, 1):
            if not (turn.input.strip() or turn.images):
                raise ValueError(msg("turn {number} has no `input`.", number=number))
        if self.input.strip() or self.turns or self.images or self.user:
            return self
        if self.arguments is None:
            raise ValueError(
                msg("a case needs an `input`, or else `turns`, a `user` or `arguments`.")
            )
        return self

    @model_validator(mode="after")
    def _refuse_checks_that_slipped(self) -> Self:
        """These keys are valid where a wrong indent puts them, and would check nothing there."""
        if self.mocks:
            _refuse_misplaced_checks({mock.name: mock for mock in self.mocks})
        if self.arguments and any(tool.arguments is None for tool in self.expected_tools or ()):
            raise ValueError(
                msg("`arguments` stands beside `expected_tools`. Indent it like `name`.")
            )
        return self

    @property
    def script(self) -> tuple[Turn, ...]:
        """Every scripted turn, in the order in which it is sent."""
        return self.turns if self.turns and not self.input else (self, *self.turns)

    @property
    def is_from_logs(self) -> bool:
        origin = self.origin
        return origin.source in ("mined", "incident") or origin.conversation_id is not None

    @property
    def implied_level(self) -> Level:
        """The level that it states, or else the one that its parts imply."""
        return self.level or ("L1" if self.arguments is not None else "L2" if self.mocks else "L3")

    @property
    def request(self) -> str:
        """What the user says, which is what makes two cases alike."""
        said = [turn.input for turn in self.script if turn.input]
        return "\n".join(said) or (self.user.goal if self.user else str(self.arguments or ""))
