"""An embedded service of one's own, which leaves no process and no data behind."""

import os
import re
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from evenhand.client import Client
from evenhand.errors import Unavailable

STOP_SECONDS = 20


@contextmanager
def temporary_service() -> Iterator[Callable[[], Client]]:
    """Yields at once, with a function that waits for the service and gives its client."""
    # The user's own database, broker and limits must play no part, in this process either.
    for name in [name for name in os.environ if name.upper().startswith("EVENHAND_")]:
        del os.environ[name]
    key = secrets.token_hex(24)
    with TemporaryDirectory(prefix="evenhand-") as folder:
        log = Path(folder, "log")
        settings = {"EVENHAND_DATA_DIR": folder, "EVENHAND_API_KEY": key, "EVENHAND_SLOTS": "2"}
        if os.access(Path.home(), os.W_OK):
            # In the data folder, each run would list the fonts and compile the kernels anew.
            os.environ.setdefault("XDG_CACHE_HOME", str(user_cache_path()))
            os.environ.setdefault("MPLCONFIGDIR", str(user_cache_path("matplotlib")))
        with (
            log.open("wb") as errors,
            subprocess.Popen(
                [sys.executable, "-m", "evenhand_service", "serve", "--port", "0"],
                cwd=folder,
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            ) as server,
        ):

            def connect() -> Client:
                for line in server.stdout or ():
                    if address := re.search(r"http://[\d.]+:\d+", line):
                        return Client(address[0], key, patience=0)
                raise Unavailable(f"The service did not start: {log.read_text()[-1000:]}")

            try:
                yield connect
            finally:
                server.terminate()
                try:
                    server.wait(STOP_SECONDS)
                except subprocess.TimeoutExpired:
                    server.kill()
