"""The protocol's methods. Each finds its session, and turns Vera's errors into the protocol's."""

import asyncio
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

from vera import __version__
from vera.acp.incoming import ContentBlock, mcp_config, to_prompt
from vera.acp.link import Link
from vera.agent.crash import describe_crash
from vera.agent.runtime import Options
from vera.agent.session import Session
from vera.config.settings import Settings
from vera.errors import UsageError, VeraError
from vera.store.conversations import ConversationStore
from vera.text import one_line

_PAGE = 100
_INVALID, _INTERNAL, _NOT_FOUND = -32602, -32603, -32002


@contextmanager
def _protocol_errors() -> Iterator[None]:
    try:
        yield
    except RequestError:
        raise
    except VeraError as error:
        raise RequestError(_INVALID if isinstance(error, UsageError) else _INTERNAL, str(error)) from None
    except Exception as error:
        raise RequestError(_INTERNAL, describe_crash(error, None)) from None


def _folder(cwd: str) -> Path:
    if not os.path.isabs(cwd) or not os.path.isdir(cwd):
        raise UsageError(f"cwd must be the absolute path of a folder that exists, not {one_line(cwd, 200)!r}.")
    return Path(os.path.realpath(cwd))


def _unknown(session_id: str) -> RequestError:
    advice = "Open it with session/load, find it with session/list, or start one with session/new."
    return RequestError(_NOT_FOUND, f"There is no session {one_line(session_id, 40)!r} here. {advice}")


class Server:
    """A session's id is its conversation's, so `vera --resume ID` opens it in a terminal."""

    def __init__(self, load_settings: Callable[[], Settings], options: Options) -> None:
        self._load_settings = load_settings
        self._options = options
        self._links: dict[str, Link] = {}
        self._understands = schema.ClientSessionCapabilities()

    def on_connect(self, conn: Client) -> None:
        self._client = conn

    async def aclose(self) -> None:
        await asyncio.gather(*(link.aclose() for link in self._links.values()))

    async def initialize(
        self, protocol_version: int, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        if client_capabilities and client_capabilities.session:
            self._understands = client_capabilities.session
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=True),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(),
                resume=schema.SessionResumeCapabilities(),
                close=schema.SessionCloseCapabilities(),
            ),
        )
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=capabilities,
            auth_methods=[],
            agent_info=schema.Implementation(name="vera", title="Vera", version=__version__),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        with _protocol_errors():
            link = await self._open(cwd, mcp_servers)
            link.start()
            return schema.NewSessionResponse(session_id=link.id, **link.choices.state())

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        with _protocol_errors():
            link = self._links.get(session_id) or await self._open(cwd, mcp_servers, session_id)
            await link.replay()
            link.start()
            return schema.LoadSessionResponse(**link.choices.state())

    async def resume_session(
        self, session_id: str, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        with _protocol_errors():
            link = self._links.get(session_id) or await self._open(cwd, mcp_servers, session_id)
            link.start()
            return schema.ResumeSessionResponse(**link.choices.state())

    async def _open(self, cwd: str, mcp_servers: Sequence[Any] | None, session_id: str | None = None) -> Link:
        settings = self._load_settings()
        settings.add_servers(dict(map(mcp_config, mcp_servers or ())))
        session = Session(settings, _folder(cwd), **self._options)
        try:
            if session_id is not None:
                listings = session.store.listings(everywhere=True)
                if not (stored := next((one for one in listings if one.id == session_id), None)):
                    raise _unknown(session_id)
                session.resume(stored)
        except BaseException:
            await session.aclose()
            raise
        link = Link(session_id or session.conversation.id, session, self._client, self._understands)
        self._links[link.id] = link
        return link

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _protocol_errors():
            if cursor and not cursor.isdecimal():
                raise UsageError("cursor must be the nextCursor of an earlier session/list.")
            start = int(cursor or 0)
            store = ConversationStore(self._load_settings().paths.conversations, _folder(cwd or "/"))
            listings = store.listings(everywhere=not cwd)
            sessions = [
                schema.SessionInfo(
                    session_id=stored.id,
                    cwd=str(stored.folder),
                    title=stored.title(),
                    updated_at=datetime.fromtimestamp(stored.modified, UTC).isoformat(timespec="seconds"),
                )
                for stored in listings[start : start + _PAGE]
            ]
            has_more = len(listings) > start + _PAGE
            return schema.ListSessionsResponse(sessions=sessions, next_cursor=str(start + _PAGE) if has_more else None)

    def _link(self, session_id: str) -> Link:
        if session_id not in self._links:
            raise _unknown(session_id)
        return self._links[session_id]

    async def close_session(self, session_id: str, **_: Any) -> None:
        link = self._link(session_id)
        del self._links[session_id]
        await link.aclose()

    async def prompt(self, session_id: str, prompt: Sequence[ContentBlock], **_: Any) -> schema.PromptResponse:
        with _protocol_errors():
            link = self._link(session_id)
            return schema.PromptResponse(stop_reason=await link.prompt(to_prompt(prompt, link.session.project)))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if link := self._links.get(session_id):
            link.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        with _protocol_errors():
            await self._link(session_id).choices.choose("mode", mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        with _protocol_errors():
            choices = self._link(session_id).choices
            await choices.choose(config_id, str(value))
            return schema.SetSessionConfigOptionResponse(config_options=choices.options())
