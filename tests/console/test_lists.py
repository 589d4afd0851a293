"""Finding things, following where they came from, and finding the way back."""

import json
import re
import time

import pytest
from playwright.sync_api import expect

from evenhand.analyses import KINDS
from evenhand.plans import PLAN_TYPES
from evenhand.samples import SAMPLES, hiring
from tests.console.visiting import choose_file, delete, download, follow, last_id, press
from tests.support.deployment import KEY, deploy
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow

AUDIT = {
    "kind": "audit",
    "sensitive": ["sex"],
    "prediction": {"column": "shortlisted", "favorable": "yes"},
}
IMPUTE = {"kind": "impute", "features": ["salary"]}
STUDY = {**KINDS["postprocess_study"].example, "repetitions": 1_000, "train_sizes": [0.5]}


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    with page.expect_navigation():
        press(page, "Search")


def names(page):
    return page.locator("tbody th > a")


def test_one_audit_is_found_among_sixty(page, api):
    dataset, other = api.upload(hiring(100), name="all.csv"), api.upload(hiring(300), name="o.csv")
    wanted = api.run(AUDIT | {"dataset": other, "title": "<b>Zürich</b> 5%_up"})
    for _ in range(59):
        api.post(f"/v1/jobs/{api.submit(AUDIT | {'dataset': dataset})['id']}/cancel")

    follow(page, "Jobs")
    search(page, "ZÜRICH %_")
    expect(names(page)).to_have_text([wanted["title"]])
    expect(page.locator("tbody tr")).to_contain_text(wanted["headline"])
    expect(page.locator("tbody .status")).to_have_text(wanted["verdict"].capitalize())
    page.get_by_label("Kind").select_option("repair")
    press(page, "Search")
    expect(page.get_by_text("No jobs match this search")).to_be_visible()

    follow(page, "Show all")
    page.get_by_label("Dataset", exact=True).select_option("all.csv")
    search(page, "")
    follow(page, "Older →")
    expect(names(page)).to_have_text(["Audit"] * 9)

    follow(page, "Datasets")
    search(page, "O.CSV")
    expect(page.locator("tbody tr")).to_contain_text(wanted["headline"])
    follow(page, "o.csv")
    page.get_by_role("region", name="What came of it").get_by_role("link").first.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(wanted["title"])


@pytest.mark.parametrize("kind", PLAN_TYPES)
def test_a_plan_says_what_it_does_even_without_its_job(page, api, kind):
    dataset = api.upload(SAMPLES[KINDS[kind].sample](), name="source.csv")
    job = api.run({**KINDS[kind].example, "kind": kind, "dataset": dataset, "title": "The fit"})
    finding = api.get(f"/v1/jobs/{job['id']}/finding").json()
    path = f"/plans/{job['result']['plan']}"
    page.goto(path)
    follow(page, "The fit")
    delete(page, "job")
    page.wait_for_url("**/jobs")

    page.goto(path)
    main = page.locator("main")
    expect(main).to_contain_text("Learned from source.csv by a job that has been deleted")
    for sentence in (finding["headline"], finding["subject"], *finding["notes"]):
        # A field's name is shown as its label.
        assert all(words in main.text_content() for words in sentence.split("`")[::2])
    assert {"Does", "Method", "Groups"} <= {*main.locator(".facts dt").all_inner_texts()}
    for link in main.get_by_role("link").all():
        assert page.request.get(link.get_attribute("href")).ok


def test_a_plan_leads_to_what_it_made_and_back(page, api):
    dataset = api.upload(hiring(50), name="first.csv")
    plan = api.run(IMPUTE | {"dataset": dataset})["result"]["plan"]
    page.goto(f"/plans/{plan}")
    choose_file(page, "later.csv", hiring(30, seed=1).write_csv().encode())
    press(page, "Apply")
    follow(page, "later-transformed.csv")
    expect(page.get_by_text("Made from later.csv by the job Transform")).to_be_visible()
    page.locator(".origin").get_by_role("link", name="Transform").click()
    follow(page, "impute@1")
    expect(page.get_by_role("region", name="What came of it")).to_contain_text("later.csv")
    follow(page, "first.csv")
    expect(page.get_by_text("Plans learned from it: impute@1")).to_be_visible()


def test_an_import_shows_its_origin_knows_a_repeat_and_takes_a_name(page, api, complaints):
    dataset = api.upload(hiring(300))
    plan = api.run(IMPUTE | {"dataset": dataset})["result"]["plan"]
    repair = {"kind": "repair", "sensitive": ["sex"], "features": ["hours"], "name": "taken"}
    api.run(repair | {"dataset": dataset, "smoothing": 0})
    document = api.get(f"/v1/plans/{plan}/export").json() | {"version": 3}

    def send(name):
        choose_file(page, "plan.json", json.dumps(document | {"name": name}).encode())
        press(page, "Import")

    for repeats in (0, 1):
        page.goto("/plans")
        send("pay")
        expect(page.get_by_role("heading", level=1)).to_have_text("pay@1")
        expect(page.get_by_text("from a file of pay@3")).to_be_visible()
        expect(page.get_by_text("Nothing was imported")).to_have_count(repeats)

    follow(page, "Plans")
    page.get_by_label("add it again").check()
    send("pay")
    expect(page.get_by_role("heading", level=1)).to_have_text("pay@2")

    follow(page, "Plans")
    send("taken")
    expect(page.get_by_role("alert")).to_contain_text("holds repair plans")
    assert "409" in complaints.pop()
    page.get_by_label("Name", exact=True).fill("my own")
    send("taken")
    expect(page.get_by_role("heading", level=1)).to_have_text("my-own@1")
    follow(page, "Plans")
    search(page, "TAKEN@3")
    expect(names(page)).to_have_text(["my-own@1"])


