"""Careless edits to JSON."""

import copy

ODD_VALUES = [
    *(None, True, "", "sex", "hours", "\0", [], {}, [[]], [None], ["a", "a"]),
    *(-1, 0, 1, 2, 7, 10**6, 2**31 - 1, 2**63, 10**400),
    *(0.5, -1e-320, 1e150, -1e150, 1.7e308, -1.7e308, float("nan"), float("inf")),
]


def places(node, path=()):
    """Every path into the JSON, with long lists stood for by their ends and middle."""
    yield path
    if isinstance(node, dict | list) and node:
        keys = node if isinstance(node, dict) else sorted({0, len(node) // 2, len(node) - 1})
        for key in keys:
            yield from places(node[key], (*path, key))


def edit(fields, random):
    *way, key = random.choice([*places(fields)][1:])
    parent = fields
    for step in way:
        parent = parent[step]
    old = parent[key]
    if isinstance(old, list) and random.random() < 0.7:
        parent[key] = copy.deepcopy(random.choice([old[:-1], old[1:], old + old[-1:], old[::-1]]))
    elif isinstance(old, int | float) and abs(old) < 1e300 and random.random() < 0.4:
        parent[key] = random.choice([old + 1, old - 1, -old, old * 2])
    elif random.random() < 0.1:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(random.choice(ODD_VALUES))
