"""The file tools, in the order in which the model is offered them."""

from typing import Any

from vera.tools.files.apply_patch import APPLY_PATCH
from vera.tools.files.edit import EDIT
from vera.tools.files.glob import GLOB
from vera.tools.files.grep import GREP
from vera.tools.files.read import READ
from vera.tools.files.write import WRITE
from vera.tools.tool import Tool

FILE_TOOLS: tuple[Tool[Any], ...] = (READ, WRITE, EDIT, GREP, GLOB, APPLY_PATCH)
