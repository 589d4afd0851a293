import json
import subprocess
import sys

EVERY_WAY_TO_COMPLAIN = """
import logging, os, threading, warnings
from evenhand.logs import configure_logs, mute_native_output

mute_native_output()
configure_logs()
cell = "Zaphod"
os.write(2, cell.encode())
warnings.warn(cell)
logging.getLogger("matplotlib").warning("No glyph for %s", cell)
logging.getLogger("uvicorn.error").error("In the app", exc_info=ValueError(cell))
thread = threading.Thread(target=float, args=[cell])
thread.start()
thread.join()
float(cell)
"""


def test_warnings_tracebacks_and_native_output_leave_their_place_but_no_cell():
    command = [sys.executable, "-c", EVERY_WAY_TO_COMPLAIN]
    logs = subprocess.run(command, capture_output=True, text=True).stderr
    assert "Zaphod" not in logs
    assert [json.loads(line)["event"] for line in logs.splitlines()] == [
        "library warning",
        "library message",
        "library fault",
        "thread failed",
        "process failed",
    ]
