"""The YAML header at the top of a skill or a command."""

import json
import re

from vera.repository.sources import LeftOut

_LONGEST = 16 * 1024
_HEADER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# People write `description: Use when: tests fail` and `argument-hint: [file] [line]`, which are not YAML.
_ONE_LINE_VALUE = re.compile(r"""^([\w-]+):[ \t]+([^\s"'|>].*)$(?!\n[ \t]+\S)""", re.MULTILINE)


def split_header(text: str) -> tuple[dict[str, str], str]:
    """The header's text fields, with their keys in lower case, and the rest of the file."""
    if text.partition("\n")[0].rstrip() != "---":
        return {}, text
    start = text[:_LONGEST].replace("\N{NO-BREAK SPACE}", " ")  # as text copied from a web page has
    if not (found := _HEADER.match(start)):
        raise LeftOut("has a header with no closing ---")
    import yaml

    quoted = _ONE_LINE_VALUE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", found[1])
    try:
        fields = yaml.load(quoted, yaml.BaseLoader) or {}  # this loader makes only strings, lists and mappings
    except (yaml.YAMLError, RecursionError) as error:
        place = f" at line {mark.line + 2}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise LeftOut(f"has a header that is not valid YAML{place}") from None
    if not isinstance(fields, dict):
        raise LeftOut("has a header that is not made of `key: value` lines")
    texts = {key.lower(): " ".join(value.split()) for key, value in fields.items() if isinstance(value, str)}
    return texts, text[found.end() :].strip()
