"""A real server, Redis and a Postgres that is 1 ms away, with any number of sleeping workers."""

import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from evenhand.ids import new_id
from evenhand.jobs.submit import add_job
from evenhand.samples import hiring
from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.keys import create_key
from evenhand.store.migrate import migrate
from evenhand.store.tables import JobRow
from evenhand.version import VERSION
from tests.support.deployment import Api, Server, Worker
from tests.support.servers import Postgres, Process, Redis, spare_port

HERE = Path(__file__).parent
WORKERS_PER_PROCESS = 25


def bare_job(workspace, dataset):
    """One whose units nobody will compute."""
    return JobRow(
        id=new_id("job"),
        workspace=workspace,
        kind="audit",
        status="queued",
        version=VERSION,
        needs_sdpa=False,
        spec="{}",
        dataset_id=dataset,
        dataset_sha256="",
        request_sha256="",
    )


class Proxy(Process):
    def __init__(self, folder, to_port, seconds):
        self.port = spare_port()
        command = [sys.executable, HERE / "proxy.py", self.port, to_port, seconds]
        super().__init__(command, folder / "proxy.log")

    def is_ready(self):
        return "relaying" in self.log.read_text()


class Fleet:
    def __init__(self, folder, stack):
        self.folder, self.postgres = folder, Postgres()
        self.postgres.command += ["-c", "max_connections=700"]
        stack.enter_context(self.postgres)
        self.redis = stack.enter_context(Redis(folder))
        proxy = stack.enter_context(Proxy(folder, self.postgres.port, 0.001))
        url = self.postgres.new_database()
        self.settings = {
            "database_url": url.replace(f":{self.postgres.port}/", f":{proxy.port}/"),
            "broker_url": self.redis.url,
            "slots": 2,
        }
        # The set-up and the watching do not go through the proxy.
        self.database = Database(Settings(data_dir=folder / "data", database_url=url))
        stack.callback(self.database.close)
        migrate(self.database)
        self.sql = stack.enter_context(psycopg.connect(url, autocommit=True)).execute
        self.server = stack.enter_context(Server(folder, self.settings))
        self.apis, self.datasets, self.processes = {}, {}, []

    def api(self, workspace):
        if workspace not in self.apis:
            with self.database.write() as session:
                self.apis[workspace] = Api(self.server.url, create_key(session, workspace)[1])
            self.datasets[workspace] = self.apis[workspace].upload(hiring(200))
        return self.apis[workspace]

    def add_job(self, workspace, *, parts):
        """It bypasses the server, and so the workers hear of it within a second."""
        self.api(workspace)
        return add_job(self.database, bare_job(workspace, self.datasets[workspace]), ["{}"] * parts)

    def copy_job(self, job_id, copies, *, workspaces=1, status="queued"):
        """Spread over its own workspace and made-up ones. Each gets its lane, as at a submit."""
        self.sql(
            """
            WITH copies AS (
                INSERT INTO jobs (id, workspace, created_at, kind, status, version, spec,
                    dataset_id, dataset_sha256, request_sha256, units_total, units_done, served_at,
                    units_done_at_resume, headline)
                SELECT 'job_' || left(md5(random()::text), 20),
                    workspace || coalesce(nullif(n %% %(workspaces)s, 0)::text, ''), created_at,
                    kind, %(status)s, version, spec, dataset_id, '', '', units_total, 0, 0, 0,
                    CASE WHEN %(status)s = 'succeeded' THEN '' END
                FROM jobs, generate_series(1, %(copies)s) n WHERE id = %(job)s RETURNING id)
            INSERT INTO units (job_id, number, state, attempt, losses, content)
            SELECT id, number,
                CASE WHEN %(status)s = 'succeeded' THEN 'finished'
                    WHEN state = 'waiting' THEN state ELSE 'pending' END,
                0, 0, content
            FROM copies, units WHERE job_id = %(job)s
            """,
            {"job": job_id, "copies": copies, "workspaces": workspaces, "status": status},
        )
        self.sql(
            """
            INSERT INTO lanes (id, workspace, version, needs_sdpa, served_at)
            SELECT DISTINCT 'lane_' || workspace, workspace, version, needs_sdpa, 0 FROM jobs
            WHERE status = 'queued' AND workspace NOT IN (SELECT workspace FROM lanes)
            """
        )

    def one(self, query, *values):
        return self.sql(query, values).fetchone()[0]

    def clear(self):
        # TRUNCATE locks whole tables, and could deadlock with the timer.
        for statement in ("DELETE FROM jobs", "DELETE FROM lanes", "VACUUM jobs, units, lanes"):
            self.sql(statement)

    @contextmanager
    def workers(self, count, *, seconds):
        """So many two-slot workers, each of whose units sleeps so long."""
        with ExitStack() as stack:
            self.processes = []
            for first in range(0, count, WORKERS_PER_PROCESS):
                worker = Worker(self.folder, new_id("worker"), self.settings)
                hosted = min(WORKERS_PER_PROCESS, count - first)
                worker.command = [sys.executable, "-m", "tests.engine.sleepers"]
                worker.command += [str(hosted), str(seconds)]
                worker.options["cwd"] = HERE.parents[1]
                stack.callback(worker.launch().stop)
                self.processes.append(worker)
            yield [worker.wait_ready() for worker in self.processes]

    def units_done(self):
        return int(self.one("SELECT coalesce(sum(units_done), 0) FROM jobs"))

    def cpu_seconds(self):
        """Of the workers, of Postgres and of Redis."""
        return [_cpu(group) for group in (self.processes, [self.postgres], [self.redis])]


def _cpu(programs):
    seconds = 0
    for program in programs:
        for process in (psutil.Process(program.popen.pid), *program.descendants()):
            with suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])
    return seconds


@contextmanager
def fleet(folder):
    with ExitStack() as stack:
        yield Fleet(folder, stack)
