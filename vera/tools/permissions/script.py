"""A shell command, parsed into the simple commands that it would run.

The grammar is tree-sitter-bash's. It is made for editors and forgives much, so a script counts as plain only if
every one of its characters is accounted for by syntax on which the grammar and bash agree.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_MOST_OPERATORS = 2000  # the grammar takes quadratic time over a run of them that ends in an error
_JOINING = frozenset(("program", "list", "pipeline", "subshell", "redirected_statement"))
_OPERATORS = frozenset(("&&", "||", ";", "|", "|&", "&", "(", ")"))
_AFTER_COMMAND = re.compile(
    rb"(?P<redirects>(?:[ \t]*+[\d&]?[<>]++&?[ \t]*+[\w/.-]++)*+)[ \t]*(?P<operator>&&|\|[|&]?|[;\n&]|)"
)
_GAP = re.compile(rb"(?:[ \t\n]| \\\n)*")
_GAP_IN_COMMAND = re.compile(rb"[ \t](?:[ \t]|\\\n)*")

# One part of a word in which the shell substitutes nothing but an exit status.
_PART = re.compile(
    r"""(?P<bare>(?:[^\s\x00-\x1f'"\\$`()<>|&;\[\]]|\$\?)++)|\\(?P<escaped>[^\n])|'(?P<single>[^']*)'"""
    r"""|"(?P<double>(?:[^"$`\\]|\\[^\n]|\$(?=["\s|)?\\]))*+)\""""
)
# The two ways in which models write a commit message.
_LINES = r"<<[ ]?'(?P<end>\w+)'\n(?P<text>(?:(?![ \t]*(?P=end))[^\n]*\n)*+)(?P=end)"
_QUOTED_TEXT = re.compile(rf'''"\$\(cat {_LINES}\n *\)"''')
_MESSAGE_ON_STDIN = re.compile(rf"(?P<head>[^#<]* -F -) {_LINES}\n*")
# Bash 3, which macOS has, ends a substitution at a stray `)` even in a here-document, and may then run what follows.
_SAFE_IN_OLD_BASH = re.compile(r"""[^"$`\\]*|(?:[^()]|(?<!\\)\([^()'"`\\#\n]*\))*+""")
_HARMLESS_REDIRECT = re.compile(r"[012]?>&[ \t]*[012]|(?:[12&]?>>?|<)[ \t]*/dev/null")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=", re.ASCII)


class Word(Struct, frozen=True):
    text: str  # without its quotes
    source: str
    is_fixed: bool = True  # False if the shell would substitute something, other than file names or `~`
    is_pattern: bool = False


class Piece(Struct, frozen=True):
    """One simple command."""

    words: tuple[Word, ...]
    assignments: tuple[Word, ...] = ()
    followed_by: str = ""  # the operator after it
    hides_errors: bool = False  # with 2>/dev/null

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(word.text for word in self.words)


class ShellScript(Struct, frozen=True):
    command: str
    pieces: tuple[Piece, ...]  # at any depth, in the order in which they are written
    is_plain: bool  # only chains and pipes of fixed words, with no file redirected
    has_subshell: bool = False  # `( )` or `&`, after which a `cd` no longer holds
    has_pipe: bool = False
    is_too_long: bool = False  # to be parsed, so nothing is known of it

    @property
    def pipelines(self) -> list[list[Piece]]:
        """A command that stands alone is a pipeline of one."""
        found: list[list[Piece]] = []
        for piece in self.pieces:
            if found and found[-1][-1].followed_by in ("|", "|&"):
                found[-1].append(piece)
            else:
                found.append([piece])
        return found


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def parse(command: str) -> ShellScript:
    if found := _MESSAGE_ON_STDIN.fullmatch(command):
        head = _parse(found["head"])
        if head.is_plain and head.pieces[-1].texts[:2] == ("git", "commit"):  # to other programs, such text may be code
            return replace(head, command=command)
    return _parse(command)


def _parse(command: str) -> ShellScript:
    if sum(map(command.count, ("|", "<<", "=("))) > _MOST_OPERATORS:
        return ShellScript(command, (), is_plain=False, is_too_long=True)
    source = command.encode(errors="replace")
    root = _parser().parse(source).root_node
    nodes = list(_descendants(root))
    pieces = tuple(_piece(node, source) for node in nodes if node.type == "command")
    is_plain = (
        not root.has_error
        and b"\0" not in source
        and _is_plain(root, source)
        and all(piece.words and all(w.is_fixed for w in piece.assignments + piece.words) for piece in pieces)
    )
    kinds = {node.type for node in nodes}
    return ShellScript(command, pieces, is_plain and bool(pieces), bool(kinds & {"subshell", "&"}), "pipeline" in kinds)


def _descendants(root: "Node") -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def _text(node: "Node", source: bytes) -> str:
    return source[node.start_byte : node.end_byte].decode(errors="replace")


def _is_plain(root: "Node", source: bytes) -> bool:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        children = node.children
        start, end = (0, len(source)) if node == root else node.byte_range
        edges = [start, *(edge for child in children for edge in child.byte_range), end]
        gaps = [source[left:right] for left, right in zip(edges[::2], edges[1::2], strict=True)]
        if node.type in _JOINING:
            is_understood = all(map(_GAP.fullmatch, gaps))
            waiting += children
        elif node.type == "command":
            is_understood = all(map(_GAP_IN_COMMAND.fullmatch, gaps[1:-1])) and not gaps[0] + gaps[-1]
        elif node.type == "file_redirect":
            is_understood = bool(_HARMLESS_REDIRECT.fullmatch(_text(node, source)))
            is_understood &= source[node.start_byte - 1 : node.start_byte] in b" \t"
        elif node.type == "comment":
            is_understood = source[max(node.start_byte - 1, 0) : node.start_byte] in b" \t\n"
        else:
            is_understood = node.type in _OPERATORS
        if not is_understood:
            return False
    return b"((" not in source or not any(child.type == "subshell" for child in _descendants(root))


def _piece(node: "Node", source: bytes) -> Piece:
    words = [_word(_text(child, source)) for child in node.children]
    count = next((index for index, word in enumerate(words) if not _ASSIGNMENT.match(word.source)), len(words))
    after = _AFTER_COMMAND.match(source, node.end_byte)
    assert after
    hides_errors = b"2>/dev/null" in after["redirects"].replace(b" ", b"")
    return Piece(tuple(words[count:]), tuple(words[:count]), after["operator"].decode(), hides_errors)


def _word(source: str) -> Word:
    if (quoted := _QUOTED_TEXT.fullmatch(source)) and _SAFE_IN_OLD_BASH.fullmatch(quoted["text"]):
        return Word(quoted["text"].rstrip("\n"), source)
    texts, bare, position = [], "", 0
    while part := _PART.match(source, position):
        kind, position = part.lastgroup or "", part.end()
        texts.append(re.sub(r'\\([$`"\\])', r"\1", part[kind]) if kind == "double" else part[kind])
        bare += part[kind] if kind == "bare" else "_"
    text = "".join(texts) + source[position:].strip("\"'")
    is_fixed = position == len(source) and not source.startswith("#") and not _expands_braces(bare)
    return Word(text, source, is_fixed, is_pattern="*" in bare or "?" in bare.replace("$?", ""))


def _expands_braces(bare: str) -> bool:
    inside = bare.partition("{")[2].rpartition("}")[0]
    return "," in inside or ".." in inside
