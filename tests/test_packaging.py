import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evenhand_service.app import create_app
from tests.support.deployment import clean_environment
from tests.support.docs import ROOT, examples
from tests.support.servers import find_program

SECRETS = dict.fromkeys(("POSTGRES_PASSWORD", "REDIS_PASSWORD", "EVENHAND_API_KEY"), "s" * 24)


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def test_the_openapi_file_is_current():
    stored = json.loads((ROOT / "openapi/openapi.json").read_text())
    assert stored == json.loads(json.dumps(create_app().openapi())), "run `make openapi`"


@pytest.mark.slow
def test_the_demo_works_from_a_wheel_outside_the_checkout(tmp_path):
    uv, venv = Path(sys.executable).with_name("uv"), tmp_path / "venv"
    run(uv, "build", "--out-dir", tmp_path / "dist", ROOT)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    run(uv, "venv", "--python", sys.executable, venv)
    run(uv, "pip", "install", "--python", venv, "-c", ROOT / "constraints.txt", wheel)
    output = run(venv / "bin/evenhand", "demo", cwd=tmp_path, env=clean_environment())
    reports = list(tmp_path.glob("evenhand-demo/*.html"))
    assert len(reports) >= 3 and all(report.name in output for report in reports)


def compose_config(secrets):
    has_plugin = shutil.which("docker") and not subprocess.call(
        ["docker", "compose", "version"], stderr=subprocess.DEVNULL
    )
    compose = ["docker", "compose"] if has_plugin else [find_program("docker-compose")]
    return subprocess.run(
        [*compose, "--env-file", os.devnull, "config", "--format", "json"],
        cwd=ROOT,
        env=clean_environment() | secrets,
        capture_output=True,
        text=True,
    )


def test_compose_publishes_only_the_api_and_checks_every_service():
    services = json.loads(compose_config(SECRETS).stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert services["api"]["ports"][0]["host_ip"] == "127.0.0.1"
    assert [name for name, service in services.items() if "healthcheck" not in service] == [
        "migrate"
    ]
    commands = {name: services[name]["command"][0] for name in ("migrate", "api", "worker")}
    assert commands == {"migrate": "migrate", "api": "serve", "worker": "worker"}


def test_the_s3_profile_of_the_manual_adds_a_server_that_publishes_nothing():
    (lines,) = examples("docs/storage.md", "text")
    given = dict(line.split("=") for line in lines.splitlines())
    services = json.loads(compose_config(SECRETS | given).stdout)["services"]
    assert "ports" not in services["s3"] and "healthcheck" in services["s3"]
    del given["COMPOSE_PROFILES"]
    for name in ("api", "worker"):
        assert given.items() <= services[name]["environment"].items()
        assert "s3" in services[name]["depends_on"]


@pytest.mark.parametrize("unset", SECRETS)
def test_compose_has_no_default_secret(unset):
    refused = compose_config(SECRETS | {unset: ""})
    assert refused.returncode != 0 and f"set {unset}" in refused.stderr
