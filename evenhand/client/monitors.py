"""The client's methods for monitors. A name serves wherever an id does."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from evenhand.client import files
from evenhand.client.calls import Calls, Reference, id_of, read
from evenhand.client.connection import JSON, Connection, route
from evenhand.client.files import FilePath, Reading
from evenhand.client.specs import plain_json, spec_json
from evenhand.errors import InvalidInput

if TYPE_CHECKING:
    from evenhand.monitors.resources import Monitor, MonitorStatus, MonitorSummary, Receipt, Series


class MonitorCalls(Calls):
    def create_monitor(self, spec: Mapping[str, Any]) -> Monitor:
        """A monitor with no rows yet. `send_rows` feeds it."""
        return self._with_spec("POST", "/v1/monitors", spec)

    def monitor(self, monitor: Reference, *, wait: float = 0) -> Monitor:
        """As it stands, after up to `wait` seconds for its rows to be `judged`."""
        from evenhand.monitors.resources import Monitor

        return read(Monitor, self.connection.get(_route(monitor), wait=wait))

    def monitors(
        self,
        *,
        q: str | None = None,
        status: MonitorStatus | None = None,
        baseline: Reference | None = None,
        plan: Reference | None = None,
    ) -> Iterator[MonitorSummary]:
        """Newest first, each with its status and headline."""
        from evenhand.monitors.resources import MonitorSummary

        return self._list(
            "monitors", MonitorSummary, q=q, status=status, baseline=baseline, plan=plan
        )

    def change_monitor(self, monitor: Reference, changes: Mapping[str, Any]) -> Monitor:
        """Only the fields that are given change. Every period is then judged again."""
        return self._with_spec("PATCH", _route(monitor), changes)

    def send_rows(
        self, monitor: Reference, data: Any, *, wait: float = 0, **reading: Unpack[Reading]
    ) -> Receipt:
        """Store a file, a pandas or Polars frame, or a list of dictionaries.

        With `wait`, the receipt has the monitor's `status`, if it is `judged` in so many seconds.
        """
        from evenhand.monitors.resources import Receipt

        return read(Receipt, post_rows(self.connection, monitor, data, wait, reading))

    def series(self, monitor: Reference, *, last: int | None = None) -> Series:
        """The figures of each period, or of the `last` so many."""
        from evenhand.monitors.resources import Series

        return read(Series, self.connection.get(_route(monitor, "series"), last=last))

    def save_monitor_report(self, monitor: Reference, path: FilePath) -> None:
        """The report as one HTML file."""
        require_html(path)
        self.connection.send("GET", _route(monitor, "report"), save_as=files.writable_file(path))

    def monitor_metrics(self) -> str:
        """The workspace's monitors, in the text format of Prometheus."""
        return self.connection.send("GET", "/v1/metrics").text

    def delete_monitor(self, monitor: Reference) -> None:
        """With its rows, figures and alerts."""
        self.connection.send("DELETE", _route(monitor))

    def _with_spec(self, method: str, path: str, spec: Mapping[str, Any]) -> Monitor:
        from evenhand.monitors.resources import Monitor

        body = spec_json(spec)
        response = self.connection.send(method, path, body=lambda: body, headers=JSON)
        return read(Monitor, response.json())


def require_html(path: FilePath) -> None:
    if not str(path).lower().endswith((".html", ".htm")):
        raise InvalidInput(f"Cannot write a monitor's report as {path}: end it in .html.")


def post_rows(
    connection: Connection, monitor: Reference, data: Any, wait: float, reading: Reading
) -> Any:
    """The receipt as JSON."""
    if isinstance(data, list):
        rows = plain_json(data)
        request: dict[str, Any] = {"body": lambda: rows, "headers": JSON}
    else:
        request = connection.body_of(data)
    query, path = files.reading_query(reading) | {"wait": wait}, _route(monitor, "rows")
    return connection.send("POST", path, query=query, repeatable=True, **request).json()


def _route(monitor: Reference, *rest: str) -> str:
    return route("monitors", id_of(monitor), *rest)
