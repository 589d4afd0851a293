"""What the engine needs to share slots without a global lock"""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
