"""Token counts, from OpenAI's cl100k_base table, which ships beside this file."""

from functools import cache
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING

from vera.messages.chat import Image

if TYPE_CHECKING:
    import tiktoken

PER_MESSAGE = 4  # what chat templates add around each message and call

# tiktoken is quadratic in an unbroken run of characters, and panics on a very long one.
_CHUNK = 4096
_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)


@cache
def _encoding() -> "tiktoken.Encoding":
    import gzip
    from binascii import a2b_base64

    import tiktoken

    words = gzip.decompress(Path(__file__).with_name("cl100k_base.tiktoken.gz").read_bytes()).split()
    ranks = dict(zip(map(a2b_base64, words[::2]), map(int, words[1::2]), strict=True))
    return tiktoken.Encoding("cl100k_base", pat_str=_PATTERN, mergeable_ranks=ranks, special_tokens={})


def count(text: str) -> int:
    return sum(len(_encoding().encode_ordinary(text[at : at + _CHUNK])) for at in range(0, len(text), _CHUNK))


def guess(text: str) -> int:
    """A count that errs high and needs no table."""
    beyond_ascii = len(text.encode()) - len(text)
    return ceil(len(text) / 3.3 + beyond_ascii * 0.7)


def image_tokens(images: tuple[Image, ...]) -> int:
    """By Anthropic's rule, the dearest of the large providers'."""
    return sum(ceil(image.width / 28) * ceil(image.height / 28) for image in images)
