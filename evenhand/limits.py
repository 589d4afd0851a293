"""The stated limits. Each is set by the variable EVENHAND_<NAME>."""

from functools import cache

from pydantic import PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from evenhand.errors import TooLarge

MIB = 1 << 20
GIB = 1 << 30


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="EVENHAND_", env_ignore_empty=True)

    max_upload_bytes: PositiveInt = 2 * GIB
    max_unpacked_bytes: PositiveInt = 8 * GIB
    max_transform_bytes: PositiveInt = 256 * MIB
    max_reading_bytes: PositiveInt = 4 * GIB
    max_cache_bytes: PositiveInt = 20 * GIB
    max_stall_seconds: PositiveFloat = 60
    max_plan_bytes: PositiveInt = 512 * MIB
    max_spec_bytes: PositiveInt = 1 * MIB
    max_columns: PositiveInt = 2_000
    max_groups: PositiveInt = 1_000
    max_monitor_groups: PositiveInt = 256
    max_strata: PositiveInt = 100_000
    max_categories: PositiveInt = 20_000
    max_units: PositiveInt = 100_000
    max_queued_jobs: PositiveInt = 1_000
    max_webhooks: PositiveInt = 100
    max_unit_seconds: PositiveFloat = 3_600


@cache
def limits() -> Limits:
    return Limits()


def enforce(limit: str, amount: float, *, what: str, advice: str = "") -> None:
    """Refuse an `amount` above the named limit. `what` says what was counted."""
    allowed = getattr(limits(), limit)
    if amount > allowed:
        raise TooLarge(
            f"{what}: {amount:,} is over the limit of {allowed:,} (EVENHAND_{limit.upper()}). "
            f"{advice}".rstrip()
        )
