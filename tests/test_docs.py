import json
import re
from functools import cache

import pytest

from evenhand.analyses import KINDS
from evenhand.limits import Limits
from evenhand.samples import SAMPLES
from evenhand.settings import Settings
from tests.support.docs import PAGES, ROOT, examples, run_shell


def specs_on(page):
    return [json.loads(text) for text in examples(page, "json") if '"kind"' in text]


@cache
def uploaded(api, sample):
    return api.upload(SAMPLES[sample]().write_csv())


@pytest.mark.parametrize("page", [*filter(specs_on, PAGES)], ids=lambda page: page.name)
def test_the_specs_on_a_page_run_in_their_order(embedded, page):
    for spec in specs_on(page):
        dataset = uploaded(embedded.api, KINDS[spec["kind"]].sample)
        assert embedded.api.run(spec | {"dataset": dataset})["result"]["rows"]["used"]


def test_every_kind_has_a_spec_in_the_manual():
    assert {spec["kind"] for page in PAGES for spec in specs_on(page)} == set(KINDS)


def test_the_readme_audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(*examples("README.md", "python"), {})
    assert "Adverse impact" in (tmp_path / "audit.html").read_text()


def test_the_readme_walk_through(embedded, tmp_path):
    (script,) = examples("README.md", "sh")
    output = run_shell(script, embedded, tmp_path, needs=["curl", "jq"])
    recoverability, end = json.JSONDecoder().raw_decode(output)
    assert recoverability["before"] > 0.7 > 0.6 > recoverability["after"]
    header, row = output[end:].split()
    assert header == "id,sex,degree,experience,hours"
    assert row.startswith("00123,female,yes,") and int(row.split(",")[-1]) > 32
    assert "<html" in (tmp_path / "report.html").read_text()


def test_the_key_commands(embedded, tmp_path):
    listed = run_shell(examples("docs/operating.md", "sh")[0], embedded, tmp_path)
    assert re.search(r"payroll +read-only", listed)
    assert re.search(r"payroll +revoked", embedded.command("keys", "list").stdout)


def test_every_setting_and_limit_is_in_the_manual():
    page = (ROOT / "docs/operating.md").read_text()
    documented = set(re.findall(r"^\| `EVENHAND_(\w+)`", page, re.M))
    assert documented == {name.upper() for name in Settings.model_fields | Limits.model_fields}


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)
