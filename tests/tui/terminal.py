"""Vera as a real process on a pseudo-terminal."""

import json
import os
import pty
import select
import subprocess
import sys
import termios
import time

# A new session has no controlling terminal until it opens one; only then does a hang-up reach it.
TAKE_TERMINAL = "os.close(os.open(os.ttyname(0), os.O_RDWR))"
START = "import os, sys; {}; {}; from vera.cli import main; sys.exit(main())"


class Terminal:
    def __init__(self, home, folder, config, *flags, size=(40, 120), env=None, setup="pass", controlling=True):
        home.mkdir(parents=True, exist_ok=True)
        (home / "config.json").write_text(json.dumps(config))
        self.near, self.far = pty.openpty()
        termios.tcsetwinsize(self.near, size)
        self.output = bytearray()
        self.started = time.monotonic()
        variables = {"VERA_HOME": str(home), "HOME": str(home), "PATH": os.defpath, "TERM": "xterm-256color"}
        self.process = subprocess.Popen(
            [sys.executable, "-c", START.format(TAKE_TERMINAL if controlling else "pass", setup), *flags],
            cwd=folder,
            env=variables | {"LANG": "C.UTF-8"} | (env or {}),
            stdin=self.far,
            stdout=self.far,
            stderr=self.far,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.hang_up()
        os.close(self.far)

    def hang_up(self):
        if self.near is not None:
            os.close(self.near)
            self.near = None

    def read(self, seconds):
        """Take in what arrives within that time, returning at the first of it."""
        if select.select([self.near], [], [], seconds)[0]:
            self.output += os.read(self.near, 1 << 16)

    def rest(self, seconds):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.read(left)

    def wait_for(self, text, since=0, patience=60):
        end = time.monotonic() + patience
        while self.output.find(text.encode(), since) < 0:
            assert time.monotonic() < end, f"Never showed {text!r}: {bytes(self.output[-2000:])}"
            since = max(since, len(self.output) - len(text.encode()))
            self.read(0.1)

    def type(self, keys, until=""):
        """Send keys, and return the seconds until `until` is written after them."""
        since, start = len(self.output), time.monotonic()
        os.write(self.near, keys.encode())
        self.wait_for(until, since)
        return time.monotonic() - start

    def exit_status(self):
        end = time.monotonic() + 30
        while self.process.poll() is None and time.monotonic() < end:
            self.read(0.05)
        self.rest(0.05)
        return self.process.returncode

    @property
    def is_restored(self):
        modes = termios.tcgetattr(self.far)[3]
        left_screen = self.output.rfind(b"\x1b[?1049l") > self.output.rfind(b"\x1b[?1049h")
        return left_screen and bool(modes & termios.ECHO and modes & termios.ICANON)