def test_the_time_that_a_job_took_leaves_out_its_waits(page, api):
    dataset = api.upload(hiring())
    job = api.submit(STUDY | {"dataset": dataset, "repetitions": 40})["id"]
    wait_until(lambda: api.job(job)["status"] == "running")
    api.post(f"/v1/jobs/{job}/cancel").raise_for_status()
    before = api.job(job)["seconds"]
    page.goto(f"/jobs/{job}")
    time.sleep(wait := 3)
    started = time.monotonic()
    press(page, "Retry")
    expect(page.get_by_text("it took")).to_be_visible()
    seconds = api.job(job)["seconds"]
    assert 0 < seconds <= before + time.monotonic() - started
    shown = re.search(r"it took (\d+|under)", page.locator(".lede").inner_text())[1]
    assert abs(int(shown.replace("under", "0")) - seconds) < wait / 2


def test_a_watched_job_says_when_the_server_stops_and_then_recovers(browser, tmp_path):
    with deploy("embedded", tmp_path) as own, browser.new_context() as context:
        job = own.api.submit(STUDY | {"dataset": own.api.upload(hiring())})["id"]
        page, listing = context.new_page(), context.new_page()
        page.goto(f"{own.server.url}/jobs/{job}")
        page.get_by_label("API key").fill(KEY)
        press(page, "Sign in")
        left = page.get_by_text(re.compile("About .* left"))
        expect(left).to_be_visible()
        listing.goto(f"{own.server.url}/jobs")
        listing.get_by_role("searchbox").fill("half typed")

        own.server.stop()
        for watching in (page, listing):
            expect(watching.get_by_role("alert")).to_contain_text("not answering")
        expect(left).to_be_hidden()
        page.locator("iframe").evaluate("frame => { frame.src = frame.src }")
        wait_until(lambda: page.evaluate("!document.querySelector('iframe').contentDocument"))

        own.server.start()
        expect(page.get_by_role("alert")).to_have_count(0)
        expect(left).to_be_visible()
        expect(page.frame_locator("iframe").locator("#finding")).to_be_visible()
        own.api.post(f"/v1/jobs/{job}/cancel")
        expect(listing.locator("tbody .status")).to_have_text("Cancelled")
        expect(listing.get_by_role("searchbox")).to_have_value("half typed")


@pytest.mark.parametrize(
    "path", ["/job", "/jobs/a/b/c", "/jobs/a/cancel", "/plans/none", "/static/none", "/%3Cb%3E"]
)
def test_a_mistyped_address_gets_a_page(page, complaints, path):
    assert page.goto(path).status == 404
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()
    follow(page, "Jobs")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
    assert "404" in complaints.pop()


def test_a_program_still_gets_json_for_a_wrong_address(api):
    for path, accept in (("/job", "*/*"), ("/v1/job", "text/html"), ("/samples/a.csv", "*/*")):
        assert api.get(path, headers={"Accept": accept}).json()["status"] == 404
    assert "<h1>Not found" in api.get("/samples/a.csv", headers={"Accept": "text/html"}).text


def test_reports_and_the_reference_have_a_way_back(page, api):
    dataset = api.upload(hiring(100), name="base.csv")
    job = api.run(AUDIT | {"dataset": dataset})["id"]
    spec = {key: AUDIT[key] for key in ("sensitive", "prediction")}
    spec |= {"name": "live", "id_column": "id", "time_column": "decided", "baseline": dataset}
    monitor = api.post("/v1/monitors", json=spec).json()["id"]
    for noun, own in (("job", job), ("monitor", monitor)):
        page.goto(f"/{noun}s/{own}")
        expect(page.get_by_role("link", name="base.csv")).to_be_visible()
        assert b"Back to the" not in download(page, "Save the report")
        expect(page.frame_locator("iframe").locator("#finding")).to_be_visible()
        expect(page.frame_locator("iframe").get_by_text("Back to the")).to_have_count(0)
        follow(page, "Open the report")
        follow(page, f"← Back to the {noun}")
        expect(page.get_by_role("link", name="Open the report")).to_be_visible()
        assert last_id(page) == own

    follow(page, "Monitors")
    search(page, "other")
    expect(page.get_by_text("No monitors match")).to_be_visible()
    follow(page, "API")
    follow(page, "← Back to the console")
    expect(page.get_by_role("heading", name="Datasets")).to_be_visible()
