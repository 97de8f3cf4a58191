"""Reasoning that a server leaves in the text, between <think> tags."""

_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "[THINK]": "[/THINK]"}


class ThinkTags:
    """Only a tag that opens the reply counts: one further on may be part of what the model is talking about."""

    def __init__(self) -> None:
        self.is_past = False  # all the rest is plain text
        self._closing = ""
        self._has_closed = False
        self._held = ""  # what may turn out to be part of a tag

    def split(self, piece: str) -> tuple[str, str]:
        """The reasoning and the text that are certain once `piece` has come."""
        text, self._held = self._held + piece, ""
        if self._has_closed:
            self.is_past = bool(text.strip())
            return "", text.lstrip()
        if not self._closing:
            return self._open(text)
        reasoning, closed, rest = text.partition(self._closing)
        if closed:
            self._has_closed = True
            return reasoning, self.split(rest)[1]
        start = text.rfind(self._closing[0])
        if start >= 0 and self._closing.startswith(text[start:]):
            reasoning, self._held = text[:start], text[start:]
        return reasoning, ""

    def finish(self) -> tuple[str, str]:
        held, self._held, self.is_past = self._held, "", True
        return (held, "") if self._closing else ("", held)

    def _open(self, text: str) -> tuple[str, str]:
        start = text.lstrip()
        for opening, closing in _TAGS.items():
            if start.startswith(opening):
                self._closing = closing
                return self.split(start.removeprefix(opening))
        self._held = text
        might_open = len(text) < 100 and any(opening.startswith(start) for opening in _TAGS)
        return ("", "") if might_open else self.finish()


def split_unopened(text: str) -> tuple[str, str]:
    """Reasoning and text, where the template wrote the opening tag and so the reply holds only the closing one."""
    reasoning, closed, rest = text.partition("\n</think>\n")
    if not closed or "<think>" in reasoning or reasoning.count("```") % 2:
        return "", text
    return reasoning, rest.lstrip()
