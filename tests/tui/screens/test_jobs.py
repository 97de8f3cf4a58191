from tests.support.server import Canned
from tests.tools.sandbox.rig import PATH, free_port, needs_bubblewrap, server


async def test_a_job_is_counted_shown_opened_to_the_browser_and_stopped(launch, monkeypatch):
    needs_bubblewrap()
    monkeypatch.setenv("PATH", PATH)
    port = free_port()
    start = Canned(calls=[("bash", {"command": f"echo '[b]ready'; {server(port)}", "background": True})])
    async with launch([start, "Started."]) as vera:
        await vera.send("go")
        await vera.sees("Started.", "1 job")
        await vera.send("/jobs")
        await vera.sees("running", "[b]ready listening", f"port {port}, in the sandbox only", "o open to browser")
        vera.press("o")
        await vera.sees(f"http://localhost:{port}")
        vera.press("s")
        await vera.sees("stopped by the user")
        assert len(vera.session.jobs.running) == 0
