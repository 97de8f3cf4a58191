"""The user's own words in a log, and how they are fitted into a share of the window."""

from bisect import bisect_right
from collections.abc import Sequence

from msgspec import Struct

from vera.context.compaction.notes import ends, without_attachments
from vera.context.compaction.tuning import GIST, MESSAGE_HEAD, MESSAGE_TAIL
from vera.context.tokens import count
from vera.messages.entries import AssistantEntry, Entry, ResultEntry, TurnEndEntry, UserEntry
from vera.text import one_line, plural

_LABEL_TOKENS, _MARKER_TOKENS = 6, 12


class UserWords(Struct, frozen=True):
    """A message, a `!command`, or the reason given for refusing a call."""

    id: int
    text: str
    tokens: int
    refused: str  # the call, if this is a reason
    is_command: bool
    is_handled: bool  # its turn ended with an answer
    is_in_hand: bool  # it is from the latest turn, or from the unfinished ones that lead up to that

    def label(self, *, for_subagent: bool) -> str:
        if self.refused:
            return f"#{self.id} (on refusing {self.refused})"
        if for_subagent or self.is_command:
            return f"#{self.id}"
        return f"#{self.id} ({'handled' if self.is_handled else 'unfinished'})"

    def cost(self, length: int) -> int:
        """The tokens of its line, when the text may have `length` characters."""
        shortened = self.tokens * length // max(len(self.text), 1) + _MARKER_TOKENS
        return min(self.tokens, shortened) + _LABEL_TOKENS

    def within(self, length: int) -> str:
        if self.cost(length) == self.cost(len(self.text)):
            return self.text
        tail = max(MESSAGE_TAIL, min(length // 3, length - MESSAGE_HEAD))
        return ends(self.text, length - tail, tail, self.id)


def users_words(live: Sequence[Entry]) -> list[UserWords]:
    said: list[tuple[UserEntry | ResultEntry, int]] = []
    is_answered = [True]  # by turn, from one that stands for the time before the first
    for entry in live:
        match entry:
            case UserEntry(origin=origin) if origin != "vera":
                if origin == "typed":
                    is_answered.append(False)
                said.append((entry, len(is_answered) - 1))
            case ResultEntry(reason=reason) if reason:
                said.append((entry, len(is_answered) - 1))
            case AssistantEntry():  # older logs do not say how a turn ended
                is_answered[-1] = entry.finish == "stop" and not entry.calls and bool(entry.text.strip())
            case TurnEndEntry():
                is_answered[-1] = entry.outcome == "answered"
    last_settled = max((turn for turn, answered in enumerate(is_answered[:-1]) if answered), default=0)
    return [_words(entry, is_answered[turn], turn > last_settled) for entry, turn in said]


def _words(entry: UserEntry | ResultEntry, is_handled: bool, is_in_hand: bool) -> UserWords:
    if isinstance(entry, ResultEntry):
        refused = one_line(f"{entry.name} {entry.subject}", GIST // 2)
        return UserWords(entry.id, entry.reason, count(entry.reason + refused), refused, False, is_handled, is_in_hand)
    text = without_attachments(entry)
    tokens = entry.tokens if entry.tokens and text == entry.text else count(text)
    return UserWords(entry.id, text, tokens, "", entry.origin == "shell", is_handled, is_in_hand)


def fitted(words: Sequence[UserWords], share: int, whole_share: int, *, for_subagent: bool = False) -> list[str]:
    """A line for each, word for word if all fit in `share` tokens. Else the longest shrink, and then the oldest go.

    The task in hand and the first message stay whole as far as `whole_share` allows. The first and last never go.
    """
    protected = [said for said in words if said.is_in_hand and not said.is_command] + list(words[:1])
    whole: dict[int, int] = {}
    for said in protected:
        if said.id not in whole and sum(whole.values()) + said.tokens <= whole_share:
            whole[said.id] = said.tokens + _LABEL_TOKENS
    rest = [said for said in words if said.id not in whole]
    room = max(share - sum(whole.values()), share // 2)
    length = _longest_that_fits(rest, room)
    gone = _oldest_to_go(rest, length, room, spared={words[0].id, words[-1].id} if words else set())
    lines = []
    for said in words:
        if said.id not in gone:
            text = said.text if said.id in whole else said.within(length)
            lines.append(f"{said.label(for_subagent=for_subagent)}: {text}")
        elif said.id == min(gone):
            lines.append(f"({plural(len(gone), 'message')} left out, from #{said.id} to #{max(gone)}; use recall)")
    return lines


def _longest_that_fits(words: Sequence[UserWords], room: int) -> int:
    """In characters, for each text."""
    shortest = MESSAGE_HEAD + MESSAGE_TAIL
    lengths = range(shortest, max((shortest, *(len(said.text) for said in words))) + 1)
    fitting = bisect_right(lengths, room, key=lambda length: sum(said.cost(length) for said in words))
    return lengths[max(fitting - 1, 0)]


def _oldest_to_go(words: Sequence[UserWords], length: int, room: int, spared: set[int]) -> set[int]:
    excess = sum(said.cost(length) for said in words) - room
    gone = set()
    for said in words:
        if excess > 0 and said.id not in spared:
            excess -= said.cost(length)
            gone.add(said.id)
    return gone
