"""Clients that stall, a large import beside other requests, and a user with no home."""

import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import evenhand
from evenhand.samples import hiring
from tests.storage.conftest import noise
from tests.support import specs
from tests.support.deployment import KEY, Api, Server, deploy, expect
from tests.support.servers import find_program, wait_until

pytestmark = pytest.mark.slow

STALL_SECONDS = 1


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stalls")
    with deploy("embedded", folder, max_stall_seconds=STALL_SECONDS) as running:
        yield running


def connect(running, request=""):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)
    client.connect(("127.0.0.1", running.api.base_url.port))
    client.sendall(request.encode())
    return client


def head(method, path, length=0):
    return (
        f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
        f"Connection: close\r\nContent-Length: {length}\r\n\r\n"
    )


def test_stalled_clients_lose_their_descriptors_and_their_scratch_space(running):
    server, scratch = psutil.Process(running.server.popen.pid), running.server.data_dir / "scratch"
    download = head("GET", f"/v1/datasets/{running.api.upload(noise(5))}/content")
    upload = head("POST", "/v1/datasets", 1_000) + "a,b\n"
    clients = [connect(running, it) for it in ["", "GET /hea", download, *[upload] * 20]]
    ports = {client.getsockname()[1] for client in clients}
    wait_until(lambda: list(scratch.iterdir()))
    wait_until(lambda: running.server.log.read_text().count("stalled connection") >= len(clients))
    wait_until(lambda: not list(scratch.iterdir()))
    assert not [c for c in server.net_connections() if c.raddr and c.raddr.port in ports]
    assert not [file for file in server.open_files() if str(scratch) in file.path]
    for client in clients:
        client.close()


def test_a_slow_client_and_a_long_wait_are_not_stalls(running):
    job = running.api.submit(specs.study(running.api.upload(hiring(2_000)), 1_000))["id"]
    with (
        connect(running, head("GET", f"/v1/jobs/{job}?wait={2 * STALL_SECONDS}")) as waiting,
        connect(running, head("POST", "/v1/datasets", 2 * 11) + "a\n") as slow,
    ):
        for _ in range(10):
            time.sleep(STALL_SECONDS / 5)
            slow.sendall(b"1\n")
        assert slow.recv(12) == b"HTTP/1.1 201" and waiting.recv(12) == b"HTTP/1.1 200"
    running.api.post(f"/v1/jobs/{job}/cancel")


def test_a_large_import_is_not_parsed_by_the_server_and_holds_no_lock(running, tmp_path):
    api, server = running.api, psutil.Process(running.server.popen.pid)
    spec = {"kind": "impute", "method": "knn", "sensitive": ["sex"]}
    spec["features"] = ["salary", "hours", "test_score", "score"]
    evenhand.run(spec, hiring(20_000)).plan.export(path := tmp_path / "plan.json")
    small = api.upload(noise(1))  # This starts the reader.
    (reader,) = (it for it in server.children() if "evenhand_service.readers" in it.cmdline())
    reader.suspend()
    with ThreadPoolExecutor(1) as pool:
        try:
            importing = pool.submit(api.post, "/v1/plans", content=path.read_bytes())
            wait_until(lambda: list(running.server.data_dir.glob("scratch/*/upload")))
            expect(api.delete(f"/v1/datasets/{small}"), 204)
            api.run(specs.example("audit", api.upload(hiring(200).write_csv())))
            assert not importing.done()
        finally:
            reader.resume()
    imported = expect(importing.result(), 201)
    assert api.get(f"/v1/plans/{imported['id']}/export").json()["sha256"] == imported["sha256"]


def test_a_user_who_can_write_only_in_the_data_folder_can_repair(tmp_path):
    unshare = [find_program("unshare"), "--user", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("this kernel allows no private mounts")
    server = Server(tmp_path, {"api_key": KEY, "slots": 1})
    server.data_dir.mkdir()
    environment = server.options["env"]
    for name in ("XDG_CACHE_HOME", "MPLCONFIGDIR", "TMPDIR", "NUMBA_CACHE_DIR"):
        environment.pop(name, None)
    environment["HOME"] = os.devnull
    # Read-only mounts bind root too, who may be running the tests.
    script = (
        'mount --bind "$EVENHAND_DATA_DIR" "$EVENHAND_DATA_DIR" && '
        'for folder in "$1" /tmp /var/tmp; do '
        'mount --rbind "$folder" "$folder" && mount -o remount,bind,ro "$folder" || exit; '
        'done && shift && cd / && exec "$@"'
    )
    source = str(Path(evenhand.__file__).parent)
    server.command = [*unshare, "sh", "-c", script, "sh", source, *server.command]
    with server:
        api = Api(server.url, KEY)
        # A form's file of this size is spooled to disk.
        form = {"file": ("noise.csv", noise(1).write_csv().encode())}
        expect(api.post("/v1/datasets", files=form), 201)
        job = api.run(specs.repair(api.upload(hiring(200)), features=["hours"]))
        api.get(f"/v1/jobs/{job['id']}/report").raise_for_status()
    assert list(server.data_dir.rglob("*.nbi"))
