"""Find the service and its key, send requests, and turn problem documents back into errors.

Answers are plain JSON here. Their models import Polars, which many commands can do without.
"""

import ipaddress
import json
import os
import re
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx

from evenhand.client import files
from evenhand.client.files import FilePath, Reading
from evenhand.client.progress import progress_bar
from evenhand.errors import EvenhandError, InvalidInput, Unauthorized, Unavailable
from evenhand.home import KEY_FILE, default_data_dir

if TYPE_CHECKING:
    from evenhand.client.results import Job

DEFAULT_URL = "http://127.0.0.1:8000"
PAGE_ITEMS = 200
JSON = {"Content-Type": "application/json"}
ACTIVE = ("queued", "running")

# Reading a large upload takes the server minutes, in which it says nothing.
_TIMEOUT = httpx.Timeout(1_800, connect=10)
# Shorter than the server's, so that no request goes out on a connection that is being closed.
_IDLE_SECONDS = 2


class JobFailed(EvenhandError):
    """A job failed or was cancelled. `Client.retry(error.job)` takes it up again."""

    def __init__(self, job: "Job") -> None:
        super().__init__(job)
        self.job = job

    def __str__(self) -> str:
        if self.job.error:
            return f"Job {self.job.id} failed. {self.job.error.detail}"
        return f"Job {self.job.id} was cancelled."

    def problem(self) -> dict[str, Any]:
        return self.job.error.model_dump() if self.job.error else super().problem()


def route(collection: str, member: str, *rest: str) -> str:
    if not member.strip("."):
        raise InvalidInput(f"{member!r} names none of the {collection}.")
    return "/".join(["/v1", collection, quote(member, safe="@"), *rest])


