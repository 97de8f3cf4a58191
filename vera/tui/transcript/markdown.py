"""Lays Markdown out as styled lines. HTML stays literal, and links show their address."""

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from vera.text import clean
from vera.tui.transcript.styled import Span, Styled, split_lines, text_of, width_of, wrap
from vera.tui.transcript.syntax import highlight

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["code", "reference"])
_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "code_inline": "accent", "link": "underline"}
_COLUMN_GAP = "   "


def markdown_lines(source: str, width: int) -> list[Styled]:
    try:
        return _blocks(SyntaxTreeNode(_PARSER.parse(source)), width)
    except RecursionError:  # hundreds of nested emphasis marks
        return _wrapped([(source, "")], width)


def _wrapped(spans: Styled, width: int) -> list[Styled]:
    return [piece for line in split_lines(spans) for piece in wrap(line, width)]


def _inline(node: SyntaxTreeNode, style: str = "") -> list[Span]:
    kind = node.type
    if kind in ("softbreak", "hardbreak"):
        return [("\n", "")]
    is_dunder = kind == "strong" and node.markup == "__"  # far more often __init__ than emphasis
    inner = f"{style} {_INLINE_STYLES[kind]}" if kind in _INLINE_STYLES and not is_dunder else style
    if not node.children:  # an entity such as &#9; has only now become its character
        return [] if node.is_nested else [(clean(node.content).replace("\t", " "), inner)]
    spans = [span for child in node.children for span in _inline(child, inner)]
    if is_dunder:
        return [("__", style), *spans, ("__", style)]
    address = node.attrs.get("href") or node.attrs.get("src")
    return [*spans, (f" ({address})", "muted")] if address and address != text_of(spans) else spans


def _beside(first: Span, rest: Span, lines: list[Styled]) -> list[Styled]:
    return [[rest if n else first, *line] for n, line in enumerate(lines or [()])]


def _blocks(parent: SyntaxTreeNode, width: int) -> list[Styled]:
    return [line for node in parent.children for line in _block(node, width)]


def _block(node: SyntaxTreeNode, width: int) -> list[Styled]:
    match node.type:
        case "heading":
            return _wrapped(_inline(node, "heading" if node.tag < "h3" else "bold"), width)
        case "bullet_list" | "ordered_list":
            return [line for item in node.children for line in _list_item(item, width)]
        case "blockquote":
            bar = ("│ ", "faint")
            return _beside(bar, bar, _blocks(node, width - 2))
        case "fence":
            code = highlight(node.content.removesuffix("\n"), node.info.strip())
            return [piece for line in code for piece in wrap(line, width, keep_indentation=True)]
        case "hr":
            return [[("─" * width, "faint")]]
        case "table":
            return _table(node, width)
    return _wrapped(_inline(node), width)


def _list_item(item: SyntaxTreeNode, width: int) -> list[Styled]:
    marker = f"{item.info}{item.markup} " if item.info else "• "
    return _beside((marker, "muted"), (" " * len(marker), ""), _blocks(item, width - len(marker)))


def _table(table: SyntaxTreeNode, width: int) -> list[Styled]:
    head, *body = (row.children for section in table.children for row in section.children)
    rows = [[_inline(cell, "bold") for cell in head], *([_inline(cell) for cell in row] for row in body)]
    to_right = ["right" in str(cell.attrs.get("style")) for cell in head]
    widths = [max(2, *map(width_of, column)) for column in zip(*rows, strict=True)]
    room = width - len(_COLUMN_GAP) * (len(widths) - 1)
    if room < 2 * len(widths):
        return [line for row in rows for line in _wrapped(_joined(row, " | "), width)]
    while sum(widths) > room:
        widths[widths.index(max(widths))] -= 1
    rows.insert(1, [[("─" * size, "faint")] for size in widths])
    return [line for row in rows for line in _table_row(row, widths, to_right)]


def _table_row(row: list[list[Span]], widths: list[int], to_right: list[bool]) -> list[Styled]:
    cells = [_wrapped(cell, size) for cell, size in zip(row, widths, strict=True)]
    height = max(map(len, cells))
    columns = (
        [_aligned(line, size, right) for line in lines + [()] * (height - len(lines))]
        for lines, size, right in zip(cells, widths, to_right, strict=True)
    )
    return [_joined(list(line), _COLUMN_GAP) for line in zip(*columns, strict=True)]


def _aligned(line: Styled, width: int, to_right: bool) -> list[Span]:
    padding = (" " * (width - width_of(line)), "")
    return [padding, *line] if to_right else [*line, padding]


def _joined(cells: list[list[Span]], separator: str) -> Styled:
    return [span for cell in cells for span in ((separator, ""), *cell)][1:]
