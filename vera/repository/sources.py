"""Reading a file whose text goes to the model although nobody asked for it by name."""

import os
from pathlib import Path

from msgspec import Struct

from vera.errors import VeraError
from vera.project import Project, within
from vera.secrets.names import looks_secret
from vera.text import clean, encodable

SIZE_LIMIT = 2**20


class LeftOut(VeraError):
    """Why a file is not used. The message goes on from the file's name."""


class Source(Struct, frozen=True):
    path: Path
    project: Project
    is_users: bool = False  # the user's own files may lead anywhere; a repository's must stay inside it

    @property
    def name(self) -> str:
        """As the model would give it to `read`."""
        is_inside = within(self.path, self.project.root)
        return encodable(os.path.relpath(self.path, self.project.folder) if is_inside else str(self.path))

    @property
    def real_path(self) -> Path:
        return Path(os.path.realpath(self.path))

    def read(self) -> str:
        path = self.real_path
        if not self.is_users and (not self.project.holds(path) or ".git" in path.relative_to(self.project.root).parts):
            raise LeftOut("leads outside the project")
        if looks_secret(str(path)):
            raise LeftOut("may hold secrets")
        if not path.is_file():
            raise LeftOut("is not a regular file")
        try:
            with path.open("rb") as file:
                data = file.read(SIZE_LIMIT + 1)
            text = data[:SIZE_LIMIT].decode("utf-8-sig", "replace")
        except OSError as error:
            raise LeftOut(f"cannot be read ({error.strerror})") from None
        if len(data) > SIZE_LIMIT:
            raise LeftOut(f"is over {SIZE_LIMIT >> 20} MB")
        if "\0" in text:
            raise LeftOut("is not UTF-8 text; save it as UTF-8")
        return clean(text.replace("\r\n", "\n").replace("\r", "\n")).strip()

    def notice(self, reason: LeftOut) -> str:
        return f"Left out: {self.name} {reason}."
