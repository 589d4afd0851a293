"""Who may call: keys and browser sessions."""

from sqlalchemy import (
    ForeignKey,
)
from sqlalchemy.orm import Mapped, mapped_column

from evenhand.store.tables.base import Base, Owned


class KeyRow(Owned):
    __tablename__ = "keys"
    noun = "key"

    sha256: Mapped[str] = mapped_column(unique=True)
    read_only: Mapped[bool]
    origin: Mapped[str]
    revoked_at: Mapped[float | None]


class SessionRow(Base):
    """A browser's cookie, or a link that can be traded for one once."""

    __tablename__ = "sessions"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    key_id: Mapped[str] = mapped_column(ForeignKey("keys.id", ondelete="CASCADE"))
    is_link: Mapped[bool]
    expires_at: Mapped[float]
