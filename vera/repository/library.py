"""Skills and custom commands: finding them, and what /NAME sends."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from vera.messages.tooling import Prompt, ToolOutput
from vera.project import Project
from vera.repository.headers import split_header
from vera.repository.sources import LeftOut, Source
from vera.text import one_line

NAME = re.compile(r"\w[\w.:-]{0,63}")

_HOMES = (".agents", ".claude")
_LONGEST_DESCRIPTION = 1024
_PLACEHOLDER = "$ARGUMENTS"


class Recipe(Struct, frozen=True):
    """A skill or a custom command."""

    name: str
    description: str
    hint: str  # what may follow /NAME
    source: Source
    is_skill: bool
    is_for_the_model: bool = False  # the model is told of it, and may load it unasked

    def prompt(self, arguments: str) -> Prompt:
        """Only what the user typed can attach a file."""
        try:
            _, body = split_header(self.source.read())
        except LeftOut as reason:
            raise LeftOut(f"{self.source.name} {reason}.") from None
        filled = body.replace(_PLACEHOLDER, arguments)
        if self.is_skill:
            skill = ToolOutput(f"Follow this skill now.\n\n{filled}", subject=self.source.name, is_skill=True)
            return Prompt(f"/{self.name} {arguments}".strip(), arguments, (skill,))
        return Prompt(filled if _PLACEHOLDER in body else f"{body}\n\n{arguments}".strip(), arguments)


def find_recipes(project: Project) -> tuple[dict[str, Recipe], list[str]]:
    """By name, the nearest folder's first and the user's last; and a notice for each file left out. Blocks."""
    recipes: dict[str, Recipe] = {}
    problems = []
    for source, is_skill in _sources(project):
        try:
            recipe = _recipe(source, is_skill, _stamp(source.path))
            recipes.setdefault(recipe.name, recipe)
        except LeftOut as reason:
            problems.append(source.notice(reason))
    return recipes, problems


def _sources(project: Project) -> Iterator[tuple[Source, bool]]:
    folders = [] if project.is_too_wide else reversed(project.folders_down_to(project.folder))
    for folder, is_users in (*((folder, False) for folder in folders), (Path.home(), True)):
        for home in (folder / name for name in _HOMES if os.path.isdir(folder / name)):
            for is_skill, paths in (
                (True, home.glob("skills/*/[Ss][Kk][Ii][Ll][Ll].md")),
                (False, home.glob("commands/**/[!.]*.md")),
            ):
                yield from ((Source(path, project, is_users), is_skill) for path in sorted(paths))


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


@lru_cache(maxsize=4096)
def _recipe(source: Source, is_skill: bool, _stamp: object) -> Recipe:
    """Cached for as long as the file stays the same, since the search is made again for each message."""
    header, body = split_header(source.read())
    if is_skill and not header.get("description"):
        raise LeftOut("needs a header with a description")
    name = (header.get("name", "") if is_skill else "").lower()
    if not NAME.fullmatch(name):
        name = (source.path.parent.name if is_skill else source.path.stem).lower().replace(" ", "-")
    if not NAME.fullmatch(name):
        raise LeftOut("has a name that cannot be typed after a slash")
    if not body:
        raise LeftOut("has no text")
    description = one_line(header.get("description") or body.partition("\n")[0].lstrip("# "), _LONGEST_DESCRIPTION)
    is_for_the_model = is_skill and header.get("disable-model-invocation", "").lower() != "true"
    return Recipe(name, description, one_line(header.get("argument-hint", ""), 40), source, is_skill, is_for_the_model)
