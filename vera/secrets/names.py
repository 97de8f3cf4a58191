"""Which files, variables and keys are named like secrets."""

import re
from functools import lru_cache
from pathlib import Path


def name_set(names: str) -> frozenset[str]:
    """The names in a text, which spaces separate."""
    return frozenset(names.split())


# Installed packages ship keys and certificates that are nobody's secret.
DEPENDENCY_FOLDERS = name_set(
    "node_modules bower_components .pnpm-store .yarn .venv venv site-packages dist-packages .tox .nox vendor Pods"
)

_FILES = name_set(
    ".env .envrc .dev.vars .flaskenv .secrets .netrc _netrc .authinfo .npmrc .pypirc .pgpass .my.cnf .mylogin.cnf "
    ".htpasswd .git-credentials .dockercfg .s3cfg .boto .vault-token .vault_pass .terraformrc .databrickscfg "
    ".sentryclirc .renviron .claude.json .credentials.json .bash_history .zsh_history .python_history .psql_history "
    ".mysql_history credentials kubeconfig auth.json token.json local.settings.json key.properties "
    "keystore.properties rclone.conf wp-config.php"
)
_STARTS = (".env.", ".env-", ".env_", ".envrc.", ".dev.vars.", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_ENDINGS = tuple(
    name_set(
        ".env .pem .key .p8 .p12 .pfx .ppk .jks .keystore .keytab .kdbx .ovpn .secret .kubeconfig .tfvars "
        ".tfvars.json .tfstate .tfstate.backup"
    )
)
_DATA_ENDINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".properties", ".txt", ".csv", ".xml")
_DATA_NAME = re.compile(
    r"(?:^|[._-])(?:secrets|credentials|adminsdk)[._-]|^(?:secret\.|client_secret|service[_-]?account.*\.json)"
)
_PLACES = tuple(
    f"/{place}/"
    for place in name_set(
        ".ssh .gnupg .aws .azure .kube .oci .secrets .password-store .config/gcloud .config/op .config/sops "
        ".config/gh/hosts.yml .docker/config.json .m2/settings.xml .gradle/gradle.properties .huggingface/token "
        ".cache/huggingface/token .cache/huggingface/stored_tokens .config/pypoetry/auth.toml .kaggle run/secrets"
    )
)
_PUBLIC_PARTS = name_set("example sample template dist pub")
_SOURCE_ENDINGS = (".py", ".js", ".mjs", ".ts", ".go", ".rs", ".rb", ".md")


def looks_secret(path: str | Path) -> bool:
    """Whether a file or folder of this name usually holds secrets."""
    path = f"/{path}".lower()
    name = path.rpartition("/")[2]
    if not _PUBLIC_PARTS.isdisjoint(name.split(".")[1:]):
        return False
    return (
        name in _FILES
        or name.endswith(_ENDINGS)
        or (name.startswith(_STARTS) and not name.endswith(_SOURCE_ENDINGS))
        or (name.endswith(_DATA_ENDINGS) and bool(_DATA_NAME.search(name)))
        or (("/." in path or "/run/" in path) and any(place in f"{path}/" for place in _PLACES))
        or (name == "environ" and "/proc/" in path)
    )


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PASSWORDS = ("password", "passwd", "passphrase")
_SECRETS = (*_PASSWORDS, "secret", "token", "apikey", "credential", "credentials", "authorization")
_SHORT_SECRETS = name_set("pass pwd pat auth cookie dsn")
# A name with one of these words is about a secret, or about another kind of key or token.
_ABOUT = name_set(
    "file path dir folder url uri endpoint host port sock name names id ids type env var header prefix field length "
    "size count limit ttl expiry timeout pattern regex mode method provider helper command user username hash arn ref"
)
_NOT_SECRET = name_set("public pub publishable max min next page cache primary foreign sort partition idempotency host")
_SECRET_KEYS = name_set("api access private signing encryption master auth license account client session")


def name_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=1024)
def is_secret_variable(name: str) -> bool:
    """Whether a variable, key or header of this name usually holds a secret: `DB_PASSWORD`, but not `TOKEN_FILE`."""
    words = name_words(name)
    if not words or name in ("PWD", "key", "Key") or words[-1] in _ABOUT:
        return False
    if words[-1] in _SHORT_SECRETS:
        return True
    return any(
        (word.endswith(_SECRETS) or word == "key") and before not in _NOT_SECRET
        for before, word in zip(("", *words), words, strict=False)
    )


def is_surely_secret(name: str) -> bool:
    """`API_KEY` is; `STORAGE_KEY` may just as well name a place in a table."""
    words = name_words(name)
    return "key" not in words or any(word.endswith(_SECRETS) or word in _SECRET_KEYS for word in words)


def is_password(name: str) -> bool:
    return any(word.endswith(_PASSWORDS) or word in ("pass", "pwd") for word in name_words(name))
