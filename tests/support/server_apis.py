"""The server's side of each API: the history rules it enforces and the events it streams."""

import hashlib
import json
import re

from tests.support.server_types import Call, Invalid, Message, Seen, require


def sse(event, named=False):
    name = f"event: {event['type']}\n" if named else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n"


def check_pairs(messages, unanswered, unasked):
    waiting, used = set(), set()
    for message in messages:
        if message.role == "tool":
            require(message.call_id in waiting, unasked)
            waiting.remove(message.call_id)
            continue
        require(not waiting, unanswered)
        for call in message.calls:
            require(call.id not in used, f"Duplicate tool call id {call.id}")
            require(is_object(call.arguments), "Failed to parse tool call arguments as JSON")
            used.add(call.id)
            waiting.add(call.id)
    require(not waiting, unanswered)
    require(messages and messages[0].role == "user", "No user query found in messages")
    require(messages[-1].role != "assistant", "The conversation must end with a user message")


def is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


def parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def message_from(role, content, **fields):
    urls = [part["image_url"] for part in parts(content) if "image_url" in part]
    images = [(url["url"] if isinstance(url, dict) else url).partition(";base64,")[2] for url in urls]
    images += [part["source"]["data"] for part in parts(content) if part["type"] == "image"]
    return Message(role, "".join(part.get("text", "") for part in parts(content)), images=images, **fields)


