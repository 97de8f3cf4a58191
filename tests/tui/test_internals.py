import re
from pathlib import Path

from textual.app import App

import vera.tui
from vera.tui.internals import QuietApp


def test_the_private_methods_that_are_overridden_still_exist():
    overridden = [name for name in vars(QuietApp) if re.fullmatch(r"_(handle|print)\w+", name)]
    assert len(overridden) == 2
    assert all(hasattr(App, name) for name in overridden)


def test_no_other_file_imports_a_private_module_of_textual_or_rich():
    sources = Path(vera.tui.__file__).parent.rglob("*.py")
    private = re.compile(r"^\s*(from|import) (textual|rich)[\w.]*\._", re.MULTILINE)
    assert [path.name for path in sources if private.search(path.read_text())] == ["internals.py"]
