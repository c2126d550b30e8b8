"""The short and the borrowed spellings that people use in cases, turned into the full ones."""

import re
from collections.abc import Callable, Container, Mapping
from typing import Any

from evalmill.core.chat import text_of
from evalmill.core.files.jsonl import parse_json
from evalmill.core.files.values import WrittenNumber, as_list
from evalmill.core.i18n import msg

_ARGUMENTS = dict.fromkeys(("args", "parameters", "input_parameters"), "arguments")
TOOL_SYNONYMS = {"tool": "name", **_ARGUMENTS}
_CHINESE_TURN_KEYS = {
    "input": "输入 问题 用户输入 用户问题 用户提问 用户消息 提问 测试输入",
    "reference": "参考答案 标准答案 正确答案 答案 参考回复 期望答案 预期答案 期望输出 预期输出"
    " 期望结果 预期结果 期望回复 预期回复",
    "expected_tools": "期望工具 预期工具 期望工具调用 预期工具调用 期望的工具调用 预期的工具调用"
    " 期望工具调用序列 预期工具调用序列 期望的工具调用序列 预期的工具调用序列 期望调用的工具",
    "forbidden_tools": "禁用工具 禁止调用的工具",
    "should": "期望行为 预期行为",
    "metrics": "指标 评估指标",
    "images": "图片",
}
_CHINESE_CASE_KEYS = {
    "id": "编号 用例ID 用例编号 测试用例ID 测试用例编号 案例ID 案例编号",
    "history": "对话历史 历史对话 历史消息",
    "tags": "标签 用例标签 维度标签 评估维度 评测维度 评估维度标签 评测维度标签",
    "scenario": "场景 业务场景 测试场景 场景分类",
    "difficulty": "难度 难度等级 难度级别",
    "core": "核心用例 是否核心",
    "notes": "备注 说明 描述 用例描述",
}


def _synonyms(names: Mapping[str, str]) -> dict[str, str]:
    return {name: field for field, listed in names.items() for name in listed.split()}


TURN_SYNONYMS = {
    **dict.fromkeys(("question", "query", "prompt", "user_input"), "input"),
    **dict.fromkeys(("expected", "expected_output", "expected_answer"), "reference"),
    **dict.fromkeys(("answer", "ground_truth", "ideal"), "reference"),
    "expected_tool": "expected_tools",
    "image": "images",
    "vars": "values",
    **_synonyms(_CHINESE_TURN_KEYS),
}
CASE_SYNONYMS = {
    **TURN_SYNONYMS,
    **dict.fromkeys(("case_id", "用例 ID"), "id"),
    **dict.fromkeys(("note", "comment", "comments", "remarks", "description"), "notes"),
    "tag": "tags",
    "messages": "input",
    **_synonyms(_CHINESE_CASE_KEYS),
}
VALUE_KEYS = ("context", "contexts")
"""Keys that may stand beside `input`, and are kept among the case's `values`."""

SHOULD, FORBIDDEN_CALLS, EXPECTED_CALLS = "should", "forbidden_calls", "expected_calls"
OWN_METRICS: dict[str, tuple[str, dict[str, str], str]] = {
    "should": (SHOULD, {"type": "should"}, "value"),
    "forbidden_tools": (FORBIDDEN_CALLS, {"type": "forbidden_tools", "tier": "core"}, "value"),
    "read_only": (EXPECTED_CALLS, {"type": "expected_calls"}, "read_only"),
}
"""Keys that stand for a metric of the case's own: its name, definition, and the setting given."""

_LIST_SEPARATOR = re.compile(r"[,;|，；、\n](?![^(]*\))")  # Not inside `Bash(...)`.
_ARROW = re.compile(r"(?:→|[-=]>)(?![^(]*\))")
_NONE = "无"
_ROLES = _synonyms(
    {
        "user": "user 用户 客户",
        "assistant": "assistant ai 助手 客服 智能体",
        "system": "system 系统",
    }
)
_SPEAKER = re.compile(
    rf"^[ \t]*({'|'.join(_ROLES)})[ \t]*[:：]", re.MULTILINE | re.IGNORECASE | re.ASCII
)


def with_full_keys(data: dict[str, Any], synonyms: Mapping[str, str]) -> dict[str, Any]:
    if synonyms.keys().isdisjoint(data):
        return data.copy()
    full: dict[str, Any] = {}
    for key, value in data.items():
        name = synonyms.get(key, key)
        if name != key and (name in data or name in full):
            raise ValueError(
                msg(
                    "{key!r} is another name for {name!r}. Give only one of them.",
                    key=key,
                    name=name,
                )
            )
        full[name] = value
    return full


def full_turn(
    data: dict[str, Any], fields: Container[str], synonyms: Mapping[str, str]
) -> dict[str, Any]:
    """Return a turn's or a case's fields in full. A field with no value is as good as absent.

    An unknown key is kept, to be refused: `{input: Hi, there}` makes one of half the input.
    """
    given = {
        key: value
        for key, value in data.items()
        if value is not None or not (key in fields or key in synonyms or key in VALUE_KEYS)
    }
    data = with_full_keys(given, synonyms)
    for key in VALUE_KEYS:
        if key in data and isinstance(values := data.get("values", {}), dict):
            data["values"] = values | {key: data.pop(key)}
    if isinstance(data.get("input"), list) and "history" not in data:
        data |= _split_conversation(data["input"])
    for key in data.keys() & _EXPANDERS.keys():
        data[key] = _EXPANDERS[key](data[key])
    if not data.keys().isdisjoint(OWN_METRICS):
        data["metrics"] = _with_own_metrics(data)
    return data


