"""Arranges a folder so that an agent's own tools give the recorded results. No recorded command is ever run."""

import re
from pathlib import Path

_TOOL_NAMES = {
    "bash": "bash|execute_bash|run_shell_command|shell",
    "read": "read|read_file",
    "write": "write|write_file",
    "edit": "edit|string_replace",
}
_ARGUMENT_NAMES = {
    "path": "path|file",
    "old": "^old",
    "new": "^new",
    "offset": "offset|start",
    "limit": "limit",
    "end": "end_line",
    "content": "content",
    "command": "^command|^cmd",
}


def _arguments(schema, values):
    """Our values under the names that the agent's schema has for them."""
    arguments = {}
    for name, spec in schema.get("properties", {}).items():
        if key := next((key for key in values if re.search(_ARGUMENT_NAMES[key], name, re.I)), None):
            arguments[name] = values[key]
        elif spec.get("type") == "array" and "old" in values:
            arguments[name] = [_arguments(spec["items"], {"old": values["old"], "new": values["new"]})]
        elif name in schema.get("required", []):
            arguments[name] = {"boolean": False, "number": 1, "integer": 1}.get(spec.get("type"), "step")
    return arguments


class Stage:
    def __init__(self, folder):
        self.folder = folder
        self.changed = set()
        self._outputs = 0

    def call(self, recorded, schemas):
        """The name and arguments of the agent's own call."""
        kind, values = self._as_file_call(recorded) or self._as_command(recorded)
        name = next(name for name in schemas if re.fullmatch(_TOOL_NAMES[kind], name))
        return name, _arguments(schemas[name], values)

    def _as_command(self, recorded):
        self._outputs += 1
        (self.folder / "o").mkdir(exist_ok=True)
        (self.folder / f"o/{self._outputs}").write_text(recorded["output"], errors="replace")
        # The original rides along as a comment, so that the call is about as long as it was.
        comment = re.sub(r"[^\w./=:, -]+", " ", " ".join(map(str, recorded["args"].values())))
        failing = " && false" if recorded.get("error") else ""
        return "bash", {"command": f"cat o/{self._outputs}{failing} # {comment}"}

    def _as_file_call(self, recorded):
        kind, args = recorded["tool"], recorded["args"]
        if kind not in ("read", "edit", "write") or not args.get("path") or recorded.get("error"):
            return None
        given = Path(args["path"])
        folders = (re.sub(r"[^\w-]", "_", part) for part in given.parent.parts[-2:] if part != "/")
        relative = Path("src", *folders, re.sub(r"[^\w.-]", "_", given.name).lstrip("."))
        path = self.folder / relative
        if (
            path.is_dir()
            or any(parent.is_file() for parent in path.parents)
            or (kind == "edit" and not args.get("old"))
        ):
            return None
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "read":
            return kind, {"path": str(path), **_place(path, recorded["output"], args)}
        self.changed.add(relative.as_posix())
        if kind == "write":
            return kind, {"path": str(path), "content": args.get("content") or ""}
        if not path.exists() or path.read_text().count(args["old"]) != 1:
            path.write_text(args["old"], errors="replace")
        return kind, {"path": str(path), "old": args["old"], "new": args.get("new") or ""}


def _place(path, output, args):
    """Put the text that was read at its lines, and give the range that reads it."""
    offset, lines = max(1, int(args.get("offset") or 1)), output.split("\n")
    is_ranged = offset > 1 or args.get("limit")
    old = path.read_text().split("\n") if is_ranged and path.exists() else []
    before, after = (old + [""] * offset)[: offset - 1], old[offset - 1 + len(lines) :]
    path.write_text("\n".join(before + lines + after), errors="replace")
    return {"offset": offset, "limit": len(lines), "end": offset + len(lines) - 1} if is_ranged else {}
