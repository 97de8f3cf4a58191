"""What the model is told of the skills: as much as fits their share of the window."""

import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import groupby

from vera.repository.library import Recipe
from vera.text import one_line

WINDOW_SHARE = 0.02

_DESCRIPTION_LENGTHS = (1024, 250, 100)
_OPENING = "Skills. When one fits the task, read its file first and follow it."


def skill_list(skills: Sequence[Recipe], window: int, count: Callable[[str], int]) -> str:
    """Descriptions shorten first. Then skills are left to be found by search, the user's before the project's."""
    if not skills:
        return ""
    room = int(window * WINDOW_SHARE)
    for length in _DESCRIPTION_LENGTHS:
        if count(text := _listed(skills, length)) <= room:
            return text
    folders = ", ".join(dict.fromkeys(map(_folder, skills)))
    closing = f"To find more, grep their descriptions in {folders}."

    def first(shown: int) -> str:
        return f"{_listed(skills[:shown], _DESCRIPTION_LENGTHS[-1])}\n{closing}"

    return first(bisect_right(range(1, len(skills)), room, key=lambda shown: count(first(shown))))


def _folder(skill: Recipe) -> str:
    return os.path.dirname(os.path.dirname(skill.source.name))


def _listed(skills: Sequence[Recipe], length: int) -> str:
    lines = [_OPENING]
    for (folder, file), group in groupby(skills, lambda skill: (_folder(skill), skill.source.path.name)):
        lines.append(f"In {folder}/NAME/{file}:")
        lines += (f"- {skill.source.path.parent.name}: {one_line(skill.description, length)}" for skill in group)
    return "\n".join(lines)
