"""Drawing the conversation: its items, their Markdown, and the pager that scrolls them."""
