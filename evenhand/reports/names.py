"""What a job's report, its files and its sheets are called."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from evenhand.resources import Job

SHEET_LENGTH = 31
FILE_NAME_BYTES = 150


def sources(job: Job) -> list[tuple[str, str]]:
    """The names of the data and of the plans that the job applied and made, where known."""
    # The client's result is a model.
    ids = {"Data": job.dataset, "Plan": job.plan, "Plan made": dict(job.result or {}).get("plan")}
    return [(what, job.names[key]) for what, key in ids.items() if key and key in job.names]


def file_name(job: Job, extension: str) -> str:
    """`Spring-hiring-applicants-2026-03-09.html`: the title or kind, data, plan and day."""
    named = [PurePath(name).stem if what == "Data" else name for what, name in sources(job)]
    parts = dict.fromkeys([job.title or job.kind, *named])
    # File systems bound a name's bytes, and each forbids other punctuation.
    most = FILE_NAME_BYTES // len(parts)
    words = " ".join(part.encode()[:most].decode(errors="ignore") for part in parts)
    stem = f"{words} {job.finished_at or job.created_at:%Y-%m-%d}"
    safe = re.sub(
        r"""[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"'*/:<>?\\|.,;%-]+""", "-", stem
    )
    return f"{safe.strip('-')}.{extension}"


def tab_names(names: Sequence[str]) -> list[str]:
    """Numbered titles within a sheet name's length. Those that begin alike keep what differs."""

    def start(name: str) -> str:
        return name.partition(" ")[2][: SHEET_LENGTH - 8]

    def fit(name: str) -> str:
        if len(name) <= SHEET_LENGTH:
            return name
        alike = [set(other.split()) for other in names if start(other) == start(name)]
        shared = set.intersection(*alike)
        own = " ".join(word for word in name.split()[1:] if word not in shared)
        own = own if len(own) <= 20 else f"{own[:8]}…{own[-11:]}"
        return f"{name[: SHEET_LENGTH - 1 - len(own)].rstrip()}…{own}"

    return [fit(name) for name in names]
