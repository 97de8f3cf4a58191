import subprocess
from types import SimpleNamespace

import pytest

from vera.config.paths import Paths
from vera.messages.tooling import Approval
from vera.project import Project
from vera.store.conversation import Conversation
from vera.tools.permissions.rules import Permissions


class Guard:
    """Permissions over a small repository, with a person who answers "always" when told to."""

    def __init__(self, root, folder, paths):
        self.root, self.paths, self.warnings = root, paths, []
        self.sandboxed = False
        self.conversation = Conversation.start(paths.conversations, folder)
        self.restart(folder)

    def restart(self, folder=None, conversation=None, approve_all=False):
        self.permissions = Permissions(
            Project.around(folder or self.root), self.paths, approve_all, self.warnings.append
        )
        self.permissions.attach(conversation or self.conversation)

    def permit(self, command, access=None, **options):
        return self.permissions.to_run(command, access, sandboxed=self.sandboxed, **options)

    def asks(self, command, access=None, **options):
        return self.permit(command, access, **options).question is not None

    def always(self, command, access=None):
        return self.answer_always(self.permit(command, access).question)

    def answer_always(self, question):
        self.permissions.grant(SimpleNamespace(question=question))
        return question.approval.always

    def reading(self, name):
        return self.permissions.to_read((self.root / name).resolve(), Approval("Read"))

    def changing(self, name):
        return self.permissions.to_change((self.root / name).resolve(), Approval("Edit"))

    def git(self, *arguments):
        subprocess.run(["git", *arguments], cwd=self.root, check=True, capture_output=True)


@pytest.fixture
def guard(home, folder):
    for name in ("README.md", "src/app.py", "src/util.py", "tests/test_app.py", ".env", "deploy/site.pem"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("text\n")
    subprocess.run(["git", "init", "-q", "--template="], cwd=folder, check=True)
    guard = Guard(folder.resolve(), folder, Paths.under(home))
    yield guard
    guard.conversation.close()
