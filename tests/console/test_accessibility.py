"""Every page and report before axe-core, and every workbook in LibreOffice."""

import io
import secrets
import subprocess
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from evenhand.analyses import KINDS
from evenhand.samples import SAMPLES, SCREENING_MONITOR, screening
from evenhand_service.console.tasks.catalog import TASKS
from tests.support import specs
from tests.support.deployment import expect
from tests.support.servers import MissingProgram, find_program, wait_until
from tests.webhooks.receiver import Receiver, subscribe

pytestmark = pytest.mark.slow

AXE = Path(__file__).parents[2] / ".tools/node_modules/axe-core/axe.min.js"
FAULTS = """async () => (await axe.run({iframes: false, resultTypes: ["violations"]})).violations
    .filter(fault => ["serious", "critical"].includes(fault.impact))
    .map(fault => `${fault.id}: ${fault.nodes[0].html.slice(0, 200)}`)"""


@pytest.fixture(scope="module")
def api(embedded):
    with embedded.caller(f"pages-{secrets.token_hex(4)}") as api:
        yield api


@pytest.fixture
def key(api):
    return api.headers["Authorization"].removeprefix("Bearer ")


@pytest.fixture(scope="module")
def jobs(api):
    """Each kind's example."""
    data = {name: api.upload(make(), name=f"{name}.parquet") for name, make in SAMPLES.items()}
    jobs = {}
    for name in sorted(KINDS, key="transform".__eq__):
        fields = {"plan": jobs["repair"]["result"]["plan"]} if name == "transform" else {}
        jobs[name] = api.run(specs.example(name, data[KINDS[name].sample], **fields))
    return jobs


@pytest.fixture(scope="module")
def paths(api, jobs):
    monitor = expect(api.post("/v1/monitors", json=SCREENING_MONITOR), 201)["id"]
    api.post(
        f"/v1/monitors/{monitor}/rows", content=screening(6_000).write_csv()
    ).raise_for_status()
    wait_until(lambda: api.get(f"/v1/monitors/{monitor}").json()["judged"])
    dataset = f"/datasets/{jobs['audit']['dataset']}"
    plans = filter(None, (job["result"].get("plan") for job in jobs.values()))
    with Receiver() as receiver:
        webhook = f"/webhooks/{subscribe(api, receiver)['id']}"
        yield [
            *("/", "/jobs", "/plans", "/monitors", "/webhooks", "/sign-in", webhook, dataset),
            *(f"/monitors/{monitor}{part}" for part in ("", "/report")),
            f"{dataset}/monitor",
            *(f"/plans/{plan}" for plan in dict.fromkeys(plans)),
            *(f"{dataset}/tasks/{task}" for task in TASKS),
            *(f"{dataset}/new/{kind}" for kind in KINDS),
            *(f"/jobs/{job['id']}{part}" for job in jobs.values() for part in ("", "/report")),
        ]
        api.delete(f"/v1{webhook}")


def test_axe_finds_no_serious_fault(page, paths, complaints):
    if not AXE.exists():
        raise MissingProgram("axe-core is not installed: see .ci/run")
    axe, faults = AXE.read_text(encoding="utf-8"), {}
    # Each report is opened by itself, so it need not be drawn again in its frame.
    page.route("**/report?as=frame", lambda route: route.fulfill(content_type="text/html"))
    page.set_viewport_size({"width": 360, "height": 700})
    for path in [*paths, "/nowhere"]:
        assert page.goto(path).ok == (path in paths), path
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        page.evaluate(axe)
        if found := page.evaluate(FAULTS):
            faults[path] = found
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.setdefault(path, []).append("It is wider than a phone.")
    assert faults == {}
    assert "404" in complaints.pop()


def test_libreoffice_reads_each_workbooks_numbers_as_numbers(api, jobs, tmp_path):
    books = {kind: api.get(f"/v1/jobs/{job['id']}/tables").content for kind, job in jobs.items()}
    for kind, book in books.items():
        (tmp_path / f"{kind}.xlsx").write_bytes(book)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [find_program("soffice"), profile, "--headless", "--convert-to", "xlsx"]
    files = [f"{kind}.xlsx" for kind in books]
    subprocess.run([*command, "--outdir", "saved", *files], cwd=tmp_path, check=True, timeout=300)

    for kind, book in books.items():
        written, saved = (
            pl.read_excel(source, sheet_id=0, infer_schema_length=None)
            for source in (io.BytesIO(book), tmp_path / f"saved/{kind}.xlsx")
        )
        assert list(saved) == list(written)
        assert any(sheet.select(pl.selectors.numeric()).width for sheet in saved.values()), kind
        for name, sheet in saved.items():
            # LibreOffice saves empty text as a blank.
            sheet = sheet.with_columns(pl.selectors.string().fill_null(""))
            wanted = written[name].with_columns(pl.selectors.string().fill_null(""))
            assert_frame_equal(sheet, wanted, check_dtypes=False)
            assert (
                sheet.select(pl.selectors.numeric()).columns
                == wanted.select(pl.selectors.numeric()).columns
            )
            for column in sheet.select(pl.selectors.string()):
                is_figure = column.str.contains(r"^[-+\u2212]?\d[\d,]*(\.\d+|%|\spts)+$")
                assert name == "Summary" or not is_figure.any(), (kind, name, column.name)
