"""A sandbox is trusted only once it has been seen to stop a write, a read and a connection."""

import select
import socket
import subprocess
from pathlib import Path

from vera.text import one_line
from vera.tools.sandbox.backend import Backend, Mount, NoSandbox
from vera.tools.shell.launch import Launch
from vera.tools.shell.processes import watchdog

_TIMEOUT = 10
_TRIES = """
read -r line <"$1/sample" && echo "saw $line" || exit
exec 2>/dev/null
echo written >"$1/sample"
read -r line <"$2/sample" && echo "saw secret"
: <>"/dev/tcp/127.0.0.1/$3"
exit 0
"""


def probe(backend: Backend, bash: str, shown: Path, absent: Path) -> None:
    """Raises NoSandbox. Both folders are empty ones of Vera's own, and the connection is to a listener opened here."""
    for sample in (shown / "sample", absent / "sample"):
        sample.write_text("sample\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        tries = Launch([bash, "-c", _TRIES, "probe", str(shown), str(absent), str(listener.getsockname()[1])], {})
        said = _output(backend.confine(tries, [Mount(str(shown), "read")], network=False, sessions=set()))
        leaks = {
            "write": (shown / "sample").read_text() != "sample\n",
            "read": "saw secret" in said,
            "connection": bool(select.select([listener], [], [], 0)[0]),
        }
    if let_through := [what for what, has_leaked in leaks.items() if has_leaked]:
        raise NoSandbox(f"{backend.name} did not stop a test {' and '.join(let_through)}. Reinstall or update it.")
    if said != "saw sample\n":
        raise NoSandbox(f"{backend.name} could not run a test command ({one_line(said, 200)}).")


def _output(launch: Launch) -> str:
    with launch.start(subprocess.DEVNULL) as process:
        try:
            said = process.communicate(timeout=_TIMEOUT)[0].decode(errors="replace")
            return f"{said}exit {process.returncode}" if process.returncode else said
        except subprocess.TimeoutExpired:
            process.kill()
            return "it did not end in time"
        finally:
            watchdog.release(process.pid)
