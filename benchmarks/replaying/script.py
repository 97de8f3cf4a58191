"""Plays a recording's side of a conversation, and scores the requests that it is sent."""

import json
import re
import statistics

from benchmarks.replaying.staging import Stage
from vera.context.compaction.acceptance import SECTIONS

CACHE_READ, NEW_INPUT, OUTPUT = 0.1, 1.25, 5.0  # prices, with plain input at 1
MARK = "QZNOTE"


def empty_summary(window):
    """Well formed but with no facts, so that only what an agent guarantees is scored."""
    filler = "The work went on as planned and nothing else is noted here. " * max(1, min(600, window // 40) // 60)
    return "\n\n".join(f"## {section}\n{MARK} {filler}" for section in SECTIONS)


def _code_lines(text):
    lines = (re.sub(r"^\s*\d+[\t|:→]\s?", "", line).strip() for line in text.split("\n"))
    return {line for line in lines if len(line) >= 25}


def _turns(recording):
    turns = []
    for line in recording:
        if line["role"] == "user":
            turns.append((f"(m{len(turns)}) {' '.join(line['text'].replace('@', '(at)').split())} .", []))
        elif turns:
            turns[-1][1].append(line)
    for _, steps in turns:  # a turn ends with exactly one reply that calls no tool
        closing = steps.pop() if steps and not steps[-1].get("calls") else {}
        steps[:] = [*(step for step in steps if step.get("calls")), {"text": closing.get("text") or "Done."}]
    return turns


class Script:
    def __init__(self, recording, folder):
        self.turns = _turns(recording)
        self.turn = self._step = 0
        self.sizes = []  # of each step's request
        self.billed = self.refused = self.summaries = self.blocking = 0
        self._stage = Stage(folder)
        self._edits = self._blind = 0
        self._seen = set()
        self._users_kept, self._files_kept = [], []

    def messages(self):
        for turn, (text, _) in enumerate(self.turns):
            self.turn, self._step = turn, 0
            yield text

    @property
    def turn_is_over(self):
        return self._step >= len(self.turns[self.turn][1])

    def bill(self, tokens, cached, summary_tokens=0):
        self.billed += CACHE_READ * cached + NEW_INPUT * (tokens - cached) + OUTPUT * summary_tokens

    def next_step(self, sent, tokens, schemas):
        """The text and calls that answer a request holding the text `sent`."""
        if self.turn_is_over:
            return "Done.", []
        step = self.turns[self.turn][1][self._step]
        self._score(sent, step.get("calls", []))
        self.sizes.append(tokens)
        calls = [self._stage.call(call, schemas) for call in step.get("calls", [])]
        self._step += 1
        return step.get("text") or "", calls

    def _score(self, sent, calls):
        def visible(line):
            return line in sent or json.dumps(line, ensure_ascii=False)[1:-1] in sent

        if self.turn or MARK in sent:
            self._users_kept.append(statistics.fmean(visible(t[:160].strip()) for t, _ in self.turns[: self.turn + 1]))
        if self._stage.changed:
            self._files_kept.append(statistics.fmean(map(visible, self._stage.changed)))
        for call in calls:
            if call["tool"] == "edit" and (needed := _code_lines(call["args"].get("old") or "") & self._seen):
                self._edits += 1
                self._blind += sum(not visible(line) for line in needed) > 0.2 * len(needed)
        for call in calls:
            self._seen |= _code_lines("\n".join([call["output"], *map(str, call["args"].values())]))

    def figures(self):
        return {
            "steps": len(self.sizes),
            "of": sum(len(steps) for _, steps in self.turns),
            "refused": self.refused,
            "billed": round(self.billed),
            "summaries": self.summaries,
            "blocking": self.blocking,
            "blind": self._blind,
            "edits": self._edits,
            "users_kept": round(statistics.fmean(self._users_kept or [1]), 3),
            "files_kept": round(statistics.fmean(self._files_kept or [1]), 3),
        }
