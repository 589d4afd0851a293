"""API keys. Only their hashes are stored; being long and random, they need no slow hash."""

import hashlib
import re
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, select
from sqlalchemy.orm import Session

from evenhand.errors import Forbidden, InvalidInput, NotFound, Unauthorized
from evenhand.home import KEY_FILE
from evenhand.ids import new_id
from evenhand.settings import Settings
from evenhand.store.database import lock
from evenhand.store.tables import KeyRow

DEFAULT_WORKSPACE = "default"

LIVE_KEY = select(KeyRow.id, KeyRow.workspace, KeyRow.read_only).where(
    KeyRow.sha256 == bindparam("sha256"), KeyRow.revoked_at.is_(None)
)


@dataclass(frozen=True)
class Caller:
    key_id: str
    workspace: str
    read_only: bool

    def require_write(self) -> None:
        if self.read_only:
            raise Forbidden("This key is read-only. Use a key that may write.")


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _new_secret() -> str:
    return "eh_" + secrets.token_hex(24)


def _add(session: Session, secret: str, workspace: str, *, origin: str, read_only: bool) -> KeyRow:
    row = KeyRow(
        id=new_id("key"),
        workspace=workspace,
        sha256=digest(secret),
        read_only=read_only,
        origin=origin,
    )
    session.add(row)
    return row


def _stored(session: Session, secret: str) -> KeyRow | None:
    return session.scalar(select(KeyRow).where(KeyRow.sha256 == digest(secret)))


def authenticate(session: Session, secret: str) -> Caller:
    row = session.connection().execute(LIVE_KEY, {"sha256": digest(secret)}).first()
    if row is None:
        raise Unauthorized("The API key is wrong or has been revoked.")
    return Caller(*row)


def create_key(session: Session, workspace: str, *, read_only: bool = False) -> tuple[str, str]:
    """The new key's id, and the key, which cannot be shown again."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", workspace):
        raise InvalidInput("A workspace's name is up to 64 letters, digits, '.', '_' and '-'.")
    secret = _new_secret()
    return _add(session, secret, workspace, origin="command", read_only=read_only).id, secret


def list_keys(session: Session) -> Sequence[KeyRow]:
    return session.scalars(select(KeyRow).order_by(KeyRow.created_at)).all()


def revoke_key(session: Session, id_or_secret: str) -> str:
    row = session.get(KeyRow, id_or_secret) or _stored(session, id_or_secret)
    if row is None:
        raise NotFound("There is no such key. `evenhand keys list` shows the ids.")
    row.revoked_at = row.revoked_at or time.time()
    return row.id


def ensure_first_key(session: Session, settings: Settings) -> str | None:
    """Admit EVENHAND_API_KEY, or else make the first key. Returns it if it is still at hand."""
    lock(session, "first key")
    configured = settings.api_key.get_secret_value() if settings.api_key else None
    # Changing or unsetting the variable must shut out whoever has its old value.
    session.execute(
        delete(KeyRow).where(
            KeyRow.origin == "environment",
            KeyRow.revoked_at.is_(None),
            KeyRow.sha256 != digest(configured or ""),
        )
    )
    key_file = settings.data_dir / KEY_FILE
    if configured:
        secret, origin = configured, "environment"
    elif session.scalar(select(KeyRow.id).where(KeyRow.origin == "first start")):
        return key_file.read_text().strip() if key_file.exists() else None
    else:
        secret, origin = _new_secret(), "first start"
        key_file.unlink(missing_ok=True)
        key_file.touch(mode=0o600)
        key_file.write_text(secret + "\n")
    if _stored(session, secret) is None:
        _add(session, secret, DEFAULT_WORKSPACE, origin=origin, read_only=False)
    return secret
