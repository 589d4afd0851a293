"""A slot's compute child. It reads one claim a line, and answers each with an empty line."""

import gc
import json
import os
import queue
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

# An idle slot leaves its connection to those that have work.
IDLE_SECONDS = 3


def _listen(orders: queue.SimpleQueue[str]) -> None:
    for line in sys.stdin:
        orders.put(line)
    os._exit(0)  # The slot is gone, so nobody is waiting for this work.


def main() -> None:
    # Stopping is the slot's decision: a signal to the whole service must not cost an attempt.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(OSError):  # When memory runs out, Linux should kill this and not the worker.
        Path("/proc/self/oom_score_adj").write_text("1000")
    replies = os.dup(sys.stdout.fileno())
    # Native solvers print, and what they print may come from the data.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    orders: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[orders], daemon=True).start()

    gc.disable()  # Imports make a million objects that last, and scanning them is wasted.
    # Imported only now, so that the child follows its parent out even while it is starting.
    from evenhand.analyses import KINDS
    from evenhand.jobs.execute import execute
    from evenhand.jobs.leases import Claim
    from evenhand.logs import configure_logs, log_fault, mute_native_output
    from evenhand.settings import Settings
    from evenhand.store.database import Database
    from evenhand.store.storage import Storage

    mute_native_output()
    configure_logs()
    settings = Settings()
    database = Database(settings, connections=1)
    storage = Storage(settings, database)
    cold = list(KINDS.values())
    while True:
        while cold and orders.empty():
            try:
                cold.pop(0).preload()
            except Exception as error:  # Only that kind's jobs need fail.
                log_fault("a kind cannot be loaded", error)
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        try:
            order = orders.get(timeout=IDLE_SECONDS)
        except queue.Empty:
            database.close()
            order = orders.get()
        claim, scratch = json.loads(order)
        execute(storage, Claim(**claim), Path(scratch))
        os.write(replies, b"\n")


if __name__ == "__main__":
    main()
