"""The memory that a slot needs for a missing-data study of five million made-up rows."""

from collections.abc import Iterator

from benchmarks.harness import Figure, peak_memory, seconds, service
from evenhand.samples import hiring
from tests.support import specs


def measure(
    rows: int = 5_000_000, treatments: tuple[str, ...] = ("listwise", "mode", "regression")
) -> Iterator[Figure]:
    design = {"repetitions": 1, "mechanisms": ["mar"], "treatments": list(treatments)}
    with service() as running:
        api = running.api
        small, large = (
            specs.example("missingness_study", api.upload(hiring(count, seed=5)), **design)
            for count in (500, rows)
        )
        api.run(small)
        with peak_memory(running.compute_children()) as peak:
            taken = seconds(lambda: api.run(large), repeats=1, warmups=0)
    note = f"{taken:.0f} s for a logistic model after {', '.join(treatments)}"
    name = f"A repetition on {rows:,} rows: peak memory a slot"
    yield Figure(name, peak.gigabytes, "GB", at_most=1.5, note=note)
