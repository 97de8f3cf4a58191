"""Syntax colour for source code."""

from functools import cache, lru_cache
from pathlib import PurePath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.util import ClassNotFound

from vera.tui.transcript.styled import Styled, split_lines

_TOKEN_STYLES = {
    "Token.Comment": "aside",
    "Token.Keyword": "secondary",
    "Token.Operator.Word": "secondary",
    "Token.Literal.String": "success",
    "Token.Literal.Number": "warning",
    "Token.Name.Builtin": "accent",
    "Token.Name.Class": "primary",
    "Token.Name.Decorator": "primary",
    "Token.Name.Function": "primary",
    "Token.Name.Tag": "primary",
    "Token.Generic.Inserted": "success",
    "Token.Generic.Deleted": "error",
}


@lru_cache(maxsize=256)
def language_of(path: str) -> str:
    lexer = find_lexer_class_for_filename(PurePath(path).name)
    return lexer.aliases[0] if lexer and lexer.aliases else ""


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return find_lexer_class_by_name(language)(stripnl=False, ensurenl=True)
    except ClassNotFound:
        return None


@cache
def _token_style(token: object) -> str:
    return next((style for kind, style in _TOKEN_STYLES.items() if str(token).startswith(kind)), "")


def highlight(code: str, language: str) -> list[Styled]:
    """One styled line for each line of `code`, with exactly its text."""
    if lexer := _lexer(language):
        spans = [(text, _token_style(token)) for token, text in lexer.get_tokens(code + "\n")]
        if "".join([text for text, _ in spans]) == code + "\n":  # a few lexers drop or reorder what they do not expect
            return split_lines(spans)[:-1]
    return split_lines([(code, "")])
