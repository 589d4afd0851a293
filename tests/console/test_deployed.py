"""The console as it is deployed: Postgres, Celery and two API processes behind a TLS proxy."""

import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

import polars as pl
from playwright.sync_api import expect

from evenhand.samples import hiring
from tests.console.conftest import PATIENCE_MS
from tests.console.visiting import choose_file, download, follow, press
from tests.engine.servers import certificate
from tests.support import specs
from tests.support.deployment import KEY, Server
from tests.support.servers import Process, find_program, spare_port

NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  log_format served "$upstream_addr $status $request";
  access_log served.log served;
  {folders}
  upstream evenhand {{ {servers} }}
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {0};
    ssl_certificate_key {1};
    location / {{ proxy_pass http://evenhand; proxy_set_header Host $http_host; }}
  }}
}}
"""


class Proxy(Process):
    """It ends TLS, sends each request to the next server, and passes on no more than `Host`."""

    def __init__(self, folder, servers):
        self.port, self.served = spare_port(), folder / "served.log"
        buffers = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        settings = NGINX.format(
            *certificate(folder, "proxy"),
            port=self.port,
            folders=" ".join(f"{name}_temp_path {name};" for name in buffers),
            servers=" ".join(f"server {urlsplit(server.url).netloc};" for server in servers),
        )
        (folder / "nginx.conf").write_text(settings)
        command = [find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
        super().__init__(command, folder / "nginx.log")

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False


def test_sign_in_progress_and_plans(cluster, browser, tmp_path):
    api, second = cluster.api, Server(tmp_path, cluster.settings)
    dataset = api.upload(hiring(600))
    with (
        second,
        Proxy(tmp_path, [cluster.server, second]) as proxy,
        browser.new_context(
            base_url=f"https://127.0.0.1:{proxy.port}", ignore_https_errors=True
        ) as context,
    ):
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.goto("/plans")
        page.get_by_label("API key").fill(KEY)
        press(page, "Sign in")
        expect(page.get_by_role("heading", name="Plans", exact=True)).to_be_visible()
        (cookie,) = context.cookies()
        assert cookie["secure"] and cookie["httpOnly"]

        page.goto(f"/jobs/{api.submit(specs.repair(dataset, name='proxied'))['id']}")
        follow(page, "Apply it to a file")
        batch = hiring(300, seed=1)
        choose_file(page, "batch.csv", batch.write_csv().encode())
        press(page, "Apply")
        repaired = pl.read_csv(download(page, "Download CSV"))
        assert repaired["age"].equals(batch["age"]) and repaired.height == 300
        assert not repaired["hours"].equals(batch["hours"])
        expect(page.frame_locator("iframe").locator(".sources")).to_contain_text("proxied@1")
        for server in (cluster.server, second):
            assert re.search(
                rf"{urlsplit(server.url).netloc} 200 GET /jobs/", proxy.served.read_text()
            )

        study = api.submit(specs.study(dataset, 1_000))["id"]
        try:
            page.goto(f"/jobs/{study}")
            progress = page.locator("#progress")
            expect(progress).to_contain_text("steps done")
            second.stop()
            done = progress.get_attribute("data-done")
            expect(progress).not_to_have_attribute("data-done", done)
            press(page, "Cancel")
            expect(page.get_by_text("A retry keeps those")).to_be_visible()
        finally:
            api.post(f"/v1/jobs/{study}/cancel")

        press(page, "Sign out")
        expect(page.get_by_label("API key")).to_be_visible()
        context.add_cookies([cookie])
        page.goto("/jobs")
        expect(page.get_by_label("API key")).to_be_visible()
