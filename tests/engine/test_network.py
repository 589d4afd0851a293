"""An operator's network: a pooler, another isolation, TLS, a freeze, and few connections."""

import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import psycopg
import pytest
from sqlalchemy import text

from evenhand.errors import InvalidInput, Unavailable
from evenhand.samples import hiring
from evenhand.settings import Settings
from evenhand.store import postgres as connections
from evenhand.store.database import Database
from evenhand.store.migrate import migrate
from evenhand_workers.broker import CeleryBroker
from tests.engine.servers import PgBouncer, TlsRedis, certificate, frozen, with_variables
from tests.support import specs
from tests.support.deployment import KEY, Api, Server, Worker, expect, problem
from tests.support.servers import Postgres, spare_port, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with TlsRedis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory, redis):
    """One server is behind the pooler. The other and the worker have a role of their own."""
    folder = tmp_path_factory.mktemp("site")
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        url = postgres.new_database()
        sql = stack.enter_context(psycopg.connect(url, autocommit=True)).execute
        sql("ALTER DATABASE test_1 SET default_transaction_isolation = 'repeatable read'")
        sql("CREATE ROLE direct LOGIN IN ROLE pg_read_all_data, pg_write_all_data")
        pooled_url = stack.enter_context(PgBouncer(postgres)).before(url)
        with closing(Database(Settings(data_dir=folder, database_url=pooled_url))) as database:
            migrate(database)
        common = {"api_key": KEY, "broker_url": redis.url, "slots": 2}
        pooled = common | {"database_url": pooled_url}
        direct = common | {"database_url": url.replace("evenhand@", "direct@")}
        servers = [Server(tmp_path_factory.mktemp("server"), one) for one in (pooled, direct)]
        workers = [Worker(folder, "pooled", pooled), Worker(folder, "direct", direct)]
        elsewhere = f"redis://127.0.0.1:{spare_port()}/0"
        for program in (*servers, *workers):
            with_variables(program, CELERY_BROKER_URL=elsewhere, CELERY_RESULT_BACKEND=elsewhere)
        for program in (*servers, workers[0]):
            stack.callback(program.launch().stop)
        apis = [stack.enter_context(Api(one.wait_ready().url, KEY)) for one in servers]
        workers[0].wait_ready()
        dataset = apis[0].upload(hiring(300))
        yield SimpleNamespace(
            postgres=postgres, sql=sql, servers=servers, apis=apis, workers=workers, dataset=dataset
        )


def test_jobs_run_through_a_pooler_and_tls_whatever_the_isolation_and_celery_s_variables(site):
    api, study = site.apis[0], specs.study(site.dataset, 8)
    specs_ = [study, study, *[specs.example("impute", site.dataset, name="p")] * 4]
    with ThreadPoolExecutor(len(specs_)) as pool:
        first, second, *_ = pool.map(api.run, specs_)
    assert specs.comparable(first["result"]) == specs.comparable(second["result"])
    assert expect(api.get("/v1/plans/p"), 200)["version"] == 4
    for log in (site.postgres.log, site.servers[0].log, site.workers[0].log):
        assert "ERROR" not in log.read_text() and '"error"' not in log.read_text()


def test_every_replica_reports_the_whole_cluster(site):
    def gauges(api):
        names = ("evenhand_jobs", "evenhand_units", "evenhand_slots", "evenhand_unserved_jobs")
        return [line for line in api.get("/metrics").text.splitlines() if line.startswith(names)]

    assert gauges(site.apis[0]) == gauges(site.apis[1])
    assert "evenhand_slots 2.0" in gauges(site.apis[0])
    assert "take max() over servers" in site.apis[0].get("/metrics").text


def test_a_slot_needs_one_connection_and_a_lack_of_them_is_named(site):
    def held():
        return site.sql(
            "SELECT count(*) FROM pg_stat_activity WHERE usename = 'direct'"
        ).fetchone()[0]

    (pooled, api), worker = site.apis, site.workers[1]
    assert site.workers[0].stop() == 0
    of_server = held()
    with worker:
        site.sql("ALTER ROLE direct CONNECTION LIMIT 1")
        try:
            assert "max_connections" in problem(api.get("/readyz"), 503)
            job = pooled.submit(specs.study(site.dataset, 8))["id"]
            wait_until(lambda: "no connection to spare" in worker.log.read_text())
        finally:
            site.sql("ALTER ROLE direct CONNECTION LIMIT -1")
        assert pooled.job(job, wait=300)["status"] == "succeeded"
        expect(api.get("/readyz"), 200)
        owned = [c for p in worker.descendants() for c in p.net_connections()]
        assert len(owned) <= 2 and held() - of_server <= 2 + 2 + 2


