"""What holds for the report of every kind."""

import base64
import hashlib
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from evenhand.analyses import KINDS
from evenhand.errors import Conflict
from evenhand.reports.content import report_content
from evenhand.reports.render import CONTENT_SECURITY_POLICY, render_report
from tests.reports.jobs import AWKWARD, example, example_by
from tests.reports.pages import Page, sheets_of

WITH_GROUPS = sorted(set(KINDS) - {"impute", "postprocess_study", "repair_study"})


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_has_its_parts_in_order_and_can_be_reproduced(kind):
    job = example(kind)
    page = Page(job)
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert [name for name in sections if name != "notes"] == [
        "finding",
        "charts",
        "tables",
        "reproduce",
    ]
    assert {job.id, job.dataset_sha256, job.version} <= set(page.texts)
    assert json.loads(page.texts[-1]) == job.spec
    assert not re.search(r"\b(None|nan|inf|Number\()", page.text)
    assert len(report_content(job).notes) >= len(job.result["notes"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_needs_nothing_from_outside(kind):
    tags = Page(example(kind)).tags
    ids = [attributes["id"] for _, attributes in tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    assert [tag for tag, _ in tags if tag in ("script", "style")] == ["style"]
    for _, attributes in tags:
        assert not [name for name in attributes if name in ("style", "src") or name[:2] == "on"]
        assert attributes.get("href", "data:,") in ("data:,", *(f"#{name}" for name in ids))


@pytest.mark.parametrize("kind", KINDS)
def test_the_workbook_has_every_row_of_every_table(kind):
    job = example(kind)
    summary, *sheets = sheets_of(job).values()
    content = report_content(job)
    assert {content.headline, job.dataset_sha256} <= set(summary["Text"])
    assert [sheet.height for sheet in sheets] == [len(table.rows) for table in content.tables]


@pytest.mark.parametrize("kind", WITH_GROUPS)
def test_names_show_as_they_are(kind):
    names = AWKWARD[:6]
    job = example_by(kind, names, **({"repetitions": 2} if kind.endswith("study") else {}))
    page = Page(job)
    assert set(names) <= set(page.texts)
    assert "script" not in dict(page.tags)
    cells = {
        cell for sheet in sheets_of(job).values() for cell in sheet.get_column("Group", default=[])
    }
    assert set(names) <= cells


def test_the_policy_allows_the_style_sheet_and_nothing_else():
    (style,) = re.findall("<style>(.*)</style>", render_report(example("audit")), re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert CONTENT_SECURITY_POLICY.startswith(f"default-src 'none'; style-src 'sha256-{digest}';")
    assert "unsafe" not in CONTENT_SECURITY_POLICY


def test_threads_render_the_same_pages():
    jobs = [example("forecast"), example("repair")] * 2
    with ThreadPoolExecutor(len(jobs)) as pool:
        assert list(pool.map(render_report, jobs)) == [render_report(job) for job in jobs[:2]] * 2


def test_the_order_of_keys_in_the_database_changes_nothing():
    def backwards(value):
        if isinstance(value, dict):
            return {key: backwards(value[key]) for key in reversed(value)}
        return [backwards(each) for each in value] if isinstance(value, list) else value

    for kind in ("audit", "postprocess"):
        job = example(kind)
        turned = job.model_copy(
            update={"spec": backwards(job.spec), "result": backwards(job.result)}
        )
        assert render_report(turned) == render_report(job)


def test_a_job_with_no_result_has_no_report():
    running = example("audit").model_copy(update={"status": "running", "result": None})
    with pytest.raises(Conflict, match="running"):
        render_report(running)


def test_importing_does_not_load_matplotlib():
    code = "import sys, evenhand.reports.render; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
