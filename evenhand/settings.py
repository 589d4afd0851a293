"""Where a service or worker keeps things and how it runs. Each is the variable EVENHAND_<NAME>."""

import re
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from evenhand.errors import InvalidInput
from evenhand.home import default_data_dir

SHORTEST_KEY = 20
_HOST = r"([a-z0-9._-]+|\[[0-9a-f:.]+\])(:[1-9][0-9]{0,4})?"
_STORAGE_URL = re.compile(r"(s3|gs|az)://[A-Za-z0-9._-]+(/[^?#]*)?|file:///[^?#]+")
_ESCAPE = "In a password, write @ / ? # as %40 %2F %3F %23."


def _cores() -> int:
    """Those that this process may use, or fewer if its container has a CPU quota."""
    from joblib import cpu_count  # Slow to import

    return int(cpu_count())


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="EVENHAND_", env_ignore_empty=True)

    data_dir: Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())] = Field(
        default_factory=default_data_dir
    )
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    storage_url: str | None = None
    api_key: SecretStr | None = None
    slots: PositiveInt = Field(default_factory=_cores)
    lease_seconds: Annotated[float, Field(ge=1, le=3_600)] = 20
    webhook_hosts: Annotated[tuple[str, ...], NoDecode] = ()

    @field_validator("webhook_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.api_key and len(self.api_key.get_secret_value()) < SHORTEST_KEY:
            raise InvalidInput(
                f"EVENHAND_API_KEY is too short: it needs {SHORTEST_KEY} characters or more. "
                "`openssl rand -hex 24` makes one."
            )
        if self.api_key and not re.fullmatch(r"[!-~]+", self.api_key.get_secret_value()):
            raise InvalidInput("EVENHAND_API_KEY must be ASCII with no spaces, to fit in a header.")
        if not _is_url(self.database_url, ("postgresql", "postgres", "postgresql+psycopg"), ".*"):
            raise InvalidInput(
                "EVENHAND_DATABASE_URL must be unset or read "
                f"postgresql://USER:PASSWORD@HOST:PORT/DATABASE. {_ESCAPE}"
            )
        if not _is_url(self.broker_url, ("redis", "rediss"), "/?[0-9]*"):
            raise InvalidInput(
                "EVENHAND_BROKER_URL must be unset or read "
                f"redis://:PASSWORD@HOST:PORT/NUMBER. {_ESCAPE}"
            )
        if not all(re.fullmatch(_HOST, host) for host in self.webhook_hosts):
            raise InvalidInput(
                "EVENHAND_WEBHOOK_HOSTS must read HOST,HOST:PORT,... with no scheme, path or "
                "wildcard, and an IPv6 address in brackets."
            )
        if self.storage_url and not _STORAGE_URL.fullmatch(self.storage_url):
            raise InvalidInput(
                "EVENHAND_STORAGE_URL must be unset or read s3://BUCKET/PREFIX, the same with "
                "gs:// or az://, or file:///FOLDER. Credentials go in their own variables."
            )
        if self.broker_url and not self.database_url:
            raise InvalidInput(
                "EVENHAND_BROKER_URL needs EVENHAND_DATABASE_URL, since workers share no disk."
            )
        return self


def _is_url(secret: SecretStr | None, schemes: tuple[str, ...], path: str) -> bool:
    """A driver that misreads a URL takes part of the password for the host, and prints it."""
    if secret is None:
        return True
    text = secret.get_secret_value()
    try:
        url = urlsplit(text)
        _ = url.port
    except ValueError:
        return False
    return (
        text.startswith(tuple(f"{scheme}://" for scheme in schemes))
        and url.netloc.count("@") <= 1
        and "@" not in url.path + url.fragment
        and re.fullmatch(path, url.path) is not None
    )
