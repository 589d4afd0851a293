"""Monitors, their rows, counts and alerts"""

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    pass
