import subprocess

import pytest

from vera.checkpoints.checkpoints import Checkpoints, Watch
from vera.messages.entries import ResultEntry, UserEntry
from vera.project import Project
from vera.store.conversations import ConversationStore


class Work:
    """A conversation whose calls are made by hand."""

    def __init__(self, home, folder, conversation=None):
        self.folder = folder
        self.conversation = conversation or ConversationStore(home / "conversations", folder).start()
        self.checkpoints = Checkpoints(Project.around(folder), self.conversation, home)

    def say(self, text="go"):
        return self.conversation.append(UserEntry(text=text)).id

    def log(self, changes):
        self.conversation.append(ResultEntry(call_id="call", name="tool", text="", changes=changes))

    def shell(self, command):
        """As the user would, outside any call."""
        subprocess.run(["bash", "-ec", command], cwd=self.folder, check=True, capture_output=True, timeout=30)

    async def run(self, command):
        async with self.checkpoints.watching(watch := Watch()):
            self.shell(command)
        self.log(watch.changes)
        return watch

    async def changed_by(self, command):
        return [self.checkpoints.name(change.path) for change in (await self.run(command)).changes]

    async def edit(self, name, text):
        path = self.folder / name
        before = path.read_bytes() if path.exists() else None
        async with self.checkpoints.editing(path, before, text.encode()) as change:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.log((change,))

    def files(self):
        """Each file's mode and content, or where it leads."""
        return {
            str(path.relative_to(self.folder)): (
                path.readlink() if path.is_symlink() else (path.stat().st_mode, path.read_bytes())
            )
            for path in self.folder.rglob("*")
            if path.is_symlink() or path.is_file()
        }

    def close(self):
        self.checkpoints.close()
        self.conversation.close()


@pytest.fixture
def start_work(home, folder):
    started = []

    def start_work(folder=folder, home=home, conversation=None):
        started.append(Work(home, folder, conversation))
        return started[-1]

    yield start_work
    for work in started:
        work.close()


@pytest.fixture
def work(start_work):
    return start_work()
