import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from evenhand.client.connection import Connection
from evenhand.errors import EvenhandError
from tests.support.servers import find_program


class Empty(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")


def test_a_local_service_is_trusted_by_ssl_cert_file_and_not_without(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=DNS:localhost"
    command = [find_program("openssl"), *request.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def ask(trusted):
        monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
        url = f"https://localhost:{server.server_port}"
        return Connection(url, "key", patience=0, progress=False).get("/")

    with HTTPServer(("127.0.0.1", 0), Empty) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert ask(certificate) == {}
            with pytest.raises(EvenhandError, match="certificate"):
                ask("")
            with pytest.raises(EvenhandError, match="SSL_CERT_FILE"):
                ask(tmp_path / "absent.pem")
        finally:
            server.shutdown()
