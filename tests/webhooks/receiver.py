"""A receiver of webhooks on a spare loopback port."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.deployment import expect
from tests.support.servers import wait_until


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def payload(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver = self.server
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        receiver.received.append(Received(self.path, headers, body, time.monotonic()))
        receiver.answering.wait()
        with suppress(OSError):
            self.send_response(receiver.statuses.pop(0) if receiver.statuses else 204)
            for name, value in receiver.headers.items():
                self.send_header(name, value)
            self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    """It answers with each of `statuses`, then 204. While `answering` is clear, it hangs."""

    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}/hook"
        self.received, self.statuses, self.headers = [], [], {}
        self.answering = threading.Event()
        self.answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.answering.set()
        self.server_close()

    def wait_for(self, count):
        wait_until(lambda: len(self.received) >= count, seconds=60, what=f"{count} requests")
        return self.received


def subscribe(api, receiver, *events):
    spec = {"url": receiver.url} | ({"events": events} if events else {})
    return expect(api.post("/v1/webhooks", json=spec), 201)


def deliveries(api, webhook, **query):
    return expect(api.get(f"/v1/webhooks/{webhook['id']}/deliveries", params=query), 200)["items"]


def newest(api, webhook, **wanted):
    """The newest delivery, once it has these fields."""

    def found():
        return next((d for d in deliveries(api, webhook)[:1] if wanted.items() <= d.items()), None)

    return wait_until(found, seconds=60, what=f"a delivery with {wanted}")


def ping(api, webhook):
    return expect(api.post(f"/v1/webhooks/{webhook['id']}/test"), 202)
