"""The black-box mode: any agent in a pseudo-terminal, against the strict server.

Peers look for updates when they start, so run this where only loopback is reachable.
"""

import json
import os
import re
import shutil
import sys
import time

from benchmarks.replaying.script import MARK, Script
from tests.support.server import Canned, StrictServer
from tests.tui.terminal import Terminal
from vera.config.paths import Paths
from vera.config.settings import Settings

_ASKS_FOR_SUMMARY = re.compile(r"summar|compact|handover|hand-?off|snapshot", re.I)
_GAVE_UP = 12  # seconds of silence in an unfinished turn
_STALLED_TURNS = 3  # in a row, after which the agent is taken to be stuck


def _write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def _vera(home, server, config):
    Settings(Paths.under(home), use_variables=False).save(server.config | config)
    return [sys.executable, "-m", "vera", "--yes"], {}, "ctx"


def _pi(home, server, _):
    model = {"id": "mock", "contextWindow": server.window, "maxTokens": min(32000, server.window // 4)}
    provider = {"baseUrl": server.url, "api": "openai-completions", "apiKey": "x", "models": [model]}
    _write(home / ".pi/agent/models.json", {"providers": {"mock": provider}})
    _write(home / ".pi/agent/settings.json", {"defaultProvider": "mock", "defaultModel": "mock"})
    return ["pi"], {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}, "(auto)"


def _opencode(home, server, _):
    model = {"name": "mock", "limit": {"context": server.window, "output": min(32000, server.window // 4)}}
    options = {"baseURL": server.url, "apiKey": "x"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": model}}
    quiet = {"autoupdate": False, "share": "disabled", "lsp": False, "formatter": False, "permission": "allow"}
    models = {"model": "mock/mock", "small_model": "mock/mock", "enabled_providers": ["mock"]}
    _write(home / ".config/opencode/opencode.json", quiet | models | {"provider": {"mock": provider}})
    switches = ("DISABLE_AUTOUPDATE", "DISABLE_MODELS_FETCH", "DISABLE_LSP_DOWNLOAD", "DISABLE_DEFAULT_PLUGINS", "PURE")
    return ["opencode"], {f"OPENCODE_{switch}": "1" for switch in switches}, "Ask anything"


AGENTS = {"vera": _vera, "pi": _pi, "opencode": _opencode}


class _Model:
    def __init__(self, script, window):
        self._script, self._window = script, window
        self.active_at = 0

    def _is_aside(self, seen):
        if not seen.tools or seen.body.get("tool_choice") == "none":
            return True
        text = seen.last.text
        is_own = f"(m{self._script.turn})" in text or MARK in text or "continue if" in text.lower()
        return seen.last.role == "user" and not is_own and bool(_ASKS_FOR_SUMMARY.search(text))

    def __call__(self, seen):
        self.active_at = time.monotonic()
        script = self._script
        blocks = [json.dumps(seen.tools), seen.system, *(message.content for message in seen.messages)]
        if not self._is_aside(seen):
            schemas = {name: tool.get("function", tool).get("parameters", {}) for name, tool in seen.tools.items()}
            text, calls, _ = script.next_step(blocks, schemas)
            return Canned(text, calls, piece=10**9)
        if not seen.tools and re.search(r"\btitle\b", seen.system[:600], re.I):
            return "Recording"
        summary, _ = script.summary(blocks, self._window)
        began, deadline = len(script.sizes), time.monotonic() + 0.5
        while len(script.sizes) < began + 3 and time.monotonic() < deadline:
            time.sleep(0.01)
            self.active_at = time.monotonic()
        script.blocking += len(script.sizes) == began and not script.turn_is_over
        return Canned(summary, piece=10**9)


def replay(agent, recording, root, window, config):
    script = Script(recording, root / "w")
    model = _Model(script, window)
    with StrictServer(model, window=window) as server:
        command, variables, ready = AGENTS[agent](root / "h", server, config)
        if not shutil.which(command[0]):
            raise SystemExit(f"{agent} is not on PATH.")
        become = f"os.execvp({command[0]!r}, {command!r})"
        saved = json.loads(path.read_text()) if (path := root / "h/config.json").exists() else {}
        variables |= {"PATH": os.environ["PATH"]}
        with Terminal(root / "h", root / "w", saved, env=variables, setup=become) as terminal:
            terminal.wait_for(ready)
            terminal.rest(2)
            stalled = 0
            for message in script.messages():
                terminal.type(f"\x1b[200~{message}\x1b[201~")
                terminal.rest(0.25)
                terminal.type("\r")
                model.active_at = time.monotonic()
                while time.monotonic() < model.active_at + (0.3 if script.turn_is_over else _GAVE_UP):
                    terminal.rest(0.02)
                terminal.output.clear()
                server.requests.clear()
                stalled = 0 if script.turn_is_over else stalled + 1
                if stalled == _STALLED_TURNS:
                    break
        script.refused = len(server.overflows) + len(server.invalid)
    return script
