from vera.tui.transcript.blocks import Block as Item
from vera.tui.transcript.blocks import Fixed
from vera.tui.transcript.blocks import Markdown as Growing

__all__ = ["Fixed", "Growing", "Item"]
