import asyncio
import os
import sys

import acp
import pytest
from acp import schema


class Editor:
    """The package's own client, on `vera --acp` as a process. It answers each permission with the next of `answers`."""

    def __init__(self):
        self.updates, self.questions, self.answers = [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append((session_id, update))

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((tool_call, options))
        if (answer := self.answers.pop(0)) is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome())
        (chosen,) = (option.option_id for option in options if option.kind == answer)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    def of_kind(self, kind, session=None):
        return [update for id, update in self.updates if update.session_update == kind and session in (None, id)]

    def text(self, kind="agent_message_chunk", session=None):
        return "".join(update.content.text for update in self.of_kind(kind, session))

    async def new(self, folder, servers=()):
        return (await self.agent.new_session(cwd=str(folder), mcp_servers=list(servers))).session_id

    async def say(self, session, *blocks):
        prompt = [schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks]
        return (await asyncio.wait_for(self.agent.prompt(session_id=session, prompt=prompt), 60)).stop_reason


@pytest.fixture
def open_editor(stack):
    async def open_editor(*flags, capabilities=None):
        editor = Editor()
        process = acp.spawn_agent_process(editor, sys.executable, "-m", "vera", "--acp", *flags, env=dict(os.environ))
        editor.agent, editor.process = await stack.enter_async_context(process)
        await editor.agent.initialize(protocol_version=1, client_capabilities=capabilities)
        return editor

    return open_editor
