"""Changing a file that the model sees with its secrets masked."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate

from vera.secrets.masking import MASK, WRITES_MASK
from vera.tools.action import ToolError
from vera.tools.files.content import FileText, Splice
from vera.tools.workspace import Target, Workspace


def changed_as_seen(
    workspace: Workspace, target: Target, file: FileText, quoted: str, plan: Callable[[str], list[Splice]]
) -> bytes:
    """The file's bytes after the splices that `plan` makes of its text as the model sees it.

    A secret is masked there unless the call has `quoted` it, so a change can neither hit one unseen nor quote it back.
    """
    text, masker = file.text, workspace.masker
    found = [] if workspace.permissions.shows_secrets(target.path) else masker.spans(text)
    spans = [(start, stop) for start, stop in found if text[start:stop] not in quoted]
    if not spans:
        return file.spliced(plan(text))
    between = [
        text[start:stop] for (_, start), (stop, _) in zip([(0, 0), *spans], [*spans, (len(text), 0)], strict=True)
    ]
    seen_starts = list(accumulate((len(part) + len(MASK) for part in between[:-1]), initial=0))
    real_starts = [0, *(stop for _, stop in spans)]

    def real(position: int) -> int:
        part = bisect_right(seen_starts, position) - 1
        if (offset := position - seen_starts[part]) > len(between[part]):
            raise ToolError(WRITES_MASK)
        return real_starts[part] + offset

    seen = MASK.join(between)
    after = file.spliced([Splice(real(start), real(stop), new) for start, stop, new in plan(seen)])
    seen_after = masker.mask(FileText.decode(after).text)
    if any(secret in seen_after and secret not in seen for secret in {text[start:stop] for start, stop in spans}):
        raise ToolError("Nothing was changed: a secret would no longer be recognized as one. Leave its name as it is.")
    return after
