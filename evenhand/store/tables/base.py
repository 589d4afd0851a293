"""What every table has in common."""

import time
from typing import ClassVar, Literal

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Double,
    MetaData,
    Text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        int: BigInteger,
        float: Double,
        Literal: Text,
    }


class Owned(Base):
    """Something that belongs to one workspace."""

    __abstract__ = True
    noun: ClassVar[str]

    id: Mapped[str] = mapped_column(primary_key=True, sort_order=-1)
    workspace: Mapped[str] = mapped_column(sort_order=-1)
    created_at: Mapped[float] = mapped_column(default=time.time, sort_order=-1)

    @classmethod
    def visible_in(cls, workspace: str) -> ColumnElement[bool]:
        return cls.workspace == workspace
