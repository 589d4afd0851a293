"""Every kind from a CSV file to its result by each interface, in seconds, on made-up claims.

Small is 1,000 rows and large 500,000, with 6 features. Wide is 10,000 rows with 60. The forecast
has 60 days of 6 offices, 2,000 days of 50, and 100 days of 200. Studies make two repetitions of a
small design. A monitor's batch is timed until it is judged, with drift in every feature.

The service has one slot, and its times include the upload, of a file that it has stored before.
The command line's include starting Python and printing the report. What it adds to HTTP, at most
0.5 s, leaves out the time that each job computed. Small inputs have the median of three runs, and
the others one run. Each kind has a new process for the library: the first call includes its start
and imports, and the memory is its peak.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import Figure, Row, chosen, peak_memory, seconds, service
from benchmarks.workloads import Shape, claims, source
from evenhand.analyses import KINDS
from evenhand.client import Client, load_plan
from evenhand.errors import EvenhandError
from tests.support.deployment import KEY, Deployment, expect
from tests.support.servers import EVENHAND

SMALL = Shape("small", 1_000, series=(60, 6, 2))
WIDE = Shape("wide", 10_000, series=(100, 200, 20), features=60)
LARGE = Shape("large", 500_000, series=(2_000, 50, 2))
SHAPES = {shape.name: shape for shape in (SMALL, WIDE, LARGE)}
FILE_ROWS = 1_000_000
MOST_ADDED = 0.5
COLUMNS = ("Library", "HTTP", "Client", "Command line", "It adds", "First call", "Memory, GB")
LIBRARY = """
import json, sys, evenhand
for line in sys.stdin:
    evenhand.run(*json.loads(line), progress=False)
    print(flush=True)
