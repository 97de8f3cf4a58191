"""Drawing the conversation: its blocks, their Markdown, and the pager that scrolls them."""
