"""Where a service or worker keeps things and how it runs. Each is the variable EVENHAND_<NAME>."""

import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from evenhand.errors import InvalidInput
from evenhand.home import default_data_dir

SHORTEST_KEY = 20


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="EVENHAND_", env_ignore_empty=True)

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=default_data_dir
    )
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    api_key: SecretStr | None = None
    slots: PositiveInt = Field(default_factory=_cores)
    lease_seconds: Annotated[float, Field(ge=1, le=3_600)] = 20

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.api_key and len(self.api_key.get_secret_value()) < SHORTEST_KEY:
            raise InvalidInput(
                f"EVENHAND_API_KEY is too short: it needs {SHORTEST_KEY} characters or more. "
                "`openssl rand -hex 24` makes one."
            )
        if self.database_url and not _starts(self.database_url, "postgres"):
            raise InvalidInput("EVENHAND_DATABASE_URL must start with postgresql://, or be unset.")
        if self.broker_url and not _starts(self.broker_url, "redis"):
            raise InvalidInput("EVENHAND_BROKER_URL must start with redis://, or be unset.")
        if self.broker_url and not self.database_url:
            raise InvalidInput(
                "EVENHAND_BROKER_URL needs EVENHAND_DATABASE_URL, since workers share no disk."
            )
        return self


def _starts(url: SecretStr, scheme: str) -> bool:
    return url.get_secret_value().startswith(scheme)
