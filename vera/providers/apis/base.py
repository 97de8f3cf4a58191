"""What every wire format provides."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

from vera.config.schema import Api
from vera.messages.chat import Request, ToolSpec, Usage
from vera.providers.client import ApiClient, Framing, server_sent_events
from vera.providers.endpoints import Endpoint, Key
from vera.providers.replies.builder import ReplyBuilder, whole_number
from vera.providers.served import Served, by_name, from_entry
from vera.providers.timeouts import Timeouts

Json = dict[str, Any]


class Reader(ABC):
    """Turns one stream's events into a builder. An error event raises ErrorResponse."""

    bound = False  # whether what is kept holds only while the history before it is unchanged

    def __init__(self, builder: ReplyBuilder) -> None:
        self.builder = builder

    @abstractmethod
    def read(self, event: Any) -> None: ...

    @abstractmethod
    def kept(self) -> Json:
        """What must be sent back with this reply in later requests."""


class Dialect(ABC):
    """One API: its headers, its list of models, its requests and the framing of its replies.

    Servers differ within one API. A quirk is known from the address, or learnt when a request is refused.
    """

    summary: ClassVar[str]  # which servers to choose it for
    reader: ClassVar[type[Reader]]
    route: ClassVar[str]
    symptoms: ClassVar[Mapping[str, str]] = {}  # each quirk, and the complaint that reveals it
    timeouts: ClassVar[Timeouts | None] = None  # if the API itself calls for other waits than the usual
    is_imitated: ClassVar[bool] = True  # local servers speak it too, and must be told apart by their own pages

    def __init__(self, endpoint: Endpoint, served: Served) -> None:
        self.endpoint = endpoint
        self.served = served
        self.quirks: set[str] = set()

    @staticmethod
    def headers(key: Key) -> dict[str, str]:
        return {"Authorization": f"Bearer {key.value}"} if key.value else {}

    @staticmethod
    def assumed(name: str, api: Api) -> Served:
        """What holds for a model of which the server has said nothing."""
        return Served(name, api)

    @classmethod
    async def models(cls, client: ApiClient) -> list[Served]:
        entries = by_name(await client.page(f"{client.endpoint.path}/models"), "data", "id")
        return [from_entry(name, client.endpoint.api, entry) for name, entry in entries.items()]

    @classmethod
    async def behind_imitation(cls, client: ApiClient, listed: list[Served]) -> list[Served]:
        """Its models, if a server that was given with another API is better spoken to in this one."""
        return []

    @classmethod
    async def alias(cls, client: ApiClient, name: str, listed: Collection[str]) -> Served | None:
        """The model that the server knows by `name`, although it lists it under another."""
        return None

    @classmethod
    async def details(cls, client: ApiClient, model: Served) -> Served:
        """With what only a question about this one model reveals."""
        return model

    @classmethod
    async def loaded_window(cls, client: ApiClient, model: Served) -> int | None:
        """The window of a model that has just answered, if the API has a page for that."""
        return None

    @property
    def framing(self) -> Framing:
        return server_sent_events

    @property
    def path(self) -> str:
        return self.endpoint.path + self.route

    @abstractmethod
    def body(self, request: Request, cap: int | None, window: int | None) -> Json:
        """The request as JSON. `cap` limits the reply; None leaves that to the server, if the API allows."""

    def constrained(self, body: Json, schema: Json | None) -> Json:
        """`body`, with its reply held to `schema` and with no sampling: code and JSON must be exact, and do repeat."""
        return body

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