def test_a_frozen_postgres_gets_503_within_ten_seconds_and_a_clean_stop(site):
    def ask(api, path):
        started = time.monotonic()
        assert "database" in problem(api.get(path), 503)
        return time.monotonic() - started

    worker = site.workers[0]
    if worker.popen.poll() is not None:
        worker.start()
    site.apis[0].submit(specs.study(site.dataset, 1_000))
    wait_until(lambda: site.sql("SELECT 1 FROM units WHERE state = 'running'").fetchone())
    with frozen(site.postgres), ThreadPoolExecutor(120) as pool:
        stopped = pool.submit(worker.stop)
        paths = ["/readyz", "/v1/datasets", "/v1/jobs"] * 18
        waits = [pool.submit(ask, api, path) for api in site.apis for path in paths]
        assert max(wait.result() for wait in waits) < 10
        assert site.servers[1].stop() == stopped.result() == 0
    wait_until(lambda: site.apis[0].get("/readyz").is_success)


def test_a_slow_statement_is_not_taken_for_a_freeze(postgres, tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "SILENCE_SECONDS", 0.05)
    settings, nap = Settings(data_dir=tmp_path, database_url=postgres.url()), "SELECT pg_sleep(0.5)"
    with closing(Database(settings)) as database, database.write() as session:
        session.execute(text(nap))
    with (
        closing(Database(settings, statement_seconds=0.2)) as database,
        pytest.raises(Unavailable),
        database.write() as session,
    ):
        session.execute(text(nap))


def broker(url):
    return CeleryBroker(Settings(database_url="postgresql:///unused", broker_url=url))


@pytest.mark.parametrize("wrong", ["authority", "host"])
def test_a_wrong_certificate_never_gets_the_password(redis, wrong):
    url = redis.bare_url if wrong == "authority" else redis.url.replace("127.0.0.1", "localhost")
    url = url.replace("//:", "//stranger:")
    with pytest.raises(Unavailable, match="certificate"):
        broker(url).is_empty()
    app = broker(url).app
    for connection in (app.connection_for_read(), app.connection_for_write()):
        with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
            connection.ensure_connection(max_retries=0)
    with redis.client() as client:
        assert client.acl_log() == []  # It would list the stranger's attempts to sign in.


@pytest.mark.parametrize(
    "url",
    [
        "redis://:hunter2@127.0.0.1/0?socket_timeout=5",
        "redis://:hunter2@127.0.0.1/0?ssl_ca_certs=/",
        "rediss://:hunter2@127.0.0.1/0?ssl_cert_reqs=none",
        "rediss://:hunter2@127.0.0.1/0?ssl_ca_certs=/no/such/file",
    ],
)
def test_an_option_that_would_not_work_is_refused_at_the_start(url):
    with pytest.raises(InvalidInput, match=url.split("?")[1].split("=")[0]) as caught:
        broker(url)
    assert "hunter2" not in str(caught.value)


def test_postgres_is_verified_when_its_url_says_so(postgres, tmp_path):
    (right, key), (wrong, _) = certificate(postgres.folder, "right"), certificate(tmp_path, "wrong")
    for file in (right, key):
        shutil.chown(file, postgres.folder.owner())

    def connect(options):
        url = f"{postgres.url()}?{options}"
        with closing(Database(Settings(data_dir=tmp_path, database_url=url))) as database:
            database.require_reachable()

    with psycopg.connect(postgres.url(), autocommit=True) as admin:
        for name, value in (("ssl_cert_file", right), ("ssl_key_file", key), ("ssl", "on")):
            admin.execute(f"ALTER SYSTEM SET {name} = '{value}'")
        try:
            postgres.popen.send_signal(signal.SIGHUP)
            wait_until(lambda: admin.execute("SHOW ssl").fetchone() == ("on",))
            connect(f"sslmode=verify-full&sslrootcert={right}")
            with pytest.raises(Unavailable, match="certificate verify failed"):
                connect(f"sslmode=verify-full&sslrootcert={wrong}")
        finally:
            admin.execute("ALTER SYSTEM RESET ALL")
            postgres.popen.send_signal(signal.SIGHUP)
