"""The examples in the manual, which the tests run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.deployment import clean_environment
from tests.support.servers import find_program

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run_shell(script, deployment, folder, *, needs=(), **variables):
    """The script's output, with the deployment's settings and `evenhand` at hand."""
    server = deployment.server
    programs = [Path(sys.executable), *(Path(find_program(name)) for name in needs)]
    path = os.pathsep.join([*(str(program.parent) for program in programs), os.environ["PATH"]])
    environment = clean_environment(url=server.url, data_dir=server.data_dir, **deployment.settings)
    ended = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env=environment | {"PATH": path, **{name: str(value) for name, value in variables.items()}},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout
