"""Background jobs, and the end of all that runs in the sandbox."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.tools.kit import until
from tests.tools.sandbox.rig import fetch, free_port, server


def _sleep():
    """A command that no other process is running."""
    return f"sleep 60.{int.from_bytes(os.urandom(4))}"


def _runs(sleep):
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cmdline() == sleep.split():
                return True
    return False


async def _browser(port):
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
    except ConnectionRefusedError:
        return None
    try:
        return await reader.read()
    finally:
        writer.close()


async def test_a_server_is_started_fetched_from_read_about_and_killed(rig):
    job = await rig.job(f"{server(port := free_port())} | cat")
    rig.set_mode("edits")
    assert (await rig.unasked(fetch(port))).text == "hello"
    await until(lambda: "served" in job.log.read_text())
    assert rig.prepare("read", path=str(job.log)).approval is None
    assert "listening\nserved" in (await rig.run("read", path=str(job.log))).text
    assert rig.runner.jobs.take_news() == []
    await rig.unasked(f"kill {job.id}")
    await until(lambda: job.status)
    [news] = rig.runner.jobs.take_news()
    assert f"Job {job.id}" in news and "[exit 143]" in news and str(job.log) in news
    assert rig.runner.jobs.running == [] and "refused" in await rig.fails(fetch(port))


async def test_the_browser_reaches_a_server_only_once_that_is_allowed(rig):
    job = await rig.job(server(port := free_port()))
    await until(lambda: job.ports)
    assert await _browser(port) is None and f"port {port}" in rig.notices[0]
    rig.runner.open_to_host(job, True)
    assert await _browser(port) == b"hello" and job.is_reachable
    rig.runner.open_to_host(job, False)
    assert await _browser(port) is None


@pytest.mark.parametrize("access", ["network", "all"])
async def test_ports_are_shared_across_changes_of_access(rig, access):
    await rig.job(server(inner := free_port()))
    assert await rig.says(fetch(inner), access=access) == "hello"
    assert await _browser(inner) is None
    job = await rig.job(server(outer := free_port()), access=access)
    assert (await rig.unasked(fetch(outer))).text == "hello" and await _browser(outer) == b"hello"
    await rig.unasked(f"kill {job.id}")
    await until(lambda: job.status)
    await rig.job(server(outer))


async def test_a_background_command_that_fails_at_once_is_an_ordinary_result(rig):
    output, again = await rig.with_follow_up("touch new", background=True)
    assert output.status.startswith("[exit 1]") and again and rig.runner.jobs.all == []


async def test_a_job_lasts_as_long_as_what_it_put_in_the_background(rig):
    job = await rig.job(f"{(sleep := _sleep())} &")
    assert rig.runner.jobs.take_news() == [] and _runs(sleep)
    await rig.unasked(f"kill {job.id}")
    await until(lambda: job.status and not _runs(sleep))


async def test_a_job_given_a_time_limit_keeps_to_it(rig):
    job = await rig.job("echo up; sleep 60", timeout_ms=500)
    await until(lambda: "timed out" in job.status)


async def test_what_can_write_ends_when_the_mode_no_longer_allows_it(rig):
    reader, approved, writer, daemon = (_sleep() for _ in range(4))
    await rig.job(f"echo up; {reader}")
    await rig.job(f"echo up; {approved}", access="write")
    rig.set_mode("edits")
    await rig.job(f"echo up; {writer}")
    await rig.says(f"setsid {daemon} >/dev/null 2>&1 &")
    await until(lambda: _runs(daemon))
    rig.set_mode("ask")
    await until(lambda: not _runs(writer) and not _runs(daemon))
    assert _runs(approved) and "the mode is now ask" in rig.notices[0]
    rig.set_mode("plan")
    await until(lambda: not _runs(approved))
    assert _runs(reader) and len(rig.runner.jobs.take_news()) == 2


@pytest.mark.parametrize("start", ["trap '' TERM;", "setsid"])
async def test_a_time_out_ends_all_that_the_command_started_and_nothing_else(rig, start):
    await rig.job(f"echo up; {(kept := _sleep())}")
    output = await rig.unasked(f"echo begun; {start} {(sleep := _sleep())} & wait", timeout_ms=1)
    assert output.text == "begun\n" and "timed out" in output.status
    await until(lambda: not _runs(sleep))
    assert _runs(kept)


@pytest.mark.skipif(not shutil.which("pkill"), reason="needs pkill")
async def test_pkill_finds_a_job_and_not_the_sandbox(rig):
    job = await rig.job(f"echo up; {(sleep := _sleep())}")
    await rig.says(f"pkill -f '{sleep}'")
    await until(lambda: job.status)
    assert rig.notices == []


async def test_nothing_outlives_a_vera_that_is_killed(rig):
    sleeps = [_sleep() for _ in range(3)]
    script = f"""
import asyncio, pathlib, sys
from tests.tools.kit import Kit
async def main(kit):
    await kit.run("bash", command="echo up; {sleeps[0]}", background=True)
    await kit.run("bash", command="setsid {sleeps[1]} &", access="network")
    print(kit.runner.sandbox().tmp, flush=True)
    await kit.run("bash", command="{sleeps[2]}")
asyncio.run(main(Kit(pathlib.Path(sys.argv[1]))))
"""
    words = [sys.executable, "-c", script, rig.root]
    with subprocess.Popen(words, cwd=Path(__file__).parents[3], stdout=subprocess.PIPE, text=True) as vera:
        try:
            tmp = Path(vera.stdout.readline().strip())
            await until(lambda: all(map(_runs, sleeps)))
            started = psutil.Process(vera.pid).children(recursive=True)
        finally:
            vera.kill()
    await until(lambda: not any(map(_runs, sleeps)) and not tmp.parent.exists())
    await until(lambda: not any(map(_is_alive, started)))


def _is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
