"""PgBouncer, certificates, a Redis that speaks only TLS, and ways to stop or change a program."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import psycopg
import redis

from tests.support.servers import Process, Redis, find_program, spare_port


class PgBouncer(Process):
    """In transaction mode, and giving each transaction another of its connections."""

    def __init__(self, postgres):
        self.port, self._postgres = spare_port(), postgres
        config = postgres.folder / "pgbouncer.ini"
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=evenhand\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
            "server_round_robin = 1\n"
        )
        config.chmod(0o644)
        command = [find_program("pgbouncer"), config]
        super().__init__(command, postgres.folder / "pgbouncer.log", **postgres.options)

    def before(self, url):
        return url.replace(f":{self._postgres.port}/", f":{self.port}/")

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.before(self._postgres.url())):
            return True
        return False


def certificate(folder, name):
    """A self-signed one for 127.0.0.1, and its key."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    subject = f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    command = [find_program("openssl"), *request.split(), *subject.split()]
    subprocess.run(
        [*command, "-out", files[0], "-keyout", files[1]], check=True, capture_output=True
    )
    return files


class TlsRedis(Redis):
    def __init__(self, folder):
        super().__init__(folder)
        port, (self.certificate, key) = spare_port(), certificate(folder, "redis")
        self.command += ["--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no"]
        self.command += ["--tls-cert-file", str(self.certificate), "--tls-key-file", str(key)]
        self.command += ["--requirepass", "hunter2"]
        self.bare_url = f"rediss://:hunter2@127.0.0.1:{port}/0"
        self.url = f"{self.bare_url}?ssl_ca_certs={self.certificate}"

    def client(self):
        return redis.Redis.from_url(self.url)


@contextmanager
def frozen(program):
    processes = [psutil.Process(program.popen.pid)]
    processes[0].suspend()
    try:
        for process in program.descendants():
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                processes.append(process)
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def altered(program, prelude):
    """The same Evenhand command, in a Python that first runs the prelude."""
    main = "import runpy; runpy.run_module('evenhand_service', run_name='__main__')"
    program.command = [sys.executable, "-c", f"{prelude}; {main}", *program.command[3:]]
    return program


def with_variables(program, **variables):
    program.options["env"] |= {name: os.fspath(value) for name, value in variables.items()}
    return program
