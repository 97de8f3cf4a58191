import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.secrets.dummies import key_lines, noise, private_key, tokens
from vera.config.keys import store_key
from vera.config.paths import Paths
from vera.config.settings import Settings
from vera.messages.tooling import ToolOutput
from vera.project import Project
from vera.secrets.masking import MASK, Masker, adds_mask, mask
from vera.secrets.names import is_secret_variable, looks_secret


@pytest.fixture
def masker(home, folder):
    return Masker(Settings(Paths.under(home)), Project.around(folder))


@pytest.mark.parametrize("number", range(len(tokens())))
def test_a_well_known_token_is_masked_wherever_it_stands(number):
    for form in ("{}", "é ({}).", '"a\\n{}"', "https://{}@host/x", "x={}\n"):
        assert mask(form.format(tokens()[number])) == form.format(MASK)


@pytest.mark.parametrize(
    "form",
    [
        "DB_PASSWORD={}",
        "export SERVICE_TOKEN='{}'",
        'declare -x STRIPE_KEY="{}"',
        '  "clientSecret": "{}",',
        '{{\\"api_key\\": \\"{}\\"}}',
        "password: {}",
        "aws_secret_access_key = {}",
        'API_KEY: str = "{}"',
        "//registry.test/:_authToken={}",
        "<password>{}</password>",
        "curl -H 'Authorization: Bearer {}' host",
        "GET /v1?api_key={}&page=2",
        "login --token {} now",
        "set -gx SERVICE_API_KEY {}",
        "ENV NPM_TOKEN {}",
        "define('DB_PASSWORD', '{}');",
        "- name: API_TOKEN\n  value: {}",
        "postgres://app:{}@db:5432/app",
    ],
)
def test_a_long_value_under_a_secrets_name_is_masked(form):
    for seed in range(30):
        assert mask(form.format(noise(32, seed))) == form.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "APP_NAME=my-app PORT=8080 USE_TOKEN=true MAX_TOKENS=100000000000",
        "API_KEY=your-api-key-here",
        'Set the API_KEY environment variable, or one of ("GITHUB_TOKEN", "GITLAB_TOKEN_V2").',
        "API_KEY=$OTHER_API_KEY_2024 TOKEN=${GITHUB_TOKEN} SECRET=$(cat /run/secrets/a1)",
        "TOKEN_FILE=/run/secrets/token1 SSH_AUTH_SOCK=/tmp/ssh-a1b2c3d4e5/agent.1 PWD=/home/a1/project",
        'token = "test-token-1234567890"',
        'password = "hunter2"',
        "token = self._read_token(offset2)",
        "private_key: ed25519.Ed25519PrivateKey",
        'STORAGE_KEY="my-app-settings"',
        "postgres://app:postgres@db/app https://user:${PASSWORD}@host",
        "class='sk-fading-circle-with-a-long-name' task-1a2b3c4d5e6f7a8b9c0d1e2f",
        "cache_key = '" + noise() + "' sha256: " + noise(64, alphabet="0123456789abcdef"),
        'if line == "-----BEGIN PRIVATE KEY-----":\n    return\nend = "-----END PRIVATE KEY-----"',
        private_key().replace("RSA PRIVATE KEY", "CERTIFICATE"),
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert mask(text) == text


def test_veras_own_source_is_left_alone():
    for path in (Path(__file__).parents[2] / "vera").rglob("*.py"):
        assert mask(path.read_text()) == path.read_text(), path


@pytest.mark.parametrize(
    "shown",
    [
        str,
        json.dumps,
        lambda key: key.replace("\n", "\r\n"),
        lambda key: key.replace("\n", " "),
        lambda key: "".join(f"keys/a.pem:{number}:{line}" for number, line in enumerate(key.splitlines(True))),
        lambda key: "".join(f"-{line}" for line in key.splitlines(True)),
        lambda key: "".join(f'    "{line}\\n" +\n' for line in key.splitlines()),
        lambda key: "".join(key.splitlines(True)[:3]),
        lambda key: "".join(key.splitlines(True)[-4:]),
    ],
)
def test_a_private_key_is_masked_line_by_line_however_it_is_shown(shown):
    text = f"before\n{shown(private_key())}\nafter"
    masked = mask(text)
    assert not any(line[2:14] in masked for line in key_lines())
    assert masked.count("\n") == text.count("\n") and masked.startswith("before\n") and masked.endswith("\nafter")


