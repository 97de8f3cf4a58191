"""Dummy secrets, made at run time so that none stands in the source."""

import random
import string

LETTERS = string.ascii_letters + string.digits


def noise(length=32, seed=0, alphabet=LETTERS):
    return "".join(random.Random(f"{seed} {length}").choices(alphabet, k=length))


def key_lines(seed=0):
    return [*(noise(64, f"{seed} {line}", LETTERS + "+/") for line in range(6)), noise(18, seed) + "=="]


def private_key(seed=0, kind="RSA "):
    return "\n".join((f"-----BEGIN {kind}PRIVATE KEY-----", *key_lines(seed), f"-----END {kind}PRIVATE KEY-----\n"))


def tokens(seed=0):
    return [
        "sk-ant-api03-" + noise(90, seed),
        "sk-" + noise(48, seed),
        "ghp_" + noise(36, seed),
        "github_pat_" + noise(82, seed),
        "glpat-" + noise(20, seed),
        "xoxb-" + noise(12, seed, string.digits) + "-" + noise(24, seed),
        "AKIA" + noise(16, seed, string.ascii_uppercase + "234567"),
        "AIza" + noise(35, seed),
        "sk_live_" + noise(25, seed),
        "hf_" + noise(34, seed),
        "eyJ" + noise(17, seed) + ".eyJ" + noise(41, seed) + "." + noise(43, seed),
    ]
