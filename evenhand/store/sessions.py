"""Console sessions. Each is a random token that stands for a key, and only its hash is stored."""

import secrets

from sqlalchemy import ColumnElement, and_, delete, select
from sqlalchemy.orm import Session

from evenhand.errors import Unauthorized
from evenhand.store.database import Now
from evenhand.store.keys import Caller, digest
from evenhand.store.tables import KeyRow, SessionRow

SESSION_SECONDS = 12 * 3_600
LINK_SECONDS = 15 * 60


def open_session(session: Session, key_id: str) -> str:
    return _add(session, key_id, is_link=False, seconds=SESSION_SECONDS)


def make_link(session: Session, key_id: str) -> str:
    """A token that is no session itself, but that `redeem_link` takes once."""
    return _add(session, key_id, is_link=True, seconds=LINK_SECONDS)


def redeem_link(session: Session, token: str) -> Caller:
    caller = _caller(session, token, is_link=True)
    used_up = delete(SessionRow).where(_named(token, is_link=True))
    if caller and session.connection().execute(used_up).rowcount:
        return caller
    raise Unauthorized("This link has been used or has expired. Sign in with a key.")


def resume_session(session: Session, token: str) -> Caller:
    if caller := _caller(session, token, is_link=False):
        return caller
    raise Unauthorized("The session has ended. Sign in again.")


def close_session(session: Session, token: str) -> None:
    session.execute(delete(SessionRow).where(_named(token, is_link=False)))


def _named(token: str, *, is_link: bool) -> ColumnElement[bool]:
    return and_(SessionRow.sha256 == digest(token), SessionRow.is_link == is_link)


def _add(session: Session, key_id: str, *, is_link: bool, seconds: float) -> str:
    expired = select(SessionRow.sha256).where(SessionRow.expires_at < Now())
    unlocked = expired.with_for_update(skip_locked=True)
    session.connection().execute(delete(SessionRow).where(SessionRow.sha256.in_(unlocked)))
    token = secrets.token_hex(24)
    session.add(
        SessionRow(sha256=digest(token), key_id=key_id, is_link=is_link, expires_at=Now() + seconds)
    )
    return token


def _caller(session: Session, token: str, *, is_link: bool) -> Caller | None:
    query = (
        select(KeyRow.id, KeyRow.workspace, KeyRow.read_only)
        .join(SessionRow)
        .where(_named(token, is_link=is_link), SessionRow.expires_at > Now())
        .where(KeyRow.revoked_at.is_(None))
    )
    row = session.execute(query).first()
    return Caller(*row) if row else None