"""

Cells = dict[str, object]


def measure(*only: str) -> Iterator[Figure | Row]:
    subjects, shapes = chosen(only, [*KINDS, "monitor", "files"], SHAPES)
    with service() as running, Client(running.server.url, KEY, progress=False) as client:
        bench = Bench(running, client)
        for shape in {SMALL.name, *shapes}:
            bench.write_files(SHAPES[shape])
        for subject in subjects:
            if subject in KINDS:
                yield from bench.kind(subject, [SHAPES[shape] for shape in shapes])
        if "monitor" in subjects:
            for shape in shapes:
                yield _row("A monitor's batch", shape, partial(bench.monitor, SHAPES[shape]))
        if "files" in subjects:
            yield from bench.files()
    if not only:
        yield from _starts()


def _row(subject: str, shape: str, measured: Callable[[], Cells]) -> Row:
    try:
        cells = measured()
    except (AssertionError, EvenhandError, OSError, subprocess.CalledProcessError) as error:
        cells = {"HTTP": error}
    return Row({"Kind": subject, "Input": shape} | dict.fromkeys(COLUMNS, "") | cells)


@contextmanager
def _library() -> Iterator[tuple[Callable[[object, Path], None], psutil.Process]]:
    """A function that runs a spec on a file in a new process, and that process."""
    command = [sys.executable, "-c", LIBRARY]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(spec: object, path: Path) -> None:
            print(json.dumps([spec, str(path)]), file=process.stdin, flush=True)
            assert process.stdout.readline(), "The library raised an error."

        yield run, process


@dataclass
class Bench:
    running: Deployment
    client: Client

    def path(self, shape: Shape, kind: str) -> Path:
        return self.running.folder / f"{shape.name}-{source(kind)}.csv"

    def write_files(self, shape: Shape) -> None:
        for name, frame in shape.frames().items():
            frame.write_csv(path := self.running.folder / f"{shape.name}-{name}.csv")
            self.running.api.upload(path)

    def kind(self, kind: str, shapes: list[Shape]) -> Iterator[Row]:
        spec, here = self._specs(kind, SMALL)
        self.client.run(spec, self.path(SMALL, kind))
        with _library() as (run, process):
            first = seconds(partial(run, here, self.path(SMALL, kind)), repeats=1, warmups=0)

            def measured(shape: Shape) -> Cells:
                (spec, here), path = self._specs(kind, shape), self.path(shape, kind)
                repeats = 3 if shape == SMALL else 1
                cells = self._job(spec, path, repeats)
                with peak_memory([process]) as peak:
                    taken = seconds(partial(run, here, path), repeats=repeats, warmups=0)
                return cells | {
                    "Library": f"{taken:.2f}",
                    "First call": f"{first:.1f}" * (shape == SMALL),
                    "Memory, GB": f"{peak.gigabytes:.1f}",
                }

            for shape in shapes:
                yield _row(f"`{kind}`", shape.name, partial(measured, shape))

    def _specs(self, kind: str, shape: Shape) -> tuple[Cells, Cells]:
        """For the service, and for the library."""
        spec = shape.spec(kind)
        if "plan" not in spec:
            return spec, spec
        plan = self.client.run(shape.spec("repair"), self.path(shape, "repair")).plan
        plan.export(exported := self.running.folder / "plan.json")
        return spec, spec | {"plan": str(exported)}

    def _job(self, spec: Cells, path: Path, repeats: int) -> Cells:
        api, spec_file = self.running.api, self.running.folder / "spec.json"
        spec_file.write_text(json.dumps(spec))

        def computed() -> float:
            job = next(self.client.jobs())
            return (job.finished_at - job.started_at).total_seconds()

        return self._three_ways(
            http=lambda: api.run(spec | {"dataset": api.upload(path)}),
            client=lambda: self.client.run(spec, path),
            command=lambda: ["run", spec_file, "--data", path],
            repeats=repeats,
            computed=computed,
        )

    def _three_ways(
        self,
        *,
        http: Callable[[], object],
        client: Callable[[], object],
        command: Callable[[], list[object]],
        repeats: int = 1,
        computed: Callable[[], float] = float,
    ) -> Cells:
        ways = {
            "HTTP": http,
            "Client": client,
            "Command line": lambda: self.running.command(*command(), check=True),
        }
        whole, around = {way: [] for way in ways}, {way: [] for way in ways}
        for _ in range(repeats):
            for way, action in ways.items():
                started = time.perf_counter()
                action()
                whole[way].append(time.perf_counter() - started)
                around[way].append(whole[way][-1] - computed())
        added = statistics.median(around["Command line"]) - statistics.median(around["HTTP"])
        cells: Cells = {way: f"{statistics.median(times):.2f}" for way, times in whole.items()}
        return cells | {"It adds": Figure("", round(added, 2), at_most=MOST_ADDED)}

    def monitor(self, shape: Shape) -> Cells:
        """Each batch goes to a monitor of its own, so that its rows are new."""
        api, path = self.running.api, self.path(shape, "monitor")
        spec, repeats = (
            shape.spec("monitor") | {"baseline": api.upload(path)},
            1 + 2 * (shape == SMALL),
        )
        names = [f"{shape.name}-{number}" for number in range(3 * repeats + 1)]
        for name in names:
            self.client.create_monitor(spec | {"name": name})

        def post() -> None:
            route = f"/v1/monitors/{names.pop()}/rows"
            answer = api.post(route, content=path.read_bytes(), params={"wait": 300})
            assert expect(answer, 202)["judged"], "The batch was not judged."

        post()
        return self._three_ways(
            http=post,
            client=lambda: self.client.send_rows(names.pop(), path, wait=300),
            command=lambda: ["monitors", "send", names.pop(), path],
            repeats=repeats,
        )

    def files(self) -> Iterator[Figure | Row]:
        api, folder, frame = self.running.api, self.running.folder, claims(FILE_ROWS)
        path, output = folder / "million.csv", folder / "repaired.csv"
        frame.write_csv(path)
        plan = self.client.run(SMALL.spec("repair"), path).plan
        plan.export(folder / "plan.json")
        exported = load_plan(folder / "plan.json")

        def upload() -> Cells:
            return self._three_ways(
                http=lambda: api.upload(path),
                client=lambda: self.client.upload(path),
                command=lambda: ["datasets", "upload", path],
            )

        def post() -> None:
            answer = api.post(f"/v1/plans/{plan.id}/transform", content=path.read_bytes())
            output.write_bytes(answer.raise_for_status().content)

        def apply() -> Cells:
            here = seconds(partial(exported.transform_file, path, output), repeats=1)
            post()
            return {"Library": f"{here:.2f}"} | self._three_ways(
                http=post,
                client=lambda: plan.transform_file(path, output),
                command=lambda: ["transform", plan.id, path, "-o", output],
            )

        def apply_to_frame() -> Cells:
            return {
                way: f"{seconds(partial(each.transform, frame), repeats=1):.2f}"
                for way, each in {"Library": exported, "Client": plan}.items()
            }

        yield _row("An upload", "a million rows", upload)
        yield _row("A repair plan, file to file", "a million rows", apply)
        yield _row("The same, frame to frame", "a million rows", apply_to_frame)


def _starts() -> Iterator[Figure]:
    def started(*command: str) -> float:
        return seconds(partial(subprocess.run, command, check=True, capture_output=True), repeats=9)

    python = partial(started, sys.executable, "-c")
    yield Figure("`evenhand --help`", started(*EVENHAND, "--help"), "s", at_most=0.3)
    yield Figure("Start Python and `import evenhand`", python("import evenhand"), "s", at_most=0.3)
    yield Figure("Start Python and import the client", python("import evenhand.client"), "s")
