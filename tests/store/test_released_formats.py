"""What a release stored must open in every later one. The files that this reads never change."""

import shutil
from pathlib import Path

from vera.context.projection import Projection
from vera.store.conversation import Conversation


def test_a_format_1_log_opens_whole_and_gives_the_same_context(tmp_path):
    conversation = Conversation.open(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "stored"))
    conversation.close()
    assert len(conversation.entries) == 15 and len({entry.type for entry in conversation.entries}) == 11
    assert [item.message.text for item in Projection(conversation.live).items] == [
        "Read a.py\n\n<attached name='stdin'>\npiped\n</attached>",
        "",
        "[trimmed: 2 lines; recall id=3]",
        "It sets x.",
        "Go on",
    ]
