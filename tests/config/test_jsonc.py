"""Random documents, with comments between any two tokens."""

import json
import random
import re
from contextlib import suppress

from vera.config import jsonc

SCALARS = [1, True, None, -0.5, 1e21, "", "// a", "/* b */", ",}", 'q"\\', "é\u2028"]


def random_object(chance, depth=0):
    def value():
        if depth < 2 and chance.random() < 0.4:
            return random_object(chance, depth + 1)
        return chance.choice([*SCALARS, chance.sample(SCALARS, 2), []])

    return {key: value() for key in chance.sample(["a", "b", "c.d", "//"], chance.randrange(5))}


def written(value, chance, gap):
    if not isinstance(value, dict | list):
        return gap() + json.dumps(value, ensure_ascii=False) + gap()
    if isinstance(value, dict):
        brackets, parts = "{}", [f"{written(k, chance, gap)}:{written(v, chance, gap)}" for k, v in value.items()]
    else:
        brackets, parts = "[]", [written(item, chance, gap) for item in value]
    trailing = "," if parts and chance.random() < 0.5 else ""
    return gap() + brackets[0] + ",".join(parts) + trailing + gap() + brackets[1] + gap()


def random_text(value, chance):
    newline = chance.choice(["\n", "\r\n"])

    def gap():
        mark = f'note{chance.randrange(10**9)} ",}}'
        return chance.choice(["", "", " ", f"{newline}\t", f"// {mark}{newline}", f"/* {mark}{newline} **/"])

    return written(value, chance, gap)


def test_any_change_reads_back_and_keeps_every_comment():
    for seed in range(200):
        chance = random.Random(seed)
        old, new = random_object(chance), random_object(chance)
        text = random_text(old, chance)
        assert jsonc.parse(text) == old and jsonc.updated(text, old) == text, seed
        changed = jsonc.updated(text, new)
        assert json.dumps(jsonc.parse(changed), sort_keys=True) == json.dumps(new, sort_keys=True), seed
        assert sorted(re.findall(r"note\d+", changed)) == sorted(re.findall(r"note\d+", text)), seed


def test_plain_json_stays_plain():
    for seed in range(200):
        chance = random.Random(seed)
        old, new = random_object(chance), random_object(chance)
        assert json.loads(jsonc.updated(json.dumps(old, indent=chance.choice([None, 2])), new)) == new, seed


def test_a_damaged_text_is_refused_or_can_still_be_changed():
    for seed in range(500):
        chance = random.Random(seed)
        text = random_text(random_object(chance), chance)
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(["", *'"\\/*,:{}[]\0\r']) + text[at + chance.randrange(3) :]
        values = None
        with suppress(ValueError):
            values = jsonc.parse(text)
        if isinstance(values, dict):
            assert jsonc.parse(jsonc.updated(text, {"new": 1})) == {"new": 1}, seed
