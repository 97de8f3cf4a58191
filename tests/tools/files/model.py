"""Calls tools as the turn loop does: every question is put, and the result is masked, capped and logged."""

import json

from vera.context.cap import cap
from vera.messages.chat import ToolCall
from vera.messages.entries import AssistantEntry, ResultEntry

_COPIED = ("is_error", "effect", "subject", "file_lines", "digest", "gist", "diff", "changes")


class Model:
    def __init__(self, kit):
        self.kit = kit
        self.asked = []
        self.refuses = ()  # titles of questions
        self.limit = kit.workspace.result_bytes()

    async def __call__(self, tool, /, *, same_reply=False, **arguments):
        call = ToolCall("call", tool, json.dumps(arguments))
        if not same_reply:
            self.kit.conversation.append(AssistantEntry(calls=(call,)))
        action = self.kit.toolbox.prepare(call)
        while action:
            self.asked += [action.approval.title] if action.approval else []
            if action.approval and action.approval.title in self.refuses:
                output = action.declined("Refused.")
                break
            output = await action.run(print)
            action = action.follow_up and action.follow_up(output)
        output = self.kit.workspace.masker.mask_output(output)
        capped = cap(output, self.limit, self.kit.conversation.outputs)
        fields = {key: getattr(output, key) for key in _COPIED}
        entry = ResultEntry(call_id="call", name=tool, text=capped.text, span=capped.span, whole=capped.whole, **fields)
        return self.kit.conversation.append(entry)
