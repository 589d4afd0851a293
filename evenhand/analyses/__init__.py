"""One package for each kind of job. The API, the command line and the console read this list."""

from evenhand.analyses.kind import Kind

KINDS: dict[str, Kind] = {}
