"""A whole Evenhand, started by its own commands, and a caller of its API."""

import io
import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import polars as pl
from platformdirs import user_cache_path

from tests.support.servers import EVENHAND, Postgres, Process, Redis, spare_port

MODES = ("embedded", "cluster")
KEY = "a-key-for-the-tests-0123456789"


def clean_environment(**settings):
    """This process's variables less its Evenhand ones, plus EVENHAND_<NAME> for each setting."""
    inherited = {name: value for name, value in os.environ.items() if "EVENHAND_" not in name}
    # Or else each data folder would get a list of fonts of its own, which is slow to make.
    inherited.setdefault("MPLCONFIGDIR", str(user_cache_path("matplotlib")))
    return inherited | {
        f"EVENHAND_{name.upper()}": str(value)
        for name, value in settings.items()
        if value is not None
    }


class Api(httpx.Client):
    def __init__(self, url, key):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=330, trust_env=False)

    def upload(self, data, **query):
        """The id of a dataset made from a frame, a path or bytes."""
        if isinstance(data, pl.DataFrame):
            data = as_parquet(data)
        content = data if isinstance(data, bytes | str) else data.read_bytes()
        return expect(self.post("/v1/datasets", content=content, params=query), 201)["id"]

    def submit(self, spec, *, wait=0):
        return expect(self.post("/v1/jobs", json=spec, params={"wait": wait}), 202)

    def job(self, job_id, *, wait=0):
        return expect(self.get(f"/v1/jobs/{job_id}", params={"wait": wait}), 200)

    def run(self, spec):
        """The job, which must succeed."""
        job = self.submit(spec, wait=300)
        while job["status"] in ("queued", "running"):
            job = self.job(job["id"], wait=300)
        assert job["status"] == "succeeded", job["error"]
        return job

    def download(self, dataset):
        response = self.get(f"/v1/datasets/{dataset}/content", params={"format": "parquet"})
        return pl.read_parquet(response.raise_for_status().content)


def as_parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def expect(response, status):
    assert response.status_code == status, f"{response.status_code}: {response.text[:2000]}"
    return response.json() if response.content else None


def problem(response, status):
    """The `detail` of a response that must be a problem document."""
    document = expect(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert document["status"] == status
    return document["detail"]


class Server(Process):
    def __init__(self, folder, settings):
        port = spare_port()
        self.url, self.data_dir = f"http://127.0.0.1:{port}", folder / "server"
        self._probe = Api(self.url, key=None)
        environment = clean_environment(data_dir=self.data_dir, **settings)
        super().__init__(
            [*EVENHAND, "serve", "--port", port], folder / "server.log", env=environment
        )

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self._probe.get("/readyz").is_success
        return False


class Worker(Process):
    def __init__(self, folder, name, settings):
        self.data_dir = folder / name
        environment = clean_environment(data_dir=self.data_dir, **settings)
        super().__init__([*EVENHAND, "worker"], folder / f"{name}.log", env=environment)
        self._launches = 0

    def launch(self):
        self._launches += 1
        return super().launch()

    def is_ready(self):
        return self.log.read_text().count("worker ready") == self._launches


class Deployment:
    """`server`, `workers`, `api`, and in cluster mode `postgres` and `redis`."""

    postgres = redis = None

    def __init__(self, mode, folder, settings):
        self.mode, self.folder, self.settings, self.workers = mode, folder, settings, []

    def command(self, *arguments, **options):
        """Run `evenhand ...` with the server's settings, and as its client."""
        environment = clean_environment(
            data_dir=self.server.data_dir, url=self.server.url, **self.settings
        )
        command = [*EVENHAND, *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, text=True, **options)

    def caller(self, workspace, *flags):
        """An `Api` with a new key."""
        made = self.command("keys", "create", "--workspace", workspace, *flags, check=True)
        return Api(self.server.url, made.stdout.strip())

    def compute_children(self):
        children = []
        for owner in (self.server, *self.workers):
            for process in owner.descendants():
                with suppress(Exception):
                    if "evenhand_workers.child" in process.cmdline():
                        children.append(process)
        return children


@contextmanager
def deploy(mode, folder, *, workers=1, fill_database=None, **settings):
    """Each process has a data folder of its own. `slots=2` sets EVENHAND_SLOTS, and so on."""
    deployment = Deployment(mode, folder, {"api_key": KEY, "slots": 1, **settings})
    settings = deployment.settings
    with ExitStack() as stack:
        if mode == "cluster":
            deployment.redis = stack.enter_context(Redis(folder))
            deployment.postgres = stack.enter_context(Postgres())
            settings["database_url"] = deployment.postgres.new_database()
            if fill_database:
                fill_database(settings["database_url"])
            settings["broker_url"] = deployment.redis.url
            deployment.workers = [Worker(folder, f"worker-{n}", settings) for n in range(workers)]
        deployment.server = Server(folder, settings)
        if mode == "cluster":
            deployment.command("migrate", check=True)
        processes = [deployment.server, *deployment.workers]
        for process in processes:
            stack.callback(process.launch().stop)
        for process in processes:
            process.wait_ready()
        deployment.api = stack.enter_context(Api(deployment.server.url, settings["api_key"]))
        yield deployment
