"""A project's models, ready to be called."""

import asyncio
import logging
import os
import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, Protocol, Self, TypeVar

import orjson

from evalmill.core.chat import Message, Usage
from evalmill.core.errors import EvalmillError
from evalmill.core.jsonio import dumps
from evalmill.core.redaction.known import Secrets
from evalmill.core.redaction.redactor import Redactor
from evalmill.core.wording import suggest
from evalmill.llm import anthropic, openai, responses
from evalmill.llm.failures import Rejected
from evalmill.llm.limits import Ledger, Limiter, LocalLedger, Pacer
from evalmill.llm.prompt_cache import Breakpoint, CacheMark, SharedPrefixes, marked
from evalmill.llm.reply import Reply, estimate_tokens
from evalmill.llm.secrets import expand, variable
from evalmill.llm.settings import BudgetSettings, LlmSettings, ModelSettings
from evalmill.llm.structured import Json, with_schema_in_prompt

if TYPE_CHECKING:
    from evalmill.llm.http import Endpoint, Http

Read = TypeVar("Read")

log = logging.getLogger(__name__)

_NO_SCHEMA = re.compile("response_format|json_schema|output_config|text\\.format")
_NO_CACHE_MARKS = re.compile("cache_control|prompt_cache")
_USE_RESPONSES = re.compile(
    r"/responses\b|responses api|function tools with reasoning", re.IGNORECASE
)
_APIS = {"openai": openai, "azure": openai, "responses": responses, "anthropic": anthropic}
_EMBEDDING_BATCH = 32  # Even at the longest input, this is within a request's limit on tokens.


class ModelOwner(Protocol):
    """What calling models needs of a project."""

    @property
    def settings(self) -> LlmSettings: ...

    @property
    def redactor(self) -> Redactor: ...

    def secrets(self, *, in_replies: bool) -> Secrets: ...


class Models:
    """Owns what calls share: the connections, each model's rate limit and the budget."""

    def __init__(
        self,
        project: ModelOwner,
        budget: BudgetSettings | None = None,
        ledger: Ledger | None = None,
    ) -> None:
        self._settings = project.settings
        self.budget = budget or project.settings.budget
        self.ledger = ledger or LocalLedger(self.budget)
        self.redactor = project.redactor
        self.reply_secrets = project.secrets(in_replies=True)
        self._models: dict[str, Model] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if "http" in vars(self):
            await self.http.close()

    def __getitem__(self, name: str) -> "Model":
        if name not in self._models:
            self._models[name] = Model(name, model_settings(self._settings, name), self)
        return self._models[name]

    @property
    def spent(self) -> Usage:
        return self.ledger.spent

    def limiter(self, name: str) -> Limiter | None:
        """A machine that knows the cluster's Redis shares the rate with all others that do."""
        model, cluster = self._settings.models[name], self._settings.cluster
        if not any(rates := (model.requests_per_minute, model.tokens_per_minute)):
            return None
        if not (cluster and os.environ.get(cluster.redis_url_env)):
            return Pacer(*rates)
        from evalmill.llm.cluster import SharedPacer

        return SharedPacer(*rates, cluster, name)

    @cached_property
    def http(self) -> "Http":
        from evalmill.llm.curl import CurlTransport
        from evalmill.llm.http import Http

        return Http(CurlTransport(), self._settings.concurrency, self.redactor)


