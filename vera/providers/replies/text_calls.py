"""Calls that a model wrote and its server did not parse, and text that only looks like a call."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from vera.messages.chat import AssistantMessage, Request

Written = tuple[str, dict[str, Any]]  # a tool's name and its arguments

_MOST_STARTS = 200  # places at which a call is tried, so that time stays in step with length
_NAME = r"([\w.-]{1,80})"
_MARK = re.compile(r"<tool_call>|<function=|\[TOOL_CALLS\]|(?:<\|start\|>assistant ?)?(?:to=functions\.|<\|channel\|>)")
_SPACE = re.compile(r"\s*")
_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})(.*)", re.MULTILINE)
_JSON = json.JSONDecoder(strict=False)  # models put real line breaks in strings

_HERMES = re.compile(r"<tool_call>\s*")
_QWEN = re.compile(rf"(?:<tool_call>\s*)?<function={_NAME}>")
_QWEN_KEY, _QWEN_END = re.compile(rf"\s*<parameter={_NAME}>"), re.compile(r"\s*</function>(\s*</tool_call>)?")
_GLM = re.compile(rf"<tool_call>\s*{_NAME}")
_GLM_KEY, _GLM_END = re.compile(rf"\s*<arg_key>{_NAME}</arg_key>\s*<arg_value>"), re.compile(r"\s*</tool_call>")
_MISTRAL = re.compile(rf"\[TOOL_CALLS\]\s*{_NAME}(?:\[CALL_ID\]\w+)?\[ARGS\]\s*")
_MISTRAL_LIST = re.compile(r"\[TOOL_CALLS\]\s*(?=\[)")
_HARMONY = re.compile(
    rf"(?:<\|start\|>assistant ?)?(?:<\|channel\|>\w+ )?to=functions\.{_NAME}[^{{}}\n]{{0,60}}?<\|message\|>\s*"
)
_JSON_NAME = re.compile(rf"""["'](?:name|tool|function|tool_name)["']\s*:\s*["']{_NAME}["']""")
_JSON_ARGUMENTS = re.compile(r"""["'](?:arguments|parameters|args)["']\s*:\s*["']?\{(?!\s*"type":\s*"object")""")
_ESCAPED = re.compile(r"\\+u([0-9a-fA-F]{4})")
_NOT_LETTERS = re.compile(r"\\+[bfnrt]|[^a-zA-Z]")


def trailing_calls(text: str, request: Request) -> tuple[str, list[Written]]:
    """The text before them, and the calls in a known tag syntax that end `text` outside any code fence."""
    start = len(text)
    calls: list[Written] = []
    for _, mark in zip(range(_MOST_STARTS), _MARK.finditer(text), strict=False):
        start = mark.start()
        if not _is_in_code(text[:start]) and (calls := _calls_to_the_end(text, start, request)):
            break
    return (text[:start].rstrip(), calls) if calls else (text, [])


def inputs_of(request: Request) -> list[str]:
    return [request.system, *(m.text for m in request.messages if not isinstance(m, AssistantMessage))]


def is_quoted(call: Written, inputs: Iterable[str]) -> bool:
    """Whether one of `inputs` holds this call, however it is spaced, numbered or escaped there."""
    name, arguments = call
    parts = [_letters(part if isinstance(part, str) else json.dumps(part)) for part in (name, *arguments.values())]
    with_calls = (text for text in inputs if _MARK.search(text) or _JSON_ARGUMENTS.search(text))
    return any(all(part in letters for part in parts) for letters in map(_letters, with_calls))


def looks_like_call(text: str, is_tool: Callable[[str], bool]) -> bool:
    """Whether `text` names a tool in any syntax of a call: tagged, JSON, or a line such as read("a.py")."""
    patterns = [_QWEN, _GLM, _MISTRAL, _HARMONY, *([_JSON_NAME] if _JSON_ARGUMENTS.search(text) else [])]
    names = [match[1] for pattern in patterns for match in pattern.finditer(text)]
    if bare := re.fullmatch(rf"(?:```\w*\n)?{_NAME}\(.*\)(?:\n```)?", text.strip()):
        names.append(bare[1])
    return any(map(is_tool, names))


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", _ESCAPED.sub(lambda escape: chr(int(escape[1], 16)), text))


def _is_in_code(before: str) -> bool:
    """Whether what follows `before` is fenced, between backticks, indented as code or in a quotation."""
    fence = ""
    for marks, rest in _FENCE.findall(before):
        if not fence and "`" not in rest:
            fence = marks
        elif marks.startswith(fence) and not rest.strip():
            fence = ""
    line = before.rpartition("\n")[2]
    return bool(fence or line.count("`") % 2 or line.startswith(("    ", "\t", ">")))


def _calls_to_the_end(text: str, at: int, request: Request) -> list[Written]:
    calls: list[Written] = []
    while at < len(text):
        if not (found := _json_calls(text, at) or _tagged_call(text, at, request)):
            return []
        calls += found[0]
        at = _after_space(text, found[1])
    return calls


def _after_space(text: str, at: int) -> int:
    match = _SPACE.match(text, at)
    return match.end() if match else at


def _json_calls(text: str, at: int) -> tuple[list[Written], int] | None:
    """Hermes, Mistral and gpt-oss. A closing tag may be missing: it is often the server's stop word."""
    for opening, closing in ((_HERMES, "</tool_call>"), (_MISTRAL, ""), (_MISTRAL_LIST, ""), (_HARMONY, "<|call|>")):
        if not (match := opening.match(text, at)):
            continue
        try:
            value, end = _JSON.raw_decode(text, match.end())
            if opening.groups:
                value = {"name": match[1], "arguments": value}
            calls = list(map(_written, value if isinstance(value, list) else [value]))
        except (ValueError, RecursionError):
            return None
        end = _after_space(text, end)
        return calls, end + len(closing) if text.startswith(closing, end) else end
    return None


def _written(call: Any) -> Written:
    match call:
        case {"name": str(name), "arguments": dict(given)} | {"name": str(name), "parameters": dict(given)}:
            return name, given
        case {"name": str(name), "arguments": str(encoded)} if isinstance(given := _JSON.decode(encoded), dict):
            return name, given
    raise ValueError("not a call")


def _tagged_call(text: str, at: int, request: Request) -> tuple[list[Written], int] | None:
    """Qwen and GLM, which tag each argument and give its value no type."""
    for opening, key, value_end, closing in (
        (_QWEN, _QWEN_KEY, "</parameter>", _QWEN_END),
        (_GLM, _GLM_KEY, "</arg_value>", _GLM_END),
    ):
        if not (named := opening.match(text, at)):
            continue
        arguments, end = {}, named.end()
        while (given := key.match(text, end)) and (stop := text.find(value_end, given.end())) >= 0:
            value = text[given.end() : stop]
            if opening is _QWEN:  # it puts each value on lines of its own
                value = value.removeprefix("\n").removesuffix("\n")
            arguments[given[1]] = _typed(value, named[1], given[1], request)
            end = stop + len(value_end)
        if closed := closing.match(text, end):
            return [(named[1], arguments)], closed.end()
    return None


def _typed(value: str, tool: str, key: str, request: Request) -> Any:
    """A value stays text unless the tool's definition says that it is something else."""
    definitions = {spec.name: spec.parameters.get("properties", {}) for spec in request.tools}
    if definitions.get(tool, {}).get(key, {}).get("type", "string") == "string":
        return value
    try:
        return _JSON.decode(value.lower() if value in ("True", "False") else value)
    except (ValueError, RecursionError):
        return value
