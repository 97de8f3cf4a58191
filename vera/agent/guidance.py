"""Keeps the model's instructions and skills in step with the files that they come from."""

import asyncio
from collections.abc import Callable, Iterable
from pathlib import Path

from vera.project import Project
from vera.repository.instructions import InstructionFile, Instructions
from vera.repository.library import Recipe, find_recipes
from vera.secrets.masking import Masker
from vera.tools.permissions.rules import Permissions


class Guidance:
    """Instructions are given as the text of each file, by its name."""

    def __init__(
        self,
        project: Project,
        config_folder: Path,
        masker: Masker,
        permissions: Permissions,
        warn: Callable[[str], None],
    ) -> None:
        self._permissions = permissions
        self._project = project
        self._masker = masker
        self._warn = warn
        self._instructions = Instructions(project, config_folder, warn)
        self.recipes: dict[str, Recipe] = {}
        self.standing = self._taken_in(self._instructions.standing())

    async def refresh(self) -> None:
        self.recipes, problems = await asyncio.to_thread(find_recipes, self._project)
        # In a thread too, since masking may first have to search the project for secret files.
        self.standing = await asyncio.to_thread(self._taken_in, self._instructions.standing())
        self._permissions.let_read(*self.skill_folders())
        for problem in problems:
            self._warn(problem)

    @property
    def skills(self) -> list[Recipe]:
        return [recipe for recipe in self.recipes.values() if recipe.is_for_the_model]

    def skill_folders(self) -> list[Path]:
        """Those outside the project. A link that leaves its skill's folder opens nothing."""
        sources = (recipe.source for recipe in self.recipes.values() if recipe.is_skill and recipe.source.is_users)
        return [source.path.parent.resolve() for source in sources]

    def is_skill(self, path: Path) -> bool:
        named_alike = (one for one in self.recipes.values() if one.is_skill and one.source.path.name == path.name)
        return any(skill.source.real_path == path.resolve() for skill in named_alike)

    def deeper(self, touched: Iterable[Path]) -> dict[str, str]:
        """The further instructions that apply to these paths."""
        files = self._taken_in(file for path in touched for file in self._instructions.on_the_way_to(path))
        return {name: text for name, text in files.items() if name not in self.standing}

    def _taken_in(self, files: Iterable[InstructionFile]) -> dict[str, str]:
        """Whatever instructs the model, an imported file too, is changed only with the user's approval."""
        texts = {file.name: self._masker.mask(file.text) for file in files}
        self._permissions.protect(*((self._project.folder / name).resolve() for name in texts))
        return texts
