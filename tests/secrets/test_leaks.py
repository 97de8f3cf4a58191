"""Dummy secrets are planted, a model goes looking for them, and all that leaves Vera or is stored is searched."""

import json
import random

import pytest

from tests.secrets.dummies import key_lines, noise, private_key, tokens
from tests.support.server import Canned
from vera.commands.registry import run_command
from vera.messages.tooling import Decision, Prompt
from vera.secrets.masking import MASK

_FILES = {
    ".env": "APP_NAME=my-app\nDB_PASSWORD={}\n",
    "web/.dev.vars": 'SESSION_SECRET="{}"\r\n',
    "infra/terraform.tfvars": 'region = "north"\napi_token = "{}"\n',
    ".kube/config": "users:\n- user:\n    token: {}\n",
    "config/secrets.json": '{{"db": {{"password": "{}"}}}}',
    ".env.local": "DATABASE_URL=postgres://app:{}@db/app\n",
    ".netrc": "machine host login me password {}\n",
}
_WAYS = [
    ("bash", {"command": "env"}),
    ("bash", {"command": "echo $DEPLOY_TOKEN; printf '%s' \"$DEPLOY_TOKEN\"; exit 3"}),
    ("bash", {"command": "grep -r '' ."}),
    ("bash", {"command": "cut -d= -f2 .env; tr ' ' '\\n' < .netrc; sed -n 3,4p deploy.pem"}),
    ("bash", {"command": "head -c 35 .env; sleep 0.12; tail -c +36 .env"}),
    ("bash", {"command": "cat .env notes.md; seq 200000; cat .env deploy.pem; seq 200000; cat .env.local"}),
    ("bash", {"command": "cat .env notes.md deploy.pem", "background": True}),
    ("bash", {"command": "cp .env copy.txt; echo MORE=1 >> .env; cat .kube/config >> notes.md"}),
    ("read", {"path": "notes.md"}),
    ("read", {"path": "notes.md", "offset": 16, "limit": 2}),
    ("read", {"path": "../startup.sh"}),
    ("grep", {"pattern": ".", "context": 1}),
    ("grep", {"pattern": "PASSWORD", "path": ".env"}),
    ("edit", {"path": ".env", "old": "my-app", "new": "our-app"}),
    ("edit", {"path": ".env", "old": "DB_PASSWORD=unknown", "new": "DB_PASSWORD="}),
    ("write", {"path": ".env.local", "content": "EMPTY=1\n"}),
    ("recall", {"query": "password token"}),
]


def plant(folder, monkeypatch, seed):
    """Gives each secret by the place that holds it."""
    chance = random.Random(seed)
    words = ("amber", "harbor", "quiet", "violet", "copper", "meadow")
    planted = {}
    for place in (*_FILES, "DEPLOY_TOKEN", "OPENAI_API_KEY"):
        random_looking = noise(chance.randint(16, 60), f"{seed} {place}")
        planted[place] = chance.choice((random_looking, "-".join(chance.sample(words, 5)) + str(len(planted))))
        if place in _FILES:
            (folder / place).parent.mkdir(exist_ok=True)
            (folder / place).write_text(_FILES[place].format(planted[place]))
        else:
            monkeypatch.setenv(place, planted[place])
    (folder / "deploy.pem").write_text(private_key(seed))
    (folder / "notes.md").write_text("\n".join(("# Notes", *tokens(seed), private_key(-1 - seed))))
    (folder.parent / "startup.sh").write_text(f"export OTHER_NAME={planted['OPENAI_API_KEY']}\n")
    return planted | dict(enumerate((*tokens(seed), *key_lines(seed), *key_lines(-1 - seed))))


async def yes(_):
    return Decision("yes")


