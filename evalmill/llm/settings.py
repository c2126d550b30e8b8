"""Models, limits on what they may spend, and the cluster that shares those limits."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from evalmill.core.chat import Usage
from evalmill.core.schema import Schema
from evalmill.llm.secrets import public_address

_PRICED_TOKENS = 1_000_000
# Of the input price. Anthropic and OpenAI charge the same for a write, where they charge at all.
CACHE_WRITE_RATE = 1.25
CACHE_READ_RATE = 0.1
_OPENAI = ("https://api.openai.com", "OPENAI_API_KEY")
_PUBLIC = {
    "openai": _OPENAI,
    "responses": _OPENAI,
    "anthropic": ("https://api.anthropic.com", "ANTHROPIC_API_KEY"),
}
_DECIDE_REPLIES = {"api", "model", "temperature", "max_tokens", "parameters", "structured_output"}


def _url(text: str) -> str:
    if not text.startswith(("http://", "https://", "${")):
        raise ValueError("an address starts with http:// or https://")
    return text


def _variable_name(text: str) -> str:
    if not text.isidentifier():
        raise ValueError("give the bare name of the environment variable that holds it")
    return text


Url = Annotated[str, AfterValidator(_url)]
VariableName = Annotated[str, AfterValidator(_variable_name)]


class Price(Schema):
    """Money per million tokens. Unless given, a cache read costs as input, and a write 25% more."""

    input: float = Field(ge=0)
    output: float = Field(default=0, ge=0)
    cached_input: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)

    def charge(self, usage: Usage) -> Usage:
        read = self.input if self.cached_input is None else self.cached_input
        write = self.input * CACHE_WRITE_RATE if self.cache_write is None else self.cache_write
        saving = usage.cached_tokens * (self.input - read)
        saving -= usage.cache_write_tokens * (write - self.input)
        cost = usage.input_tokens * self.input + usage.output_tokens * self.output - saving
        return replace(usage, cost=cost / _PRICED_TOKENS, cache_saving=saving / _PRICED_TOKENS)


class ModelSettings(Schema):
    api: Literal["openai", "responses", "azure", "anthropic"] = "openai"
    model: str = Field(min_length=1)
    base_url: Url | None = None
    api_key_env: VariableName | None = None
    api_version: str | None = None
    headers: dict[str, str] = {}
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, ge=1)
    parameters: dict[str, Any] = {}
    structured_output: bool = True
    context_tokens: int = Field(default=128_000, ge=1)
    price: Price | None = None
    timeout: float = Field(default=240, gt=0)
    retries: int = Field(default=2, ge=0)
    concurrency: int | None = Field(default=None, ge=1)
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)

    @field_validator("price")
    @classmethod
    def _price_claudes_cache_reads(cls, price: Price | None, info: ValidationInfo) -> Price | None:
        if price and price.cached_input is None and "claude" in info.data.get("model", ""):
            return price.model_copy(update={"cached_input": price.input * CACHE_READ_RATE})
        return price

    @model_validator(mode="after")
    def _require_azure_address(self) -> Self:
        if self.api == "azure" and not self.base_url:
            raise ValueError("an Azure model needs `base_url`")
        return self

    @property
    def url(self) -> str:
        return (self.base_url or f"{_PUBLIC[self.api][0]}/v1").rstrip("/")

    @property
    def key_variable(self) -> str | None:
        """A provider's usual variable is read for its own address only, so no key strays."""
        address, usual = _PUBLIC.get(self.api, (None, None))
        return self.api_key_env or (usual if self.url.removesuffix("/v1") == address else None)

    @property
    def identity(self) -> dict[str, Any]:
        """What decides the replies. It holds no secret."""
        chosen = self.model_dump(mode="json", include=_DECIDE_REPLIES, exclude_defaults=True)
        return {"api": self.api, "base_url": public_address(self.url), **chosen}


class BudgetSettings(Schema):
    """The most that one run may spend, on its agent and its judges together."""

    cost: float | None = Field(default=None, ge=0)
    tokens: int | None = Field(default=None, ge=0)

    @property
    def is_capped(self) -> bool:
        return self.cost is not None or self.tokens is not None

    def allows(self, tokens: float, cost: float) -> bool:
        limits = ((tokens, self.tokens), (cost, self.cost))
        return all(cap is None or needed <= cap for needed, cap in limits)


class ClusterSettings(Schema):
    """The addresses hold passwords, so they come from the environment."""

    shards: int = Field(default=8, ge=1, le=256)
    redis_url_env: VariableName = "EVALMILL_REDIS_URL"
    postgres_url_env: VariableName = "EVALMILL_POSTGRES_URL"


class LlmSettings(Schema):
    """The sections of evalmill.yaml that govern calls to models."""

    models: dict[str, ModelSettings] = {}
    concurrency: int = Field(default=16, ge=1)
    budget: BudgetSettings = Field(default_factory=BudgetSettings)
    cluster: ClusterSettings | None = None
