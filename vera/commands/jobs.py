"""/jobs: the commands that run in the background."""

import time

from vera.agent.session import Session
from vera.commands.outcomes import Open, Outcome, Say
from vera.errors import UsageError
from vera.text import one_line
from vera.tools.shell.jobs import Job

NO_JOBS = "There are no background jobs."
STOPPED_BY_USER = "stopped by the user"


def state_of(job: Job) -> str:
    if job.status:
        return job.status.strip("[]")
    minutes, seconds = divmod(int(time.monotonic() - job.started), 60)
    return f"running {minutes} min" if minutes else f"running {seconds} s"


def where_it_listens(job: Job) -> str:
    if job.is_reachable:
        return "  ".join(f"http://localhost:{port}" for port in job.ports)
    return f"port {', '.join(map(str, job.ports))}, in the sandbox only" if job.ports else ""


def listing(session: Session) -> str:
    rows = (
        "  ".join(filter(None, (str(job.id), state_of(job), one_line(job.title, 80), where_it_listens(job))))
        for job in session.jobs.all
    )
    return "\n".join(rows) or NO_JOBS


def open_to_browser(session: Session, job: Job) -> str:
    """Says how it went."""
    session.runner.open_to_host(job, True)
    if not job.ports:
        return f"Job {job.id} listens on no port yet. Your browser can reach it once it does."
    if not job.is_reachable:
        return f"Port {job.ports[0]} is taken on this machine. Your browser can reach job {job.id} once it is free."
    return f"Your browser can reach job {job.id} at {where_it_listens(job)}"


async def jobs(session: Session, argument: str) -> Outcome:
    if not argument:
        return Open("jobs")
    verb, _, job_id = argument.partition(" ")
    if verb not in ("stop", "open") or not job_id:
        raise UsageError("/jobs takes nothing, stop ID or open ID.")
    if (job := session.jobs.find(job_id.strip())) is None:
        raise UsageError(f"No job {one_line(job_id, 20)} is running.\n{listing(session)}")
    if verb == "open":
        return Say(open_to_browser(session, job))
    await session.jobs.stop(job, STOPPED_BY_USER)
    return Say(f"Stopped job {job.id}.")