class Model:
    def __init__(self, name: str, settings: ModelSettings, models: Models) -> None:
        if models.budget.cost is not None and models.budget.tokens is None and not settings.price:
            raise EvalmillError(
                f"The budget is in money, and model {name!r} has no price.",
                "Give it `price: {input: ..., output: ...}`, or add `tokens` to the budget.",
            )
        self.name = name
        self.settings = settings
        self._models = models
        self._located = settings.model_copy(update={"base_url": expand(settings.url)})
        self._api = _APIS[settings.api]
        self._api_for_tools = responses if openai.refuses_tools(self._located) else self._api
        key = variable(settings.key_variable) if settings.key_variable else None
        self._headers = self._api.headers(settings, key)
        self._headers |= {header: expand(text) for header, text in settings.headers.items()}
        self._endpoints: dict[ModuleType, Endpoint] = {}
        self._slots = asyncio.Semaphore(settings.concurrency) if settings.concurrency else None
        self._limiter = models.limiter(name)
        self._cache_mark = cache_mark(settings)
        self.prefixes = SharedPrefixes(self._limiter)

    async def chat(
        self,
        messages: Sequence[Message],
        *,
        tools: Sequence[Json] | None = None,
        schema: Json | None = None,
        account: str | None = None,
        deadline: float | None = None,
        breakpoints: Sequence[Breakpoint] | None = None,
    ) -> Reply:
        """Return the next message. Raises `Outage` or `Halt`, or `TimeoutError` at a deadline.

        A tool is `{name, description, parameters}`, bare or in OpenAI's wrapping.
        `breakpoints` end the only prefixes worth caching. None leaves that to the provider.
        """
        sent = list(messages)
        if schema and not self.settings.structured_output:
            sent = with_schema_in_prompt(sent, schema)
        mark = None if breakpoints is None else self._cache_mark
        if mark and breakpoints:
            added = len(sent) - len(messages)
            points = [point._replace(message=point.message + added) for point in breakpoints]
            sent = marked(sent, points, mark.on_part)
        functions = [tool.get("function", tool) for tool in tools or ()]
        api = self._api_for_tools if tools else self._api
        given = self.settings.parameters
        body = _merged(
            api.request(self._located, sent, functions, schema) | (mark.on_request if mark else {}),
            responses.parameters(given) if api is responses else given,
        )

        def read(content: Json) -> tuple[Reply, Usage]:
            reply = api.reply(self._models.reply_secrets.mask(content))
            return reply, reply.usage

        async def again() -> Reply:
            return await self.chat(
                messages,
                tools=tools,
                schema=schema,
                account=account,
                deadline=deadline,
                breakpoints=breakpoints,
            )

        try:
            reply, usage, seconds = await self._call(
                self._endpoint(api), body, read, account, deadline
            )
        except Rejected as rejection:
            # A deployment's or a gateway's name for a model tells nothing, but its refusal does.
            if api is openai and _USE_RESPONSES.search(rejection.cause):
                self._api_for_tools = responses
                self._api = self._api if tools else responses
                return await again()
            if mark and _NO_CACHE_MARKS.search(rejection.cause):
                log.warning("Model %r refuses cache marks, so it may cost more.", self.name)
                self._cache_mark = None
                return await again()
            if "content_filter" in rejection.cause:  # Azure filters a prompt with HTTP 400.
                return Reply({"role": "assistant", "content": ""}, "filtered")
            if schema and self.settings.structured_output and _NO_SCHEMA.search(rejection.cause):
                fix = "If its server takes no JSON schema, give it `structured_output: false`."
                raise Rejected(rejection.cause, fix) from None
            raise
        return Reply(reply.message, reply.finish, usage, seconds)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        if self._api is anthropic:
            raise EvalmillError(f"Model {self.name!r} can't embed: its API has no embeddings.")
        vectors: list[list[float]] = []
        for start in range(0, len(texts), _EMBEDDING_BATCH):
            vectors += await self._embed(texts[start : start + _EMBEDDING_BATCH])
        return vectors

    async def _embed(self, texts: Sequence[str]) -> list[list[float]]:
        def read(content: Json) -> tuple[list[list[float]], Usage]:
            if len(vectors := openai.embeddings(content)) != len(texts):
                raise ValueError("an embedding is missing")
            return vectors, openai.usage(content)

        inputs = [text or " " for text in texts]  # The API refuses an empty one.
        body = {"model": self.settings.model, "input": inputs, "encoding_format": "float"}
        endpoint = replace(self._endpoint(openai), url=openai.url(self._located, "embeddings"))
        vectors, _, _ = await self._call(endpoint, _merged(body, self.settings.parameters), read)
        return vectors

    def _endpoint(self, api: ModuleType) -> "Endpoint":
        if api not in self._endpoints:
            from evalmill.llm.http import Endpoint

            name, url, settings = f"Model {self.name!r}", api.url(self._located), self.settings
            self._endpoints[api] = Endpoint(
                name, url, self._headers, settings.timeout, settings.retries, self._limiter
            )
        return self._endpoints[api]

    async def _call(
        self,
        endpoint: "Endpoint",
        body: Json,
        read: Callable[[Json], tuple[Read, Usage]],
        account: str | None = None,
        deadline: float | None = None,
    ) -> tuple[Read, Usage, float]:
        settings, ledger = self.settings, self._models.ledger
        sent = dumps(body)
        account = account or f"model {self.name}"
        usage: Usage | None = None
        async with self._slots or nullcontext():
            await ledger.reserve(account)
            try:
                (result, usage), seconds = await self._models.http.post(
                    endpoint, sent, lambda content, _: read(orjson.loads(content)), deadline
                )
                if not usage.tokens:  # A server that counts nothing must not escape the budget.
                    written = result.text.encode() if isinstance(result, Reply) else b""
                    usage = replace(
                        usage,
                        input_tokens=estimate_tokens(sent),
                        output_tokens=estimate_tokens(written),
                    )
                if settings.price:
                    usage = settings.price.charge(usage)
            finally:
                ledger.settle(account, usage)
        if self._limiter:
            self._limiter.correct(usage.tokens - estimate_tokens(sent))
        return result, usage, seconds


def model_settings(settings: LlmSettings, name: str) -> ModelSettings:
    if name not in settings.models:
        raise EvalmillError(f"There is no model {name!r}.", suggest(name, settings.models))
    return settings.models[name]


def cache_mark(settings: ModelSettings) -> CacheMark | None:
    """Return None for a model that caches by itself, and charges nothing for it."""
    return anthropic.CACHE_MARK if settings.api == "anthropic" else openai.cache_mark(settings)


def _merged(body: Json, parameters: Json) -> Json:
    """Add the configured parameters, keeping ours where both fill one object. Null removes."""
    for key, value in parameters.items():
        if value is None:
            body.pop(key, None)
        elif isinstance(value, dict) and isinstance(body.get(key), dict):
            body[key] = body[key] | value
        else:
            body[key] = value
    return body
