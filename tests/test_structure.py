"""What import-linter's layers cannot say about the shape of the code."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

from vera.tools.toolbox import BUILT_IN

SOURCE = Path(__file__).parents[1] / "vera"
PACKAGES = sorted(path.parent for path in SOURCE.rglob("__init__.py"))


def files_in(*packages):
    return [path for package in packages for path in (SOURCE / package).rglob("*.py")]


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("vera", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_nothing_outside_agent_reaches_through_the_session():
    reaching = re.compile(r"session\.(?:context\.)?_\w|vera\.agent\.(?:loop|calls|inbox|turn|work|subagent)\b")
    outside = set(files_in(".")) - set(files_in("agent"))
    assert not [path for path in outside if reaching.search(path.read_text())]


def test_context_providers_and_the_screen_name_no_tool_and_no_argument():
    # These are also words of their own there: an effect, a kind of detail, a view, a field of an API.
    other_meanings = {"read", "id", "path", "content", "limit", "context", "query", "page", "timeout", "command"}
    names = {word for tool in BUILT_IN for word in (tool.name, *tool.spec.parameters["properties"])} - other_meanings
    found = {
        (path.name, operand.value)
        for path in files_in("context", "providers", "tui")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare | ast.MatchValue | ast.Subscript)
        for operand in ast.walk(node)
        if isinstance(operand, ast.Constant) and operand.value in names
    }
    assert not found


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_a_package_says_what_belongs_in_it_and_is_small(package):
    assert ast.get_docstring(ast.parse((package / "__init__.py").read_text()))
    assert len([path for path in package.glob("*.py") if path.name != "__init__.py"]) <= 22
