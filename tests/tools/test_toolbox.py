import json

import pytest

from vera.messages.chat import ToolCall
from vera.messages.tooling import ToolOutput


async def answer(prompt, progress):
    progress("thinking")
    return ToolOutput(f"done: {prompt}")


def test_the_tools_have_their_public_names_and_arguments(kit):
    kit.open(run_task=answer)
    assert {spec.name: list(spec.parameters["properties"]) for spec in kit.toolbox.specs} == {
        "read": ["path", "offset", "limit"],
        "write": ["path", "content"],
        "edit": ["path", "old", "new", "replace_all"],
        "bash": ["command", "timeout", "background", "access"],
        "grep": ["pattern", "path", "glob", "context"],
        "glob": ["pattern"],
        "recall": ["query", "id", "page"],
        "task": ["prompt"],
    }


async def test_task_hands_the_prompt_to_the_runner_unasked(kit):
    kit.open(run_task=answer)
    assert kit.prepare("task", prompt="count").approval is None
    assert (await kit.run("task", prompt="count")).text == "done: count"
    assert kit.progress == ["thinking"]
    assert (await kit.run("task", prompt=" ")).is_error


async def test_an_unknown_tool_is_answered_with_the_real_ones(kit):
    output = await kit.run("task", prompt="there is no runner")
    assert output.is_error
    assert 'Unknown tool "task"' in output.text and "read, write, edit" in output.text


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ('{"path": "a.txt", "content": "cut o', "cut off"),
        ("[1]", "not a valid JSON object"),
        ("[" * 100_000, "not a valid JSON object"),
        ("", 'Missing argument "path"'),
        ('{"place": "a.txt", "content": ""}', 'Unknown argument "place". Call write(path, content).'),
        ('{"path": "a.txt", "content": null}', 'Missing argument "content"'),
        ('{"path": "a.txt", "content": {"a": 1}}', '"content" must be a string'),
        ('{"path": "a\\u0000b", "content": ""}', "NUL"),
        ('{"path": "", "content": ""}', "A path must have"),
        (json.dumps({"path": "x" * 300, "content": ""}), "too long"),
    ],
    ids=lambda value: value[:20],
)
async def test_bad_arguments_are_explained_and_run_nothing(kit, arguments, said):
    action = kit.toolbox.prepare(ToolCall("call", "write", arguments))
    output = await action.run(print)
    assert action.approval is None
    assert output.is_error and said in output.text
    assert not list(kit.folder.iterdir())


@pytest.mark.parametrize("offset", [-1, True, "two", float("nan"), 1e99, [2]])
async def test_a_number_that_is_not_one_is_named(kit, offset):
    assert '"offset" must be a positive whole number' in (await kit.run("read", path="a", offset=offset)).text


async def test_quoted_numbers_nulls_and_lone_surrogates_are_accepted(kit):
    await kit.run("write", path="a.txt", content="one\n\ud83d\n")
    assert (await kit.run("read", path="a.txt", offset="2", limit=None)).text == "\ufffd\n"


def test_a_declined_action_keeps_its_effect_and_subject(kit):
    output = kit.prepare("write", path="./a.txt", content="x").declined("The user said no.")
    assert output == ToolOutput("The user said no.", is_error=True, effect="changed", subject="a.txt")


def test_only_calls_that_cannot_race_on_a_file_run_together(kit):
    kit.open(run_task=print)
    names = ["read", "write", "edit", "bash", "grep", "glob", "recall", "task", "mcp_call"]
    together = [
        name
        for name in names
        if (tool := kit.toolbox.tool_for(ToolCall("call", name, "{}"))) and tool.runs_beside != "nothing"
    ]
    assert together == ["read", "grep", "glob", "recall", "task"]
