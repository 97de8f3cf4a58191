import pytest

from tests.support.talk import SUMMARY, prose
from vera.context.compaction.acceptance import summary_in
from vera.errors import ModelError
from vera.messages.chat import Reply

LONG = prose(100)
CALL = '{"name": "read", "arguments": {"path": "a.py"}}'


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"The parser is next. {LONG}\n<tool_call>{CALL}</tool_call>", "called a tool"),
        (f"{SUMMARY}\n```json\n{CALL}\n```", "called a tool"),
        (f"{LONG}\n<function=read><parameter=path>a.py</parameter></function>", "called a tool"),
        (f"<think>They want a summary.\n{SUMMARY}", "reasoning"),
        (f"<think>{SUMMARY}</think>", "empty"),
        (f"Sure, I'll carry on with the work. {LONG}", "went on with the conversation"),
        (f"Next, let me run the tests. {LONG}", "went on with the conversation"),
        ("Sure, I'll carry on with the fix:\n```python\n# parse\n# the header\n```", "went on with the conversation"),
        ("Sure, I'll carry on.\n\n## Next step\nRun the tests.", "went on with the conversation"),
        ("The work is going well, and the tests of the parser pass now.", "too short"),
    ],
)
def test_a_reply_that_is_no_summary_is_refused(text, reason):
    with pytest.raises(ModelError, match=reason):
        summary_in(Reply(text))


@pytest.mark.parametrize("before", ["", "<think>Hm.\n## Context\nA try.</think>\n", "Opened by the template.</think>"])
@pytest.mark.parametrize(
    "text",
    [
        f"Sure, here it is.\n{SUMMARY}",
        "**Context:** a parser.\n**Decisions:** none.",
        "## Kontext\nEin Parser.\n## Entscheidungen\nKeine.",
        f"## Context\nThe fixture is {CALL}\n```\n<tool_call>\n```\n## Decisions\nKeep it.",
        f"The user is fixing a parser. {LONG}",
        f"{SUMMARY}\nThe parser now takes `<tool_call>` and `</think>` as text.",
    ],
)
def test_a_summary_is_taken_in_any_dress_without_the_reasoning_before_it(before, text):
    assert summary_in(Reply(before + text)) == text