def test_values_that_vera_can_know_are_masked_even_bare(home, folder, monkeypatch):
    values = [f"plain-words-number-{number}" for number in "abcdefghijk"]
    monkeypatch.setenv("MY_LOGIN", values[0])
    monkeypatch.setenv("DEPLOY_TOKEN", values[1])
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{values[2]}@db/app")
    provider = {"base_url": "http://127.0.0.1", "api_key_env": "MY_LOGIN", "headers": {"X-Api-Key": values[3]}}
    servers = {
        "a": {"url": "http://127.0.0.1", "headers": {"Authorization": f"Bearer {values[4]}"}},
        "b": {"command": "b", "env": {"B_SECRET": values[5], "B_MODE": "ordinary-setting"}},
    }
    (home / "config.json").write_text(json.dumps({"providers": {"own": provider}, "mcpServers": servers}))
    masker = Masker(Settings(Paths.under(home)), Project.around(folder))
    assert masker.mask(values[6]) == values[6]
    (folder / ".env").write_text(f"\ufeffA_PASSWORD={values[6]} # why\r\nAPP_NAME=ordinary-setting\r\n")
    (folder / "a/b").mkdir(parents=True)
    (folder / "a/b/secrets.json").write_text(json.dumps({"db": {"user": "ordinary-setting", "password": values[7]}}))
    (folder / "a/prod.tfvars").write_text(f'api_token = "{values[8]}"\n')
    (folder / "a/master.key").write_text(values[9] + "\n")
    (folder / ".netrc").write_text(f"machine a login b password {values[10]}\n")
    (folder / "id_rsa").write_text(private_key())
    for value in (*values, key_lines()[3]):
        assert masker.mask(f"a{value}z ordinary-setting") == f"a{MASK}z ordinary-setting"
    (folder / ".env").write_text(f"A_PASSWORD={noise()}\n")
    assert masker.mask(f"{values[6]} {noise()}") == f"{MASK} {MASK}"


def test_every_part_of_an_output_is_masked_unless_the_user_approved_it(masker):
    token = tokens()[0]
    output = ToolOutput(token, status=token, subject=token, gist=token, diff=token, steps=(token,))
    assert token not in repr(masker.mask_output(output))
    assert masker.mask_output(ToolOutput(token, shows_secrets=True)).text == token


_PARTS = st.sampled_from(
    [
        *tokens()[:3],
        private_key(),
        f"A_TOKEN={noise()}",
        "\n",
        "\r\n",
        " ",
        "é😀\ud800",
        "key=",
        '"',
        "://a:",
        "@",
        "word",
    ]
)


@given(parts=st.lists(_PARTS, max_size=12), size=st.integers(1, 200))
def test_a_stream_is_masked_as_the_whole_text_would_be(masker, parts, size):
    text = " ".join(parts)
    stream = masker.stream()
    released = "".join(stream.feed(text[start : start + size]) for start in range(0, len(text), size))
    assert released + stream.finish() == masker.mask(text)
    for start, end in reversed(masker.spans(text)):
        text = text[:start] + MASK + text[end:]
    assert text == masker.mask(" ".join(parts))


def test_an_endless_line_is_released_without_splitting_a_secret(masker):
    text = f"{tokens()[0]} " * 3000
    stream = masker.stream()
    released = "".join(stream.feed(text[start : start + 5000]) for start in range(0, len(text), 5000))
    assert released and released + stream.finish() == f"{MASK} " * 3000


def test_a_watcher_never_sees_the_start_of_a_secret(masker, monkeypatch):
    monkeypatch.setenv("A_TOKEN", noise())
    for secret in (noise(), tokens()[2]):
        stream = masker.stream()
        stream.feed(f"got {secret[:-1][:25]}")
        assert stream.peek() == "got "


def test_a_mask_that_was_there_already_is_not_a_new_one():
    assert adds_mask("a", f"a {MASK}") and not adds_mask(f"a {MASK}", f"b {MASK}")


def test_secret_files_are_known_by_name():
    secret = ".dev.vars terraform.tfvars .kube/config .docker/config.json a/.ENV.local prod.env config/secrets.prod.yml"
    ordinary = (
        ".env.example id_rsa.pub environment.py secrets.py vera/secrets/names.py kube/config.go .env.local.sample"
    )
    assert [path for path in f"{secret} {ordinary}".split() if looks_secret(path)] == secret.split()


def test_secret_variables_are_known_by_name():
    secret = "GITHUB_TOKEN PGPASSWORD AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE DB_PASS apiKey x-api-key SENTRY_DSN"
    ordinary = "PATH PWD OLDPWD KEYBOARD TOKENIZERS_PARALLELISM GIT_AUTHOR_NAME SSH_AUTH_SOCK MAX_TOKENS TOKEN_FILE"
    assert [name for name in f"{secret} {ordinary}".split() if is_secret_variable(name)] == secret.split()


@pytest.mark.parametrize("form", ["\x1b[32m{}\x1b[0m", "\x1b[01;31m\x1b[KAPI_KEY\x1b[m\x1b[K=\x1b[32m{}\x1b[0m x\n"])
def test_colour_codes_do_not_hide_a_secret(form):
    for token in tokens():
        assert mask(form.format(token)) == form.format(MASK)
        assert mask(form.format(f"{token[:5]}\x1b[1m{token[5:]}")) == form.format(MASK)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_secret_file_is_known_however_it_was_saved(masker, folder, encoding):
    (folder / ".env").write_bytes(f"API_KEY={noise()}\r\nNAME=café\r\n".encode(encoding))
    assert masker.mask(f"sent {noise()}.") == f"sent {MASK}."


def test_a_key_that_is_stored_later_is_masked_from_then_on(masker, home):
    assert masker.mask(noise()) == noise()
    store_key(Paths.under(home), "local", "http://127.0.0.1", noise())
    assert masker.mask(noise()) == MASK