def _with_own_metrics(data: dict[str, Any]) -> dict[str, Any]:
    """Move the keys that stand for metrics out of `data`. An empty one takes its setting away."""
    metrics = dict(data.get("metrics", {}))
    for key, (name, definition, setting) in OWN_METRICS.items():
        if key not in data:
            continue
        given = data.pop(key)
        if given:
            metrics[name] = definition | metrics.get(name, {}) | {setting: given}
        elif setting == "value":
            metrics.pop(name, None)
        elif name in metrics:
            metrics[name] = {
                each: value for each, value in metrics[name].items() if each != setting
            }
    return metrics


def full_tool(data: Any) -> Any:
    """Accept a bare name, and a call as OpenAI's API writes it."""
    if isinstance(data, str):
        return {"name": data}
    if not isinstance(data, dict):
        return data
    if data.keys() <= {"id", "type", "function"} and isinstance(data.get("function"), dict):
        data = data["function"]
    data = with_full_keys(data, TOOL_SYNONYMS)
    if isinstance(data.get("arguments"), str):
        data["arguments"] = parse_json(data["arguments"])
    return data


def _split_conversation(messages: list[Any]) -> dict[str, Any]:
    last = messages[-1] if messages else None
    if not isinstance(last, dict) or last.get("role") != "user":
        raise ValueError(msg("`input` must be text, or messages of which the last is the user's."))
    content = last.get("content")
    parts = content if isinstance(content, list) else []
    if not all(isinstance(part, dict) and part.keys() == {"type", "text"} for part in parts):
        raise ValueError(msg("the last message must be text. List its pictures under `images`."))
    return {"input": text_of(content)} | ({"history": messages[:-1]} if messages[:-1] else {})


def _text(value: Any) -> Any:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _names(value: Any) -> Any:
    if value is None:
        return []
    if isinstance(value, str):
        return [name.strip() for name in _LIST_SEPARATOR.split(value) if name.strip()]
    return [_text(item) for item in as_list(value)]


def _tool_names(value: Any) -> Any:
    if isinstance(value, str):
        return [] if value.strip() == _NONE else _names(_ARROW.sub(",", value))
    return _names(value)


def _history(value: Any) -> Any:
    """Read a transcript, in which each message starts a line with its speaker."""
    if not isinstance(value, str):
        return value
    before, *parts = _SPEAKER.split(value)
    if before.strip() not in ("", _NONE):
        raise ValueError(
            msg("`history` must be a list, or lines that start `user:` or `assistant:`.")
        )
    return [
        {"role": _ROLES[speaker.lower()], "content": text.strip()}
        for speaker, text in zip(parts[::2], parts[1::2], strict=True)
    ]


def full_mocks(value: Any) -> Any:
    if isinstance(value, dict) and "name" not in value:
        return [{"name": name, "result": result} for name, result in value.items()]
    return as_list(value)


def _keep_spelling(value: Any) -> Any:
    """`1.50` stays that text, which a metric that wants a number reads as one."""
    if isinstance(value, list):
        return [str(item) if isinstance(item, WrittenNumber) else item for item in value]
    return str(value) if isinstance(value, WrittenNumber) else value


def _values(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return {key: _keep_spelling(value) for key, value in values.items()}


def _metrics(metrics: Any) -> Any:
    if isinstance(metrics, dict) and not isinstance(metrics.get("type"), str):
        return {name: _settings(settings) for name, settings in metrics.items()}
    named: dict[str, Any] = {}
    for item in _names(metrics):
        name, settings = _named_metric(item)
        if name in named:
            raise ValueError(
                msg("two metrics are named {name!r}. Give each its own `name`.", name=name)
            )
        # Several checks of one type are told apart by number.
        stem, number = settings.get("type"), 1
        name = name or stem
        while name in named:
            number += 1
            name = f"{stem}_{number}"
        named[name] = settings
    return named


def _named_metric(item: Any) -> tuple[Any, dict[str, Any]]:
    match item:
        case str():
            return item, {}
        case {"name": str(name)}:
            return name, _settings({key: item[key] for key in item if key != "name"})
        case {"type": str()}:
            return None, _settings(item)
        case dict() if len(item) == 1:
            [(name, settings)] = item.items()
            return name, _settings(settings)
    raise ValueError(msg("each of the `metrics` needs a `name` or a `type`."))


def _settings(settings: Any) -> dict[str, Any]:
    if settings is None:
        return {}
    return dict(_values(settings if isinstance(settings, dict) else {"value": settings}))


def _level(value: Any) -> Any:
    return "L" + str(value).strip().upper().removeprefix("L")


def _yes_or_no(value: Any) -> Any:
    return {"是": True, "否": False}.get(value, value) if isinstance(value, str) else value


_EXPANDERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("id", "input", "reference", "scenario", "difficulty", "notes"), _text),
    "tags": _names,
    **dict.fromkeys(("expected_tools", "forbidden_tools", "read_only"), _tool_names),
    "history": _history,
    "should": lambda value: value.strip() if isinstance(value, str) else value,
    "images": as_list,
    "mocks": full_mocks,
    "values": _values,
    "metrics": _metrics,
    "level": _level,
    "core": _yes_or_no,
    "split": lambda value: str(value).strip().lower(),
    "arguments": lambda value: list(map(_text, value)) if isinstance(value, list) else value,
}
