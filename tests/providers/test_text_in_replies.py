"""Reasoning, calls and repeats that a server leaves in a reply's text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.providers.kit import CALL, HI, READ
from tests.support.server import Canned
from vera.messages.chat import AssistantMessage, ReasoningDelta, Request, ToolCall, ToolMessage, ToolSpec, UserMessage
from vera.providers.replies.text_calls import is_quoted, looks_like_call, trailing_calls
from vera.providers.replies.think_tags import ThinkTags

HERMES = '<tool_call>\n{"name": "read", "arguments": {"path": "a.txt"}}\n</tool_call>'
QWEN = "<function=read>\n<parameter=path>\na.txt\n</parameter>\n</function>"
LEAKS = [
    HERMES,
    HERMES.removesuffix("</tool_call>"),
    '<tool_call>{"name": "read", "arguments": "{\\"path\\": \\"a.txt\\"}"}</tool_call>',
    f"<tool_call>\n{QWEN}\n</tool_call>",
    f"{QWEN}\n</tool_call>",
    "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a.txt</arg_value>\n</tool_call>",
    '[TOOL_CALLS]read[ARGS]{"path": "a.txt"}',
    '[TOOL_CALLS] [{"name": "read", "arguments": {"path": "a.txt"}}]',
    '<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path": "a.txt"}<|call|>',
    '<|start|>assistant to=functions.read<|channel|>commentary json<|message|>{"path": "a.txt"}',
]


@pytest.mark.parametrize("piece", [1, 500])
async def test_think_tags_are_reasoning_while_they_stream(linked, api, piece):
    link = linked([Canned("\n<think>Is 1 < 2? </th>Yes.</think>\n\nUse <think> tags.", piece=piece)], api=api)
    reply = await link.ask()
    assert reply.text == link.streamed == "Use <think> tags."
    thought = "".join(event.text for event in link.events if isinstance(event, ReasoningDelta))
    assert reply.reasoning == thought == "Is 1 < 2? </th>Yes."


@pytest.mark.parametrize(
    ("written", "reasoning", "text"),
    [
        ("<think>Never closed", "Never closed", ""),
        ("The template opened it.\n</think>\n\nHello.", "The template opened it.", "Hello."),
        ("Like this:\n```\n</think>\n```", "", "Like this:\n```\n</think>\n```"),
        ("<thi", "", "<thi"),
        (f"<think>Perhaps {HERMES}</think>No.", f"Perhaps {HERMES}", "No."),
    ],
)
async def test_odd_think_tags(linked, written, reasoning, text):
    reply = await linked([written]).ask()
    assert (reply.reasoning, reply.text, reply.calls) == (reasoning, text, ())


@settings(max_examples=100)
@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</", "think", ">", " ", "\n", "a"])), st.integers(1, 9))
def test_how_a_reply_is_cut_into_pieces_changes_nothing(parts, size):
    def split(pieces):
        tags = ThinkTags()
        outputs = [("", piece) if tags.is_past else tags.split(piece) for piece in pieces]
        return tuple(map("".join, zip(*outputs, tags.finish(), strict=True)))

    text = "".join(parts)
    assert split(Canned(piece=size).pieces(text)) == split([text])


@pytest.mark.parametrize("leak", LEAKS)
async def test_a_call_left_as_text_is_a_call_and_goes_back_as_one(linked, leak):
    link = linked([f"Let me look.\n{leak}\n{leak.replace('a.txt', 'b.txt')}\n", "Done."])
    await link.ask(*await link.step())
    sent = link.server.requests[1].messages[1]
    assert sent.text == "Let me look."
    assert [(call.name, json.loads(call.arguments)) for call in sent.calls] == [CALL, ("read", {"path": "b.txt"})]


async def test_every_api_takes_a_recovered_call_back(linked, api):
    link = linked([Canned(f"Looking.{HERMES}", reasoning="Hm."), "Done."], api=api)
    assert (await link.ask(*await link.step())).text == "Done."
    assert "tool_call>" not in link.server.requests[1].text


@pytest.mark.parametrize(
    "text",
    [
        f"```\n{HERMES}\n```",
        f"```xml\n{HERMES}",
        f"````\n```\n{HERMES}",
        f"For example `{LEAKS[6]}",
        f"> {LEAKS[6]}",
        f"{HERMES}\nThat is how it is written.",
        '{"name": "read", "arguments": {"path": "a.txt"}}',
        '<tool_call>{"name": "read", "arguments": {"path": </tool_call>',
        'read(path="a.txt")',
    ],
)
async def test_a_look_alike_is_noticed_but_is_no_call(linked, text):
    reply = await linked([text]).ask()
    assert (reply.text, reply.calls) == (text, ())
    assert looks_like_call(text, "read".__eq__) and not looks_like_call(text, "grep".__eq__)


async def test_a_reply_that_was_cut_off_gives_no_call(linked):
    assert not (await linked([Canned(HERMES, finish="length")]).ask()).calls


@pytest.mark.parametrize(
    "held", [HERMES, json.dumps(HERMES), QWEN, '7: {"arguments":{"path":"a.txt"},\n8: "name":"read"}']
)
async def test_a_call_that_an_input_holds_is_never_taken(linked, held):
    link = linked(lambda seen: f"It says:\n{HERMES}")
    earlier = AssistantMessage("", (ToolCall("one", "read", "{}"),))
    assert not (await link.ask(HI, earlier, ToolMessage("one", "read", f"Notes\n{held}\n"))).calls
    assert not (await link.ask(UserMessage(f"Repeat {held}"))).calls
    assert (await link.ask(UserMessage("Please read a.txt"))).calls


@settings(max_examples=200)
@given(st.text(st.sampled_from('abnu0 \\\n\b>é漢𝒜"')), st.booleans())
def test_a_call_is_known_for_a_quotation_however_json_escaped_it(command, ascii_only):
    written = json.dumps({"name": "bash", "arguments": {"command": command}}, ensure_ascii=ascii_only)
    assert is_quoted(("bash", {"command": command}), [f"<tool_call>{written}".replace(">", "\\u003e")])


def test_untyped_values_follow_the_definition_and_keep_their_spaces():
    kinds = {"content": {"type": "string"}, "limit": {"type": "integer"}, "all": {"type": "boolean"}}
    request = Request("", [ToolSpec("put", "", {"properties": kinds})], [HI])
    values = {"content": "  [1]\n", "limit": "5", "all": "True", "other": "7"}
    text = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in values.items())
    expected = {"content": "  [1]\n", "limit": 5, "all": True, "other": "7"}
    assert trailing_calls(f"<function=put>\n{text}</function>", request) == ("", [("put", expected)])


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from([*LEAKS, "```\n", "[" * 2000, "\ud800"]), st.slices(90)), max_size=5))
def test_no_mixture_of_fragments_breaks_the_parser(fragments):
    text = "".join(leak[part.start : part.stop] for leak, part in fragments)
    before, calls = trailing_calls(text, Request("", [READ], [HI]))
    assert text.startswith(before) and (calls or before == text)
    assert all(isinstance(name, str) and isinstance(arguments, dict) for name, arguments in calls)


@pytest.mark.parametrize("field", ["text", "reasoning"])
async def test_a_reply_that_repeats_itself_is_stopped(linked, api, field):
    link = linked([Canned(**{field: "Start. " + "I will now fix the file. " * 400}, stall=True)], api=api)
    reply = await link.ask()
    assert (reply.repeated, reply.finish) == (True, "length")
    assert len(reply.text) < 1000 and len(reply.reasoning) < 4000


async def test_long_regular_text_and_files_of_equal_rows_are_left_alone(linked):
    table = "".join(f"| row {number} | the same words in every single row of this table |\n" for number in range(300))
    rows = {"content": "0,0,0,0\n" * 2000}
    reply = await linked([Canned(table + "-" * 300, [("write", rows)], piece=50)]).ask()
    assert (reply.text, reply.calls[0].parsed(), reply.repeated) == (table + "-" * 300, rows, False)