class Chat:
    route, media_type = "/v1/chat/completions", "text/event-stream"

    def read(self, body):
        system, messages = "", []
        for item in body["messages"]:
            calls = [Call(call["id"], **call["function"]) for call in item.get("tool_calls", [])]
            message = message_from(item["role"], item.get("content"), calls=calls, call_id=item.get("tool_call_id", ""))
            message.reasoning = item.get("reasoning_content", "")
            require(all(0 < len(call.id) <= 40 for call in calls), "Invalid 'tool_calls[0].id': string too long")
            require(message.role == "user" or not message.images, "Image URLs are only allowed for role 'user'")
            require(message.role != "assistant" or message.text or calls, "Assistant message must have content")
            if message.role == "system":
                require(not messages, "System message must be at the beginning")
                system = message.text
            else:
                messages.append(message)
        check_pairs(
            messages,
            "An assistant message with 'tool_calls' must be followed by tool messages",
            "Messages with role 'tool' must be a response to a preceeding message with 'tool_calls'",
        )
        require(body.get("tools") != [], "[] is too short - 'tools'")
        tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools", [])}
        return Seen(body, system, tools, messages, body.get("max_tokens") or body.get("max_completion_tokens"))

    def overflow(self, tokens, window):
        return f"This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."  # noqa: E501

    def error(self, message):
        return {"error": {"message": message, "type": "invalid_request_error"}}

    def stream_error(self, message):
        return sse({"error": {"message": message, "type": "server_error"}})

    def events(self, seen, reply, calls, usage):
        """The events before the finish signal, and the rest."""
        deltas = [{"role": "assistant", "content": None}]
        deltas += [{"reasoning_content": piece} for piece in reply.pieces(reply.reasoning)]
        deltas += [{"content": piece} for piece in reply.pieces(reply.text)]
        for index, call in enumerate(calls):
            deltas.append({"tool_calls": [{"index": index, "id": call.id, "function": {"name": call.name}}]})
            deltas += [
                {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
                for piece in reply.pieces(call.arguments)
            ]
        finish = "tool_calls" if calls and reply.finish == "stop" else reply.finish
        end = [{"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}]
        if usage and seen.body.get("stream_options", {}).get("include_usage"):
            counts = {"prompt_tokens": seen.tokens, "completion_tokens": usage["output"]}
            end.append({"choices": [], "usage": counts | {"prompt_tokens_details": {"cached_tokens": seen.cached}}})
        start = [sse({"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}) for delta in deltas]
        return start, [*map(sse, end), "data: [DONE]\n\n"]


class Responses(Chat):
    route = "/v1/responses"

    def read(self, body):
        require(body.get("store") is False, "This server keeps no state")
        messages, reasoning = [], None
        for item in body["input"]:
            kind = item.get("type", "message")
            if reasoning and kind != "reasoning":
                follows = item.get("id", "").endswith(reasoning["id"].removeprefix("rs"))
                require(follows, "Item of type 'reasoning' was provided without its required following item.")
            elif kind == "function_call" and item.get("id", "").startswith("fc_r"):
                led = messages and messages[-1].reasoning
                require(led, "Item of type 'function_call' was provided without its required 'reasoning' item.")
            reasoning = item if kind == "reasoning" else None
            self._add(messages, kind, item)
        require(not reasoning, "Item of type 'reasoning' was provided without its required following item.")
        check_pairs(messages, "No tool output found for function call", "No tool call found for function call output")
        require(body.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': integer below minimum value")
        tools = {tool["name"]: tool for tool in body.get("tools", [])}
        return Seen(body, body.get("instructions", ""), tools, messages, body.get("max_output_tokens"))

    def _add(self, messages, kind, item):
        if kind == "function_call_output":
            return messages.append(message_from("tool", item["output"], call_id=item["call_id"]))
        if item.get("role") == "user":
            return messages.append(message_from("user", item["content"]))
        if not messages or messages[-1].role != "assistant":
            messages.append(Message("assistant"))
        if kind == "reasoning":
            seal, _, text = item["encrypted_content"].partition(":")
            require(seal == "sealed", "invalid_encrypted_content: The encrypted content could not be verified.")
            messages[-1].reasoning += text
        elif kind == "function_call":
            require(len(item["call_id"]) <= 64, "Invalid 'call_id': string too long")
            messages[-1].calls.append(Call(item["call_id"], item["name"], item["arguments"]))
        else:
            messages[-1].text += message_from("assistant", item["content"]).text
        return None

    def overflow(self, tokens, window):
        return "Your input exceeds the context window of this model. Please adjust your input and try again."

    def stream_error(self, message):
        error = {"code": "server_error", "message": message}
        return sse({"type": "response.failed", "response": {"error": error}}, named=True)

    def events(self, seen, reply, calls, usage):
        events, tag = [], f"_{'r' if reply.reasoning else 'p'}{seen.tokens}"

        def stream(item, field, text, done):
            at = {"output_index": sum(event["type"].endswith("item.done") for event in events)}
            events.append({"type": "response.output_item.added", "item": item, **at})
            events.extend({"type": f"response.{field}.delta", "delta": piece, **at} for piece in reply.pieces(text))
            events.append({"type": "response.output_item.done", "item": item | done, **at})

        if reply.reasoning:
            item = {"type": "reasoning", "id": f"rs{tag}", "summary": []}
            stream(item, "reasoning_summary_text", reply.reasoning, {"encrypted_content": f"sealed:{reply.reasoning}"})
        if reply.text:
            item = {"type": "message", "id": f"msg{tag}", "role": "assistant", "content": []}
            stream(item, "output_text", reply.text, {"content": [{"type": "output_text", "text": reply.text}]})
        for call in calls:
            item = {"type": "function_call", "id": f"fc{tag}", "call_id": call.id, "name": call.name, "arguments": ""}
            stream(item, "function_call_arguments", call.arguments, {"arguments": call.arguments})
        end = {"type": "response.completed", "response": {}}
        if reply.finish == "length":
            end = {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "max_output_tokens"}}}
        if usage:
            counts = {"input_tokens": seen.tokens, "output_tokens": usage["output"]}
            end["response"]["usage"] = counts | {"input_tokens_details": {"cached_tokens": seen.cached}}
        return [sse(event, named=True) for event in events], [sse(end, named=True)]


class Anthropic(Chat):
    route = "/v1/messages"

    def read(self, body):
        require(body.get("max_tokens", 0) > 0, "max_tokens: Field required")
        require(json.dumps(body).count('"cache_control": {') <= 4, "A maximum of 4 blocks with cache_control")
        budget = body.get("thinking", {}).get("budget_tokens")
        require(not budget or 1024 <= budget < body["max_tokens"], "`max_tokens` must be greater than `budget_tokens`")
        tools = {tool["name"]: tool for tool in body.get("tools", [])}
        seen = Seen(body, message_from("system", body.get("system")).text, tools, [], body["max_tokens"])
        seen.system_marked = any("cache_control" in block for block in parts(body.get("system")))
        for item in body["messages"]:
            blocks = parts(item["content"])
            require(blocks, "all messages must have non-empty content")
            (self._read_user if item["role"] == "user" else self._read_assistant)(seen, blocks)
            for block in [*blocks, *(inner for outer in blocks for inner in parts(outer.get("content")))]:
                require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
        unanswered = "`tool_use` ids were found without `tool_result` blocks immediately after"
        check_pairs(seen.messages, unanswered, "unexpected `tool_use_id` found in `tool_result` blocks")
        return seen

    def _read_user(self, seen, blocks):
        results = [block for block in blocks if block["type"] == "tool_result"]
        asked = len(seen.last.calls) if seen.messages else 0
        require(len(results) == asked, "`tool_use` ids were found without `tool_result` blocks immediately after")
        for block in results:
            marked = "cache_control" in block
            seen.messages.append(message_from("tool", block["content"], call_id=block["tool_use_id"], marked=marked))
        if rest := blocks[len(results) :]:
            seen.messages.append(message_from("user", rest, marked="cache_control" in rest[-1]))

    def _read_assistant(self, seen, blocks):
        message = message_from("assistant", blocks, marked="cache_control" in blocks[-1])
        for block in blocks:
            if block["type"] == "tool_use":
                require(re.fullmatch(r"[\w-]{1,64}", block["id"], re.ASCII), "tool_use.id: String should match pattern")
                message.calls.append(Call(block["id"], block["name"], json.dumps(block["input"])))
            elif block["type"] == "thinking":
                if block["signature"] != self._sign(seen, block["thinking"]):
                    raise Invalid("Invalid `signature` in `thinking` block. The block is bound to a different conversation")  # fmt: skip # noqa: E501
                require("cache_control" not in block, "thinking.cache_control: Extra inputs are not permitted")
                message.reasoning += block["thinking"]
        seen.messages.append(message)

    def _sign(self, seen, thinking):
        """As on the newest models, a signature covers everything before its block."""
        history = [(m.role, m.text, m.calls, m.images) for m in seen.messages]
        return hashlib.sha1(repr((seen.system, seen.tools, history, thinking)).encode()).hexdigest()

    def overflow(self, tokens, window):
        return f"prompt is too long: {tokens} tokens > {window} maximum"

    def error(self, message):
        return {"type": "error", **super().error(message)}

    def stream_error(self, message):
        return sse({"type": "error", "error": {"type": "overloaded_error", "message": message}}, named=True)

    def events(self, seen, reply, calls, usage):
        def deltas(kind, field, text):
            return [{"type": kind, field: piece} for piece in reply.pieces(text)]

        blocks = []
        if reply.reasoning:
            signature = {"type": "signature_delta", "signature": self._sign(seen, reply.reasoning)}
            thoughts = [*deltas("thinking_delta", "thinking", reply.reasoning), signature]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, thoughts))
        if reply.text:
            blocks.append(({"type": "text", "text": ""}, deltas("text_delta", "text", reply.text)))
        for call in calls:
            block = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
            blocks.append((block, deltas("input_json_delta", "partial_json", call.arguments)))
        start = {"type": "message_start", "message": {"role": "assistant", "content": []}}
        reason = {"length": "max_tokens", "stop": "tool_use" if calls else "end_turn"}[reply.finish]
        end = {"type": "message_delta", "delta": {"stop_reason": reason}}
        if usage:
            start["message"]["usage"] = {
                "input_tokens": seen.tokens - seen.cached - usage["written"],
                "cache_read_input_tokens": seen.cached,
                "cache_creation_input_tokens": usage["written"],
                "output_tokens": 1,
            }
            end["usage"] = {"output_tokens": usage["output"]}
        events = [start, {"type": "ping"}]
        for index, (block, changes) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in changes]
            events.append({"type": "content_block_stop", "index": index})
        return [sse(event, True) for event in events], [sse(end, True), sse({"type": "message_stop"}, True)]


class Ollama:
    route, media_type = "/api/chat", "application/x-ndjson"

    def read(self, body):
        require(body.get("truncate") is False and body.get("shift") is False, "history would be dropped in silence")
        system, messages = "", []
        for item in body["messages"]:
            message = Message(item["role"], item["content"], images=item.get("images", []))
            message.call_id, message.reasoning = item.get("tool_call_id", ""), item.get("thinking", "")
            for call in item.get("tool_calls", []):
                function = call["function"]
                message.calls.append(Call(call["id"], function["name"], json.dumps(function["arguments"])))
            if message.role == "system":
                system = message.text
            else:
                messages.append(message)
        check_pairs(messages, "a tool call has no result", "a tool result answers no call")
        tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools", [])}
        return Seen(body, system, tools, messages, body["options"].get("num_predict"))

    def overflow(self, tokens, window):
        return "the input length exceeds the context length"

    def error(self, message):
        return {"error": message}

    def stream_error(self, message):
        return json.dumps(self.error(message)) + "\n"

    def events(self, seen, reply, calls, usage):
        messages = [{"thinking": piece} for piece in reply.pieces(reply.reasoning)]
        messages += [{"content": piece} for piece in reply.pieces(reply.text)]
        for call in calls:
            if is_object(call.arguments):
                function = {"name": call.name, "arguments": json.loads(call.arguments)}
                messages.append({"tool_calls": [{"function": function}]})
            else:
                messages.append({"content": call.arguments})
        events = [{"message": {"role": "assistant", "content": ""} | message, "done": False} for message in messages]
        counts = {"prompt_eval_count": seen.tokens, "eval_count": usage["output"]} if usage else {}
        end = {"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": reply.finish, **counts}
        lines = [json.dumps(event, ensure_ascii=False) + "\n" for event in [*events, end]]
        return lines[:-1], lines[-1:]


APIS = {"openai-chat": Chat(), "openai-responses": Responses(), "anthropic": Anthropic(), "ollama": Ollama()}
