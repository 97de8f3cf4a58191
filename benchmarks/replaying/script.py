"""Plays a recording's side of a conversation, and scores the requests that it is sent."""

import json
import statistics
from functools import lru_cache

from benchmarks.replaying.staging import Stage
from vera.context.compaction.acceptance import SECTIONS
from vera.context.tokens import PER_MESSAGE, count
from vera.context.what_if.needs import Call, Needs
from vera.context.what_if.scoring import Scorecard

MARK = "QZNOTE"

_count = lru_cache(maxsize=20_000)(count)


def empty_summary(window):
    """Well formed but with no facts, so that only what an agent guarantees is scored."""
    filler = "The work went on as planned and nothing else is noted here. " * max(1, min(600, window // 40) // 60)
    return "\n\n".join(f"## {section}\n{MARK} {filler}" for section in SECTIONS)


def sizes_of(blocks):
    return [_count(block) + PER_MESSAGE for block in blocks]


def _as_call(recorded):
    arguments = recorded["args"]
    given = "\n".join(str(value) for name, value in arguments.items() if name != "path")
    return Call(given, recorded["output"], (arguments.get("old") or "") if recorded["tool"] == "edit" else "")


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
        self.refused = self.blocking = 0
        self._stage = Stage(folder)
        self._card, self._needs = Scorecard(), Needs()
        self._users_kept, self._files_kept = [], []

    def messages(self):
        for turn, (text, _) in enumerate(self.turns):
            self.turn, self._step = turn, 0
            yield text

    @property
    def turn_is_over(self):
        return self._step >= len(self.turns[self.turn][1])

    def summary(self, blocks, window):
        """The text that answers a request for a summary, and the request's usage."""
        text = empty_summary(window)
        return text, self._card.summary(blocks, sizes_of(blocks), _count(text))

    def next_step(self, blocks, schemas):
        """The text and calls that answer a request, and its usage. `blocks` are its texts, from the tools on."""
        step = {"text": "Done."} if self.turn_is_over else self.turns[self.turn][1][self._step]
        recorded = step.get("calls", [])
        usage = self._card.step(blocks, sizes_of(blocks), self._needs.of_next_step(list(map(_as_call, recorded))))
        self._note_what_is_kept("\n".join(blocks))
        if not self.turn_is_over:
            self.sizes.append(usage.input)
            self._step += 1
        return step.get("text") or "", [self._stage.call(call, schemas) for call in recorded], usage

    def _note_what_is_kept(self, sent):
        def visible(line):
            return line in sent or json.dumps(line, ensure_ascii=False)[1:-1] in sent

        if self.turn or MARK in sent:
            self._users_kept.append(statistics.fmean(visible(t[:160].strip()) for t, _ in self.turns[: self.turn + 1]))
        if self._stage.changed:
            self._files_kept.append(statistics.fmean(map(visible, self._stage.changed)))

    def figures(self):
        score = self._card.score
        return {
            "steps": len(self.sizes),
            "of": sum(len(steps) for _, steps in self.turns),
            "refused": self.refused,
            "billed": round(score.billed),
            "lost": score.lost,
            "cost": round(score.cost),
            "summaries": score.summaries,
            "blocking": self.blocking,
            "blind": score.blind,
            "edits": score.edits,
            "users_kept": round(statistics.fmean(self._users_kept or [1]), 3),
            "files_kept": round(statistics.fmean(self._files_kept or [1]), 3),
        }