class Connection:
    def __init__(self, url: str | None, key: str | None, *, patience: float, progress: bool):
        address = _address(url or os.environ.get("EVENHAND_URL") or DEFAULT_URL)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.patience, self.progress = patience, progress
        self._is_local = is_loopback(address.host)
        self._key = (key or os.environ.get("EVENHAND_API_KEY", "")).strip()
        self._has_answered = False
        self.http = httpx.Client(
            base_url=self.url,
            timeout=_TIMEOUT,
            limits=httpx.Limits(keepalive_expiry=_IDLE_SECONDS),
            # A proxy named in the environment would carry a local key off this machine.
            trust_env=not self._is_local,
            # Plain HTTP needs no certificates, and they are slow to load.
            verify=address.scheme == "https" and _trusted_certificates(),
        )

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Callable[[], bytes | Iterable[bytes]] | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = False,
        keyed: bool = True,
        save_as: FilePath | None = None,
    ) -> httpx.Response:
        """A successful response, whose content is read or else saved.

        A request is sent again if the service cannot have acted on it, or if doing it twice does
        no harm. `body` is called for each attempt.
        """
        params = {name: value for name, value in (query or {}).items() if value is not None}
        headers = {**(headers or {}), **(self._authorization() if keyed else {})}
        repeatable = repeatable or method == "GET"
        pauses = self._pauses()
        while True:
            try:
                with self.http.stream(
                    method, path, params=params, content=body() if body else None, headers=headers
                ) as response:
                    self._has_answered = True
                    if response.is_success:
                        self._receive(response, save_as)
                        return response
                    error = self._refusal(response)
                    status = response.status_code
                    may_repeat = status == 503 or (repeatable and status in (502, 504))
            except httpx.TransportError as fault:
                error = self._unreachable(fault)
                unsent = isinstance(fault, httpx.ConnectError | httpx.ConnectTimeout)
                # A service that has never answered is not restarting: the address is wrong.
                may_repeat = self._has_answered if unsent else repeatable
            if not may_repeat or (pause := next(pauses, None)) is None:
                raise error
            time.sleep(pause)

    def get(self, path: str, **query: Any) -> Any:
        return self.send("GET", path, query=query).json()

    def upload(self, data: FilePath | Any, *, name: str | None, reading: Reading) -> Any:
        if isinstance(data, str | os.PathLike):
            name = name or Path(data).name
        query = files.reading_query(reading) | {"name": name}
        return self.send("POST", "/v1/datasets", query=query, **self.body_of(data)).json()

    def body_of(self, data: FilePath | Any) -> dict[str, Any]:
        """The arguments of `send` for a file, which is streamed, or for a frame."""
        if isinstance(data, str | os.PathLike):
            path = files.existing_file(data)
            return {
                "body": lambda: files.chunks(path, progress=self.progress),
                "headers": files.file_headers(path),
            }
        from evenhand.client.frames import as_parquet, to_polars

        content = as_parquet(to_polars(data))
        return {"body": lambda: content}

    def items(self, collection: str, **query: Any) -> Iterator[Any]:
        query["limit"] = PAGE_ITEMS
        while True:
            page = self.get(f"/v1/{collection}", **query)
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def events(self, path: str) -> Iterator[Any]:
        """The data of server-sent events. It ends quietly on any fault, for `send` to meet."""
        with (
            suppress(httpx.TransportError),
            self.http.stream("GET", path, headers=self._authorization()) as response,
        ):
            self._has_answered = True
            for line in response.iter_lines() if response.is_success else ():
                if line == "event: error":
                    return
                if line.startswith("data: "):
                    yield json.loads(line.removeprefix("data: "))

    def _refusal(self, response: httpx.Response) -> EvenhandError:
        response.read()
        with suppress(ValueError, KeyError, TypeError):
            return EvenhandError.from_problem(response.json())
        error = Unavailable if response.status_code in (502, 503, 504) else EvenhandError
        return error(
            f"{self.url} answered {response.status_code} {response.reason_phrase}, and not as "
            "Evenhand does. Check EVENHAND_URL, and any proxy in between."
        )

    def _unreachable(self, fault: httpx.TransportError) -> EvenhandError:
        return Unavailable(
            f"No answer from {self.url} ({str(fault).rstrip('.') or type(fault).__name__}). "
            "Start the service with `evenhand serve`, or set EVENHAND_URL to where it is."
        )

    def _pauses(self) -> Iterator[float]:
        deadline, pause = time.monotonic() + self.patience, 0.05
        while time.monotonic() < deadline:
            yield pause
            pause = min(2 * pause, 2)

    def _receive(self, response: httpx.Response, save_as: FilePath | None) -> None:
        if save_as is None:
            response.read()
            return
        size = int(response.headers.get("content-length", 0)) or None
        with (
            files.replacing(save_as) as draft,
            draft.open("wb") as file,
            progress_bar("Downloading", total=size, shown=self.progress) as update,
        ):
            for chunk in response.iter_bytes():
                file.write(chunk)
                update(completed=response.num_bytes_downloaded)

    def _authorization(self) -> dict[str, str]:
        key = self._key or self._saved_key()
        if not re.fullmatch(r"[ -~]+", key):
            raise Unauthorized("The API key is empty, or has a character that no key has.")
        return {"Authorization": f"Bearer {key}"}

    def _saved_key(self) -> str:
        if not self._is_local:
            raise Unauthorized(
                f"Set EVENHAND_API_KEY to a key for {self.url}. "
                "The key in the data folder is sent only to this machine."
            )
        folder = os.environ.get("EVENHAND_DATA_DIR") or default_data_dir()
        path = Path(folder).expanduser() / KEY_FILE
        if not path.is_file():
            raise Unauthorized(
                f"There is no API key. Set EVENHAND_API_KEY, or start `evenhand serve`, whose "
                f"first start saves one in {path}."
            )
        return path.read_text().strip()


def _trusted_certificates() -> ssl.SSLContext:
    """Those of SSL_CERT_FILE or SSL_CERT_DIR, which httpx passes over along with the proxy."""
    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise InvalidInput(f"The certificates of SSL_CERT_FILE cannot be read: {error}") from None


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url.strip())
        if address.scheme in ("http", "https") and address.host:
            return address
    raise InvalidInput(f"The service's address (EVENHAND_URL) must look like {DEFAULT_URL}.")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
