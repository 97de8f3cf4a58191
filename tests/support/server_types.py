"""What a test sees of a request and says about the reply, in a form that belongs to no API."""

import gzip
import threading
from base64 import b64decode
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.resources import files

import tiktoken

IMAGE_TOKENS = 100
_WORDS = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"  # noqa: E501


@cache
def _encoding():
    table = gzip.decompress((files("vera.context") / "cl100k_base.tiktoken.gz").read_bytes())
    ranks = {b64decode(token): int(rank) for token, rank in map(bytes.split, table.splitlines())}
    return tiktoken.Encoding("server", pat_str=_WORDS, mergeable_ranks=ranks, special_tokens={})


@lru_cache(maxsize=4096)
def count(text):
    """The server's own count, which owes nothing to the code under test."""
    return sum(len(_encoding().encode_ordinary(text[at : at + 4000])) for at in range(0, len(text), 4000))


class Invalid(Exception):
    """A request that the real API answers with a 400."""


def require(condition, message):
    if not condition:
        raise Invalid(message)


@dataclass
class Call:
    id: str
    name: str
    arguments: str


@dataclass
class Message:
    role: str  # user, assistant or tool
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    images: list[str] = field(default_factory=list)  # base64
    call_id: str = ""
    reasoning: str = ""
    marked: bool = field(default=False, compare=False)  # carries a cache breakpoint

    @property
    def content(self):
        return "\n".join(filter(None, [self.reasoning, self.text, *(f"{c.name} {c.arguments}" for c in self.calls)]))


@dataclass
class Seen:
    """One request for a reply."""

    body: dict
    system: str
    tools: dict[str, dict]
    messages: list[Message]
    cap: int | None = None
    system_marked: bool = False
    headers: dict[str, str] = field(default_factory=dict)  # names in lower case
    size: int = 0  # bytes
    tokens: int = 0
    cached: int = 0
    hung_up: threading.Event = field(default_factory=threading.Event)  # the client left before the reply ended

    @property
    def text(self):
        return "\n".join([self.system, *(message.content for message in self.messages)])

    @property
    def last(self):
        return self.messages[-1]

    @property
    def images(self):
        return [image for message in self.messages for image in message.images]


@dataclass
class Canned:
    """A reply. A plain string stands for `Canned(text)`."""

    text: str = ""
    calls: list[tuple[str, dict | str]] = field(default_factory=list)  # a string is sent as it is
    reasoning: str = ""
    finish: str = "stop"  # or length
    status: int = 200  # any other sends `body`, or else `text` as the API's error message
    body: dict | list | str | bytes | None = None  # sent in place of the stream, whatever the status
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0  # seconds before the first byte
    hold: threading.Event | None = None  # nothing is sent until this is set
    drop: bool = False  # the connection closes before the finish signal
    stall: bool = False  # the stream goes silent before the finish signal
    error: str | None = None  # an error event takes the place of the finish signal
    piece: int = 20  # characters in each event
    pause: float = 0  # seconds between events

    def pieces(self, text):
        return [text[at : at + self.piece] for at in range(0, len(text), self.piece)]
