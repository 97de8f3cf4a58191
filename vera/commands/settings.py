"""The overrides as they stand in a session, for the screen and as text."""

from vera.agent.session import Session
from vera.config.rows import OverrideRow, override_rows


def model_ref(session: Session) -> str:
    return session.model.ref if session.model else ""


def rows_of(session: Session) -> list[OverrideRow]:
    served = session.context.model_info
    return override_rows(session.settings, model_ref(session), served.window, served.source)


def override_lines(session: Session) -> list[str]:
    return [
        f"{row.label:<27}{row.value:<15} {'set' if row.is_set else 'default':<9}{'live' if row.live else 'inert'}"
        for row in rows_of(session)
    ]
