"""Every kind on extreme shapes of made-up claims: seconds from submit to result, and a slot's GB.

The specs are those of `interfaces`, through HTTP with one slot, one run each. Each shape has a new
service, warmed on 1,000 rows, and a slot may still hold memory from the kind before. All shapes but
the first have 20,000 rows. The forecast has 10,000 days of 100 offices, and then 100 days of 200
offices in 20 regions, of 200 in 50, and of 1,000 in 2.
"""

from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Row, chosen, peak_memory, seconds, service
from benchmarks.interfaces import SMALL
from benchmarks.workloads import Shape, source
from evenhand.analyses import KINDS
from tests.support.deployment import Deployment

SHAPES = {
    "rows": Shape("5 million rows", 5_000_000, series=(10_000, 100, 2)),
    "features": Shape("200 features", 20_000, series=(100, 200, 20), features=200),
    "groups": Shape("50 groups", 20_000, series=(100, 200, 50), groups=50),
    "levels": Shape("1,000 levels", 20_000, series=(100, 1_000, 2), occupations=1_000),
}


def measure(*only: str) -> Iterator[Row]:
    kinds, shapes = chosen(only, KINDS, SHAPES)
    if "transform" in kinds and "repair" not in kinds:
        kinds.insert(0, "repair")
    columns = {}
    for shape in map(SHAPES.get, shapes):
        with service() as running:
            _timed(running, SMALL, kinds)
            columns[shape.name] = _timed(running, shape, kinds)
    for kind in kinds:
        yield Row({"Kind": f"`{kind}`"} | {name: cells[kind] for name, cells in columns.items()})


def _timed(running: Deployment, shape: Shape, kinds: list[str]) -> dict[str, object]:
    datasets = {name: running.api.upload(frame) for name, frame in shape.frames().items()}
    cells: dict[str, object] = {}
    for kind in kinds:
        run = partial(running.api.run, shape.spec(kind) | {"dataset": datasets[source(kind)]})
        try:
            with peak_memory(running.compute_children()) as peak:
                taken = seconds(run, repeats=1, warmups=0)
            cells[kind] = f"{taken:.1f} s, {peak.gigabytes:.1f} GB"
        except AssertionError as error:
            cells[kind] = error
    return cells
