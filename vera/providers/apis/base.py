"""What every wire format provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from vera.messages.chat import Request, ToolSpec, Usage
from vera.providers.draft import Draft, whole_number
from vera.providers.endpoints import Endpoint
from vera.providers.survey import Served

Json = dict[str, Any]


class Reader(ABC):
    """Turns one stream's events into a draft. An error event raises Complaint."""

    bound = False  # whether what is kept holds only while the history before it is unchanged

    def __init__(self, draft: Draft) -> None:
        self.draft = draft

    @abstractmethod
    def read(self, event: Any) -> None: ...

    @abstractmethod
    def kept(self) -> Json:
        """What must be sent back with this reply in later requests."""


class Dialect(ABC):
    """Servers differ within one API. A quirk is known from the address, or learnt when a request is refused."""

    reader: ClassVar[type[Reader]]
    route: ClassVar[str]
    symptoms: ClassVar[Mapping[str, str]] = {}  # each quirk, and the complaint that reveals it

    def __init__(self, endpoint: Endpoint, served: Served) -> None:
        self.endpoint = endpoint
        self.served = served
        self.quirks: set[str] = set()

    @property
    def path(self) -> str:
        return self.endpoint.path + self.route

    @abstractmethod
    def body(self, request: Request, cap: int | None, window: int | None) -> Json:
        """The request as JSON. `cap` limits the reply; None leaves that to the server, if the API allows."""

    def adapt(self, complaint: str, request: Request) -> None:
        """Take on the first new quirk that `complaint` reveals, if any."""
        for name, symptom in self.symptoms.items():
            quirk = name.format(effort=request.effort)
            if quirk not in self.quirks and re.search(symptom, complaint, re.IGNORECASE):
                self.quirks.add(quirk)
                return

    def openai_effort(self, request: Request) -> str | None:
        """Models differ in which levels they take, so each is given up on its own."""
        if f"no {request.effort} effort" in self.quirks:
            return None
        return "none" if request.effort == "off" else request.effort


def present(**fields: Any) -> Json:
    """The fields that have something in them."""
    return {name: value for name, value in fields.items() if value}


def function(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def openai_usage(counts: Json, given: str, written: str) -> Usage | None:
    """Both of OpenAI's APIs report the same figures, under the names `given` and `written`."""
    tokens, details = whole_number(counts.get(given)), counts.get(f"{given}_details") or {}
    cached, cost = details.get("cached_tokens", counts.get("prompt_cache_hit_tokens")), counts.get("cost")
    if not tokens:
        return None
    return Usage(
        input=tokens,
        # Gemini counts reasoning in the total alone.
        output=max(whole_number(counts.get(written)), whole_number(counts.get("total_tokens")) - tokens),
        cached=None if cached is None else whole_number(cached),
        cache_written=whole_number(details.get("cache_write_tokens")),
        cost=float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else None,
    )
