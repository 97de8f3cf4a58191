"""Real llama-server, Ollama and LiteLLM, and a small model, installed once into .live/ or the folder in LIVE_FOLDER."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

FOLDER = Path(os.environ.get("LIVE_FOLDER") or Path(__file__).parents[2] / ".live").absolute()
TEMPLATES = Path(__file__).parent / "templates"
WEIGHTS = "HuggingFaceTB/SmolLM2-360M-Instruct"
MODEL = "smol"
WINDOW = 4096
CLAUDE = "claude-sonnet-4-5"
LITELLM = "litellm[proxy]==1.108.36"
START_SECONDS = 600
# Each in an environment of its own: in a shared one Ollama loads llama.cpp's ggml library, and crashes.
PACKAGES = {"ollama": "ollama=0.24.0=cpu*", "llama": "llama.cpp=9222=cpu*", "hub": "huggingface_hub"}


def program(environment, name):
    path = FOLDER / environment / "bin" / name
    if not path.exists():
        assert shutil.which("micromamba"), "The live tests install their servers with micromamba; put it on PATH."
        create = ["micromamba", "create", "-yq", "-p", FOLDER / environment, "-c", "conda-forge", PACKAGES[environment]]
        subprocess.run(create, check=True)
    return path


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, health, **variables):
    with (FOLDER / f"{command[0].name}.log").open("w") as log:
        process = subprocess.Popen(command, env=os.environ | variables, stdout=log, stderr=log)
    deadline = time.monotonic() + START_SECONDS
    try:
        while not answers(health):
            assert time.monotonic() < deadline, f"The server did not start; see {log.name}"
            assert process.poll() is None, f"The server stopped; see {log.name}"
            time.sleep(0.2)
        yield
    finally:
        process.terminate()
        process.wait(60)


def answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False


@contextmanager
def ollama():
    command, url = program("ollama", "ollama"), f"http://127.0.0.1:{free_port()}"
    home = {"HOME": str(FOLDER), "OLLAMA_HOST": url, "OLLAMA_MODELS": str(FOLDER / "store"), "OLLAMA_NO_CLOUD": "1"}
    with running([command, "serve"], url, **home):
        if not (FOLDER / "model.gguf").exists():
            convert(command, os.environ | home)
        yield url


def convert(command, variables):
    """Ollama turns the published weights into a GGUF file, which llama-server then reads too."""
    files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    subprocess.run([program("hub", "hf"), "download", WEIGHTS, *files, "--local-dir", FOLDER / "weights"], check=True)
    shutil.copy(TEMPLATES / "Modelfile", FOLDER)
    subprocess.run([command, "create", MODEL, "-q", "q8_0"], cwd=FOLDER, env=variables, check=True, capture_output=True)
    shown = subprocess.check_output([command, "show", MODEL, "--modelfile"], env=variables, text=True)
    source = next(line.removeprefix("FROM ") for line in shown.splitlines() if line.startswith("FROM "))
    shutil.copy(source, FOLDER / "model.gguf")


@contextmanager
def llama_server():
    if not (FOLDER / "model.gguf").exists():
        with ollama():
            pass
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --alias {MODEL} -t 1 -c {WINDOW} -np 1 -n 64 --temp 0 --offline --no-ui"
    files = ["-m", FOLDER / "model.gguf", "--chat-template-file", TEMPLATES / "tools.jinja"]
    url = f"http://127.0.0.1:{port}"
    with running([program("llama", "llama-server"), *files, *options.split()], f"{url}/health", MKL_NUM_THREADS="1"):
        yield url


@contextmanager
def litellm(anthropic_url, key):
    environment, port = FOLDER / "litellm", free_port()
    command = environment / "bin/litellm"
    if not command.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", LITELLM], check=True)
    route = {"model": f"anthropic/{CLAUDE}", "api_base": anthropic_url, "api_key": "unused"}
    config = FOLDER / "litellm.yaml"
    config.write_text(json.dumps({"model_list": [{"model_name": CLAUDE, "litellm_params": route}]}))
    url = f"http://127.0.0.1:{port}"
    options = ["--config", config, "--host", "127.0.0.1", "--port", str(port)]
    offline = {
        "NO_PROXY": "127.0.0.1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    }
    with running([command, *options], f"{url}/health/liveliness", LITELLM_MASTER_KEY=key, **offline):
        yield url