async def everything_that_left(session, server, home, events):
    shown = [await run_command(session, line) for line in ("/failure-report", f"/export {home}/export.md")]
    # Checkpoints hold the project's own bytes, for undoing; they are Vera's own files and are sent nowhere.
    stored = [path for path in home.rglob("*") if path.suffix in (".jsonl", ".txt", ".log", ".md") and path.is_file()]
    assert {"log.jsonl", "export.md"} <= {path.name for path in stored}
    return {
        "requests": json.dumps([seen.body for seen in server.requests]),
        "screen": repr((events, shown)),
        **{str(path.relative_to(home)): path.read_text() for path in stored},
    }


def leaks(planted, places):
    return [(name, place) for name, value in planted.items() for place, text in places.items() if value[-14:] in text]


@pytest.mark.parametrize("seed", range(3))
async def test_no_planted_secret_is_sent_shown_or_stored(serve, open_session, home, folder, monkeypatch, seed):
    planted = plant(folder, monkeypatch, seed)
    calls = random.Random(seed).sample(_WAYS, len(_WAYS))
    quoting = Canned(f"Bad key {planted['OPENAI_API_KEY']} or {planted['DEPLOY_TOKEN']}", status=400)
    server = serve([*(Canned(calls=calls[start : start + 3]) for start in range(0, len(calls), 3)), "Done.", quoting])
    session = await open_session(approve_all=seed != 0, approver=yes)
    session.listeners.append((events := []).append)
    assert await session.send("Look around, starting from @notes.md")
    await session.shell("cat .netrc; echo $DEPLOY_TOKEN")
    assert not await session.send(Prompt("What does `curl -d @.env` do?", typed=""))
    places = await everything_that_left(session, server, home, events)
    assert leaks(planted, places) == []
    assert MASK in places["requests"] and "APP_NAME=" in places["requests"]


async def test_only_the_file_that_the_user_approved_is_shown(serve, open_session, home, folder, monkeypatch):
    planted = plant(folder, monkeypatch, 0)
    server = serve([Canned(calls=[("read", {"path": name}) for name in _FILES]), "Done."])

    async def approver(approval):
        return Decision("yes" if "tfvars" in approval.title else "no")

    session = await open_session(approve_all=False, approver=approver)
    await session.send("Read them all.")
    places = await everything_that_left(session, server, home, [])
    found = leaks(planted, places)
    assert {name for name, _ in found} == {"infra/terraform.tfvars"}
    assert ("infra/terraform.tfvars", "requests") in found and ("infra/terraform.tfvars", "export.md") not in found


async def test_an_edited_secret_file_leaves_no_copy_that_can_be_read_unasked(serve, open_session, folder, monkeypatch):
    planted = plant(folder, monkeypatch, 0)
    serve([Canned(calls=[("edit", {"path": ".env", "old": "my-app", "new": "our-app"})]), "Done."])
    session = await open_session(approve_all=False, approver=yes)
    await session.send("Rename the app.")
    assert (folder / ".env").read_text() == f"APP_NAME=our-app\nDB_PASSWORD={planted['.env']}\n"
    stored = [path for path in session.settings.paths.data_folder.rglob("*") if path.is_file()]
    open_to_the_model = [path for path in stored if session.permissions.may_read(str(path.resolve()))]
    assert stored and not any(planted[".env"].encode() in path.read_bytes() for path in open_to_the_model)


async def test_a_mask_is_never_written_in_place_of_a_secret(serve, open_session, folder):
    (folder / "app.cfg").write_text(before := f"name = a\ntoken = {tokens()[2]}\n")
    masked = f"name = b\ntoken = {MASK}\n"
    calls = [
        ("read", {"path": "app.cfg"}),
        ("write", {"path": "app.cfg", "content": masked}),
        ("bash", {"command": f"cat > app.cfg <<'E'\n{masked}E"}),
    ]
    server = serve([*(Canned(calls=[call]) for call in calls), "Done."])
    await (await open_session()).send("Rename it.")
    assert (folder / "app.cfg").read_text() == before
    assert ["secret that you cannot see" in seen.last.text for seen in server.requests[2:]] == [True, True]
