"""`vera` as a process, without a terminal."""

import subprocess
import sys


def start(folder, *arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-m", "vera", *arguments], cwd=folder, text=True, **pipes | options)


def finish(process, piped=None):
    """The exit status, stdout and stderr."""
    out, err = process.communicate(piped, timeout=120)
    assert "Traceback" not in err, err
    return process.returncode, out, err


def vera(folder, *arguments, **options):
    return finish(start(folder, *arguments, **options))
