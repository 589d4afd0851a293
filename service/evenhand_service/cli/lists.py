"""List datasets, jobs, plans, monitors or webhooks."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from itertools import islice

from evenhand_service.cli.options import connect
from evenhand_service.cli.text import print_json


def print_list(
    collection: str, columns: Mapping[str, str], *, limit: int, as_json: bool, **query: object
) -> None:
    """`columns` has, by heading, a format string over an item's fields."""
    items = list(islice(connect().connection.items(collection, **query), limit or None))
    if as_json:
        print_json(items)
        return
    from evenhand_service.cli.terminal import show_list, when

    rows = []
    for item in items:
        fields = defaultdict(lambda: "-", {name: v for name, v in item.items() if v is not None})
        fields["created_at"] = when(datetime.fromisoformat(item["created_at"]))
        rows.append([template.format_map(fields) for template in columns.values()])
    show_list(list(columns), rows)
