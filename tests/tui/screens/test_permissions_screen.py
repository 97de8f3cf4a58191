import json

from vera.tools.permissions.grants import Grant


async def test_a_grant_is_kept_for_the_project_and_removed(opened, home):
    def grant(session):
        session.permissions.granted.add([Grant("prefix", ("git", "commit"), "write"), Grant("mcp", ("[/x]\x1b[2J",))])

    async with opened("/permissions", prepare=grant) as vera:
        await vera.sees("❯ commands that start with `git commit`, with write", r"calls to [/x]\x1b[2J", "1 of 2")
        vera.press("enter")
        await vera.sees("In every conversation in", "this conversation only")
        assert "commit" in (home / "permissions.json").read_text()
        vera.press("delete", "delete")
        await vera.sees("Nothing is granted")
        assert json.loads((home / "permissions.json").read_text()) == {}
