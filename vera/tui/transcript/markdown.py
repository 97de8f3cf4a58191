"""Lays Markdown and source code out as lines of styled text. HTML stays literal, and links show their address."""

from functools import cache, lru_cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_by_name
from pygments.util import ClassNotFound
from rich.align import AlignMethod
from rich.console import Console
from rich.text import Text

from vera.tui.transcript.parts import Tokens

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["code", "reference"])
_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "code_inline": "accent", "link": "underline"}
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
_COLUMN_GAP = "   "


@lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return find_lexer_class_by_name(language)(stripnl=False, ensurenl=True)
    except ClassNotFound:
        return None


@cache
def _token_style(token: object) -> str:
    return next((style for kind, style in _TOKEN_STYLES.items() if str(token).startswith(kind)), "")


def code_lines(code: str, language: str) -> list[Tokens]:
    """Each line as its runs of text, with their styles."""
    lexer = _lexer(language)
    lines: list[list[tuple[str, str]]] = [[]]
    for token, value in lexer.get_tokens(code + "\n") if lexer else [(None, code + "\n")]:
        for n, piece in enumerate(value.split("\n")):
            if n:
                lines.append([])
            if piece:
                lines[-1].append((piece, _token_style(token)))
    return list(map(tuple, lines[:-1]))


def _inline(node: SyntaxTreeNode) -> Text:
    if node.type in ("softbreak", "hardbreak"):
        return Text("\n")
    style = _INLINE_STYLES.get(node.type, "")
    if node.type == "strong" and node.markup == "__":  # far more often __init__ than emphasis
        return Text.assemble("__", *map(_inline, node.children), "__")
    if not node.children:
        return Text("" if node.is_nested else node.content, style)
    text = Text.assemble(*map(_inline, node.children), style=style)
    address = node.attrs.get("href") or node.attrs.get("src")
    return Text.assemble(text, (f" ({address})", "muted")) if address and address != text.plain else text


def _beside(first: Text, rest: Text, lines: list[Text]) -> list[Text]:
    return [Text.assemble(rest if n else first, line) for n, line in enumerate(lines or [Text()])]


class Markdown:
    def __init__(self, console: Console) -> None:
        self._console = console

    def lines(self, source: str, width: int) -> list[Text]:
        try:
            return self._blocks(SyntaxTreeNode(_PARSER.parse(source)), width)
        except RecursionError:  # hundreds of nested emphasis marks
            return self._wrap(Text(source), width)

    def _wrap(self, text: Text, width: int) -> list[Text]:
        return list(text.wrap(self._console, max(width, 2)))

    def _blocks(self, parent: SyntaxTreeNode, width: int) -> list[Text]:
        return [line for node in parent.children for line in self._block(node, width)]

    def _block(self, node: SyntaxTreeNode, width: int) -> list[Text]:
        match node.type:
            case "heading":
                return self._wrap(Text.assemble(_inline(node), style="heading" if node.tag < "h3" else "bold"), width)
            case "bullet_list" | "ordered_list":
                return [line for item in node.children for line in self._item(item, width)]
            case "blockquote":
                bar = Text("│ ", "faint")
                return _beside(bar, bar, self._blocks(node, width - 2))
            case "fence":
                code = code_lines(node.content.removesuffix("\n"), node.info.strip())
                return [line for tokens in code for line in self._wrap(Text.assemble(*tokens), width)]
            case "hr":
                return [Text("─" * width, "faint")]
            case "table":
                return self._table(node, width)
        return self._wrap(_inline(node), width)

    def _item(self, item: SyntaxTreeNode, width: int) -> list[Text]:
        marker = f"{item.info}{item.markup} " if item.info else "• "
        return _beside(Text(marker, "muted"), Text(" " * len(marker)), self._blocks(item, width - len(marker)))

    def _table(self, table: SyntaxTreeNode, width: int) -> list[Text]:
        nodes = [row.children for section in table.children for row in section.children]
        rows = [[_inline(cell) for cell in row] for row in nodes]
        sides: list[AlignMethod] = ["right" if "right" in str(cell.attrs.get("style")) else "left" for cell in nodes[0]]
        for cell in rows[0]:
            cell.stylize("bold")
        widths = [max(2, *(cell.cell_len for cell in column)) for column in zip(*rows, strict=True)]
        room = width - len(_COLUMN_GAP) * (len(widths) - 1)
        if room < 2 * len(widths):
            return [line for row in rows for line in self._wrap(Text(" | ").join(row), width)]
        while sum(widths) > room:
            widths[widths.index(max(widths))] -= 1
        rows.insert(1, [Text("─" * size, "faint") for size in widths])
        return [line for row in rows for line in self._table_row(row, widths, sides)]

    def _table_row(self, row: list[Text], widths: list[int], sides: list[AlignMethod]) -> list[Text]:
        cells = [self._wrap(cell, size) for cell, size in zip(row, widths, strict=True)]
        height = max(map(len, cells))
        for lines, size, side in zip(cells, widths, sides, strict=True):
            lines += (Text() for _ in range(height - len(lines)))
            for line in lines:
                line.rstrip()
                line.align(side, size)
        return [Text(_COLUMN_GAP).join(line) for line in zip(*cells, strict=True)]
