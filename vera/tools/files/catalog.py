"""The file tools, in the order in which the model is offered them."""

from typing import Any

from vera.tools.files.read import READ
from vera.tools.files.search import GLOB, GREP
from vera.tools.files.write import EDIT, WRITE
from vera.tools.tool import Tool

FILE_TOOLS: tuple[Tool[Any], ...] = (READ, WRITE, EDIT, GREP, GLOB)
