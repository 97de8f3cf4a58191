"""The cap on arrival: no result or attachment may fill the window by itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from vera.config.policy import BYTES_PER_TOKEN, Policy
from vera.context.tokens import count
from vera.messages.tooling import ToolOutput
from vera.store.outputs import Outputs
from vera.text import clean

_SMALLEST = 400  # bytes: below this a cut result would be all marker


@dataclass(frozen=True, slots=True)
class Capped:
    text: str
    saved: str = ""


def result_limit(policy: Policy) -> int:
    """In bytes. However high the setting, a result must leave room for the request around it."""
    return min(policy.ceiling_bytes, policy.share(0.5) * BYTES_PER_TOKEN)


class Batch:
    """The results of one step share a limit; what a small one leaves unused goes to the others."""

    def __init__(self, policy: Policy, size: int, outputs: Outputs) -> None:
        self._each = result_limit(policy)
        self._left = max(self._each, min(policy.budget_bytes, policy.share(0.25) * BYTES_PER_TOKEN))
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


def _excess(text: str, limit: int) -> float:
    """How many times over the limit `text` is, in bytes or in tokens."""
    size = len(text.encode())
    if size > limit or size * BYTES_PER_TOKEN <= limit:
        return size / limit
    return max(size, count(text) * BYTES_PER_TOKEN) / limit


def cap(output: ToolOutput, limit: int, outputs: Outputs) -> Capped:
    """Clean the output and, if it is over `limit` bytes or their worth in tokens, keep its two ends."""
    body, spill = clean(output.text), output.spill
    status = f"\n{clean(output.status)}" if output.status else ""
    whole = (body.rstrip("\n") + status).lstrip("\n") if status else body
    if not spill and _excess(whole, limit) <= 1:
        return Capped(whole or "(empty)")
    saved, where = _save(body, output, outputs)
    end = clean(spill.tail) if spill else body
    lines = spill.lines if spill else body.count("\n") + (not body.endswith("\n"))
    first = output.span[0] if output.span else 1
    # A file is read from its start; a command's verdict comes at its end.
    head_share = 0.8 if output.effect == "read" else 0.4
    keep = limit if spill else min(limit, len(body) - 1)
    while True:
        head, tail = _head(body, int(keep * head_share)), _tail(end, int(keep * (1 - head_share)))
        gap = first + head.count("\n"), first + lines - 1 - (tail.count("\n") + 1 if tail else 0)
        cut = f"lines {gap[0]}-{gap[1]}" if gap[0] < gap[1] else "the middle"
        text = f"{head.removesuffix(chr(10))}\n[cut {cut}; {where}]\n{tail}{status}"
        if (excess := _excess(text, limit)) <= 1 or not keep:
            return Capped(text, saved)
        keep = int(keep / excess * 0.98)


def _save(body: str, output: ToolOutput, outputs: Outputs) -> tuple[str, str]:
    if (spill := output.spill) and not spill.path:
        return "", "it could not be saved"
    if spill:
        return spill.path, f"{'all of it' if spill.complete else 'the first part'} is in {spill.path}"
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
