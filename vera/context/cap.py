"""The cap on arrival: no result or attachment may fill the window by itself."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from vera.config.policy import BYTES_PER_TOKEN, Policy
from vera.context.failures import troubled
from vera.context.tokens import count
from vera.messages import markers
from vera.messages.tooling import ToolOutput
from vera.store.outputs import Outputs
from vera.text import clean

_SMALLEST = 400  # bytes: below this a cut result would be all marker
_AROUND_TROUBLE = range(-2, 4)  # lines, as a failure's cause stands just before it and its detail just after


class Capped(Struct, frozen=True):
    """What the model is shown. `span` and `whole` are as in ToolOutput, and true of this text."""

    text: str
    saved: str = ""
    span: tuple[int, int] | None = None
    whole: bool = False


def result_limit(policy: Policy) -> int:
    """In bytes. However high the setting, a result must leave room for the request around it."""
    return min(policy.ceiling_bytes, policy.working_window * BYTES_PER_TOKEN // 2)


class Batch:
    """The results of one step share a limit; what a small one leaves unused goes to the others."""

    def __init__(self, policy: Policy, size: int, outputs: Outputs | None) -> None:
        self._each = result_limit(policy)
        self._left = max(self._each, min(policy.budget_bytes, policy.working_window * BYTES_PER_TOKEN // 4))
        self._waiting = size
        self._outputs = outputs

    def cap(self, output: ToolOutput, later: Sequence[ToolOutput] = ()) -> Capped:
        """`later` holds those of the batch's remaining results that are known already."""
        share = self._left // max(self._waiting, 1)
        self._waiting -= 1
        unknown = max(self._waiting - len(later), 0)
        promised = sum(min(len(other.text), share) for other in later) + unknown * share // 2
        capped = cap(output, max(min(self._each, self._left - promised), min(self._each, _SMALLEST)), self._outputs)
        self._left -= len(capped.text.encode())
        return capped


def cap(output: ToolOutput, limit: int, outputs: Outputs | None) -> Capped:
    """Clean the output, and shorten it if it is over `limit` bytes or their worth in tokens."""
    body = clean(output.text)
    status = f"\n{clean(output.status)}" if output.status else ""
    uncut = (body.rstrip("\n") + status).lstrip("\n") if status else body
    if not output.spill and _excess(uncut, limit) <= 1:
        return Capped(uncut or "(empty)", "", output.span, output.whole)
    if output.effect == "read" and output.span and (start := _start_of_file(output, body, limit)):
        return start
    saved, where = _save(body, output, outputs)
    most = limit if output.spill else len(body) - 1
    text = _fitted(lambda size: _ends_and_trouble(output, body, size, where) + status, most, limit)
    if output.effect == "read":  # with a hole in it, it is a copy of no part of the file
        return Capped(text, saved)
    return Capped(text, saved, output.span, output.whole)


def _excess(text: str, limit: int) -> float:
    """How many times over the limit `text` is, in bytes or in tokens."""
    size = len(text.encode())
    if size > limit or size * BYTES_PER_TOKEN <= limit:
        return size / limit
    return max(size, count(text) * BYTES_PER_TOKEN) / limit


def _fitted(shortened: Callable[[int], str], most: int, limit: int) -> str:
    """The text that `shortened` makes of as many characters as fit, up to `most`."""
    size = min(most, limit)
    while (excess := _excess(text := shortened(size), limit)) > 1 and size:
        size = int(size / excess * 0.98)
    return text


def _start_of_file(output: ToolOutput, body: str, limit: int) -> Capped | None:
    """Whole lines, and where to go on. None if not even one fits."""
    assert output.span
    first, lines_in_file = output.span[0], output.file_lines or output.span[1]

    def shortened(size: int) -> str:
        head = body[: body.rfind("\n", 0, size) + 1]
        return head + markers.part_of_file(first, first + head.count("\n") - 1, lines_in_file, stopped_early=True)

    text = _fitted(shortened, len(body) - 1, limit)
    lines = text.count("\n")
    return Capped(text, span=(first, first + lines - 1)) if lines else None


def _ends_and_trouble(output: ToolOutput, body: str, size: int, where: str) -> str:
    """About `size` characters: the lines that tell of a failure take up to half, and the two ends share the rest."""
    spill = output.spill
    end = clean(spill.tail) if spill else body
    lines = body.split("\n")
    first = output.span[0] if output.span else 1
    last = first - 1 + (spill.lines if spill else len(lines) - body.endswith("\n"))

    def ends(room: int) -> tuple[str, str, range]:
        head, tail = _head(body, room * 2 // 5), _tail(end, room * 3 // 5)  # a verdict comes at the end
        return head, tail, range(first + head.count("\n"), last + 1 - (tail.count("\n") + 1 if tail else 0))

    between = ends(size // 2)[2]
    middle = lines[between.start - first : between.stop - first] if output.effect == "ran" else []
    trouble = _trouble(middle, between.start, size // 2)
    head, tail, gap = ends(size - sum(len(line) + 1 for line in trouble.values()))
    parts, shown = [head.removesuffix("\n")], gap.start - 1
    for number, line in sorted(trouble.items()):
        if number in gap:
            if number > shown + 1:
                parts.append(markers.cut(shown + 1, number - 1))
            parts.append(line)
            shown = number
    return "\n".join((*parts, markers.cut(shown + 1, gap.stop - 1, where), tail))


def _trouble(lines: Sequence[str], first: int, room: int) -> dict[int, str]:
    """By number: as many lines that tell of a failure as fit, and then the lines around them."""
    found = troubled(lines)
    chosen: dict[int, str] = {}
    for index in (*found, *(index + offset for index in found for offset in _AROUND_TROUBLE)):
        if 0 <= index < len(lines) and first + index not in chosen and len(lines[index]) < room:
            chosen[first + index] = lines[index]
            room -= len(lines[index]) + 1
    return chosen


def _save(body: str, output: ToolOutput, outputs: Outputs | None) -> tuple[str, str]:
    spill = output.spill
    if spill and spill.path:
        return spill.path, f"{'all of it' if spill.complete else 'the first part'} is in {spill.path}"
    if spill or outputs is None:
        return "", "it could not be saved"
    try:
        path = str(outputs.keep(body.encode()))
    except OSError as error:
        return "", f"it could not be saved: {error.strerror}"
    return path, f"all of it is in {path}"


def _head(text: str, size: int) -> str:
    """The start, in whole lines unless that would lose most of it."""
    end = text.rfind("\n", size // 2, size) + 1
    return text[: end or size]


def _tail(text: str, size: int) -> str:
    part = text[max(len(text) - size, 0) :].rstrip("\n")
    return part[part.find("\n", 0, size // 2) + 1 :]
