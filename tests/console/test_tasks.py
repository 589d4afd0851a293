"""Starting from the question: what is suggested, what is never assumed, and what comes next."""

import html
import json
import re
from functools import cache

import polars as pl
import pytest
from playwright.sync_api import expect

from evenhand.analyses import KINDS
from evenhand.resources import Job
from evenhand.samples import SAMPLES, hiring
from evenhand.tables import Table
from evenhand_service.console.forms.form import job_form
from evenhand_service.console.tasks.catalog import TASKS
from evenhand_service.console.tasks.next_steps import steps_after
from evenhand_service.console.tasks.short_form import answers, short_form, unseen
from evenhand_service.console.tasks.suggestions import SUGGESTED, with_suggestions
from evenhand_service.console.tasks.task import MONITOR
from tests.console.made_up import counts, funnel, loans, staff
from tests.console.test_form_fields import unordered
from tests.console.visiting import entries_in, field, follow, last_id, press
from tests.released.test_released import RELEASES

JOB_TASKS = [name for name, task in TASKS.items() if task.kind not in (MONITOR, "transform")]
APPROVED = {"column": "approved", "favorable": "Y"}
AUDIT = {"kind": "audit", "sensitive": ["applicant_sex"], "prediction": APPROVED}
DECISION = "Which column holds the decision?"


@cache
def profile_of(make):
    return Table(make()).profile


def opened(name, make, given=None):
    task, profile = TASKS[name], profile_of(make)
    full = job_form(KINDS[task.kind], profile.columns, [])
    return with_suggestions(task, full, profile, {**task.start, **(given or {})})


def suggested(name, make):
    entries = opened(name, make).entries.items()
    return {k.removeprefix(SUGGESTED): " ".join(v) for k, v in entries if k.startswith(SUGGESTED)}


def rivals():
    names = {"score_v1": "new_score", "score_v2": "old_score", "prior_default": "veteran"}
    return loans().rename(names)


@pytest.mark.parametrize(
    ("name", "frame", "expected"),
    [
        ("local-law-144", staff, {"sensitive": "Gender EEO Category", "prediction": "Promoted"}),
        ("pay", staff, {"target": "Base Salary", "controls": "Pay Grade Department TenureYears"}),
        ("prices", loans, {"target": "apr", "controls": "credit_score income"}),
        ("compare", loans, {"outcome": "defaulted", "models": "score_v1 score_v2"}),
        ("fairer-model", loans, {"features": "credit_score income prior_default"}),
        ("stages", funnel, {"stages": "Passed Screen Interviewed Offered"}),
        ("compare", rivals, {"models": "old_score new_score"}),
        ("subgroups", rivals, {"features": "applicant_sex veteran credit_score income"}),
        ("decisions", counts, {"prediction": "hired", "count": "n"}),
    ],
)
def test_likely_columns_are_suggested(name, frame, expected):
    assert suggested(name, frame).items() >= expected.items()


@pytest.mark.parametrize(
    ("file", "outcome", "never"),
    [
        ("adult", "income", {"fnlwgt", "race", "relationship"}),
        ("german", "risk", {"personal-status-and-sex", "age"}),
        ("compas", "two_year_recid", {"is_recid", "decile_score", "v_score_text"}),
    ],
)
def test_no_group_or_copy_of_the_outcome_is_suggested_as_an_input(
    public_data, file, outcome, never
):
    found = suggested("fairer-model", lambda: pl.read_csv(public_data / "data" / f"{file}.csv"))
    assert (found["sensitive"], found["outcome"]) == ("sex", outcome)
    assert len(found["features"].split()) > 5
    assert not never & set(found["features"].split())


def test_columns_that_say_nothing_are_not_guessed():
    assert (
        suggested("decisions", lambda: pl.DataFrame({"a": [0, 1, 1], "b": ["x", "y", "x"]})) == {}
    )
    assert "stages" not in suggested("stages", hiring)


@pytest.mark.parametrize("name", JOB_TASKS)
def test_a_task_assumes_no_side_and_with_one_gives_a_valid_spec(name):
    task = TASKS[name]
    frames = {"stages": funnel, "compare": loans, "prices": loans}
    frame = SAMPLES["demand"] if task.kind == "forecast" else frames.get(name, hiring)
    full = opened(name, frame)
    assert "favorable" not in str(short_form(task, full).read())
    good = {"approved": "Y", "defaulted": "0", "shortlisted": "yes", "hired": "yes"}
    good |= dict.fromkeys(funnel().columns, "yes")
    entries = full.entries | {"rule": ["equal_opportunity"]}
    for key, texts in full.entries.items():
        if key.endswith(".column") and texts and not key.startswith("sensitive"):
            entries[key.replace(".column", ".favorable")] = [good.get(texts[0], "high")]
    if task.kind == "forecast":
        entries |= {"sensitive.0.column": ["region"], "value": ["visits"]}
    if task.kind == "adjusted_gap" and name != "explain":
        entries |= {"target": entries["target"] or ["score"], "target_favorable": ["high"]}
    values = answers(task, short_form(task, full.holding(entries)))
    KINDS[task.kind].parse({"kind": task.kind, "dataset": "d", **values}).checked(profile_of(frame))


@pytest.mark.parametrize("name", JOB_TASKS)
def test_the_full_form_reads_what_the_short_one_does(name):
    task, full = TASKS[name], opened(name, hiring, {"where": {"year": "2023"}})
    short = short_form(task, full)
    keys = {field.key for field in short.main + short.more}
    sent = {k: v for k, v in full.entries.items() if re.split("[.:]", k)[0] in keys}
    assert "where" in keys
    widened = full.holding(sent | unseen(task, full, short))
    assert widened.changes() == short.changes() | task.fixed


@pytest.mark.slow
def test_a_price_is_not_taken_to_be_better_when_higher(api, visitor):
    path = f"/datasets/{api.upload(loans())}/tasks/prices"
    entries = {"sensitive.0.column": "applicant_sex", "target": "apr", "controls": "credit_score"}
    refused = visitor.post(path, data=entries)
    assert (refused.status_code, "needs an answer" in refused.text) == (422, True)
    started = visitor.post(path, data=entries | {"target_favorable": "low"})
    job = api.job(started.headers["location"].rpartition("/")[2], wait=60)
    behind = [g for g in job["result"]["attributes"][0]["groups"] if g["verdict"] != "clear"]
    assert (job["spec"]["target_favorable"], len(behind)) == ("low", 1)


def steps(api, frame, spec):
    job = api.run(spec | {"dataset": api.upload(frame)})
    return {step.name: step.values for step in steps_after(Job.model_validate(job))}


def test_the_next_step_follows_the_finding(api):
    frame = loans().with_columns(branch=pl.int_range(pl.len()) % 2)
    found = steps(api, frame, AUDIT | {"sensitive": ["branch", "applicant_sex"]})
    assert list(found) == ["explain", "subgroups", "fairer-model"]
    assert [each["column"] for each in found["explain"]["sensitive"]] == ["applicant_sex"]
    assert found["explain"]["outcome"]["favorable"] == "Y"
    even = pl.DataFrame({"applicant_sex": ["F", "M"] * 2_000, "approved": [*"YYNN"] * 1_000})
    assert list(steps(api, even, AUDIT)) == ["subgroups", "watch"]
    assert list(steps(api, even.head(8), AUDIT)) == ["watch"]
    alone = steps(api, frame, AUDIT | {"prediction": None, "outcome": APPROVED})["fairer-model"]
    assert (alone["prediction"]["column"], "outcome" in alone) == ("approved", False)


def test_a_monitor_is_the_next_step_only_for_rows_with_a_date_and_an_id(api, visitor):
    few = loans().head(8)
    for frame, is_offered in [
        (few, True),
        (few.drop("application_id"), False),
        (few.rename({"decision_date": "birth_date"}), False),
    ]:
        job = api.run(AUDIT | {"dataset": api.upload(frame)})
        assert ("/tasks/watch" in visitor.get(f"/jobs/{job['id']}").text) == is_offered


def test_a_score_is_followed_up_and_not_the_outcome_that_judged_it(api):
    score = {"column": "apr", "favorable": "low"}
    outcome = {"column": "defaulted", "favorable": 0}
    found = steps(api, loans(), AUDIT | {"prediction": None, "score": score, "outcome": outcome})
    assert found["explain-score"].items() >= {"target": "apr", "target_favorable": "low"}.items()
    assert found["subgroups"]["prediction"] == {"column": "apr"}


def test_a_funnel_is_followed_up_at_the_stage_that_loses_most(api):
    is_dropped = (pl.col("Sex") == "F") & (pl.int_range(pl.len()) % 8 > 0)
    names = ["Passed Screen", "Interviewed", "Offered"]
    later = {name: pl.when(is_dropped).then(pl.lit("no")).otherwise(name) for name in names[1:]}
    stages = [{"column": name, "favorable": "yes"} for name in names]
    spec = {"kind": "audit", "sensitive": ["Sex"], "stages": stages}
    found = steps(api, funnel().with_columns(**later), spec)
    assert found["explain"]["outcome"]["column"] == "Interviewed"


def test_no_step_is_offered_that_would_be_about_other_people(api):
    label = {"column": "hired", "favorable": "yes"}
    spec = {"kind": "audit", "sensitive": ["sex"], "prediction": label, "count": "n"}
    found = steps(api, counts(), spec)
    assert {name: values["count"] for name, values in found.items()} == {"explain": "n"}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in KINDS if not kind.endswith("_study")])
def test_after_a_kinds_example_every_step_opens_and_its_form_comes_back(api, visitor, kind):
    dataset = api.upload(SAMPLES[KINDS[kind].sample]())
    if kind == "transform":
        api.run(KINDS["repair"].example | {"dataset": dataset})
    job = api.run(KINDS[kind].example | {"dataset": dataset})
    links = re.findall(r'href="([^"]*\?after=[^"]*)"', visitor.get(f"/jobs/{job['id']}").text)
    assert links or kind == "scan"
    assert [visitor.get(html.unescape(link)).status_code for link in links] == [200] * len(links)
    entries = entries_in(visitor.get(f"/datasets/{dataset}/new/{kind}?like={job['id']}").text)
    if kind == "transform":
        assert entries["plan"] == ["hiring@1"]
        return
    profile = profile_of(SAMPLES[KINDS[kind].sample])
    values = job_form(KINDS[kind], profile.columns, []).holding(entries).read()
    again = KINDS[kind].parse({"kind": kind, "dataset": dataset, **values}).checked(profile)
    assert unordered(json.loads(again.model_dump_json())) == unordered(job["spec"])


def test_a_step_that_the_job_does_not_lead_to_is_not_found(api, visitor):
    dataset, other = api.upload(loans()), api.upload(staff())
    job = api.run(AUDIT | {"dataset": dataset})["id"]
    for path in (f"{other}/tasks/explain?after={job}", f"{dataset}/tasks/nothing"):
        assert visitor.get(f"/datasets/{path}").status_code == 404


@pytest.mark.slow
def test_local_law_144_is_on_a_phones_first_screen_and_takes_one_tick(page, api):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"/datasets/{api.upload(staff())}")
    link = page.get_by_role("link", name="Local Law 144")
    expect(link).to_be_in_viewport()
    link.click()
    expect(field(page, "Sex, and race or ethnicity")).to_contain_text("Suggested")
    expect(page.locator(":checked[type=checkbox]")).to_have_count(0)
    field(page, "Whom did the tool select?").get_by_label("Yes").check()
    page.get_by_label("Auditor").fill("A. Person")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press(page, "Run")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("A. Person")
    assert api.job(last_id(page))["spec"]["preset"] == "nyc_ll144"


@pytest.mark.slow
def test_from_a_question_through_the_full_form_to_the_next_step(page, api):
    page.goto(f"/datasets/{api.upload(loans())}")
    follow(page, "Are the decisions fair between groups?")
    field(page, DECISION).get_by_label(re.compile(r"^\s*Y ")).check()
    press(page, "All options")
    page.get_by_text("More options").click()
    field(page, "Where").get_by_label("Column").select_option("prior_default")
    field(page, "Where").get_by_label(re.compile(r"^\s*0 ")).check()
    press(page, "Run")
    follow(page, "Does a gap remain among like people?")
    expect(field(page, "Where")).to_be_visible()
    expect(field(page, "In what must people be alike?")).to_contain_text("Suggested")
    press(page, "Run")
    expect(page.frame_locator("iframe").locator("#finding")).to_contain_text("Female")
    spec = api.job(last_id(page))["spec"]
    assert (spec["outcome"]["favorable"], spec["controls"]) == ("Y", ["credit_score", "income"])
    assert list(spec["where"]) == ["prior_default"]


@pytest.mark.slow
def test_a_remedy_says_beforehand_whether_it_needs_the_group(page, api):
    dataset = api.upload(loans())
    page.goto(f"/datasets/{dataset}")
    remedies = page.locator(".card", has_text="Make it fairer").get_by_role("listitem")
    expect(remedies).to_contain_text(["nobody", "nobody", "each person", "each person"])
    follow(page, "Set a cut-off for each group")
    expect(page.get_by_text("US law on hiring")).to_be_visible()


@pytest.mark.slow
def test_a_monitor_is_created_from_its_task(page, api):
    page.goto(f"/datasets/{api.upload(loans())}/tasks/watch")
    page.get_by_role("textbox", name="A name for the monitor").fill("loans")
    field(page, DECISION).get_by_label(re.compile(r"^\s*Y ")).check()
    press(page, "Create")
    expect(page.get_by_role("heading", name="loans")).to_be_visible()
    assert api.get("/v1/monitors/loans").json()["rows"] == 800


def test_the_jobs_of_an_earlier_release_have_next_steps_too():
    held = json.loads((RELEASES[0] / "expected.json").read_text())["holdings"].values()
    jobs = [Job.model_validate(each) for each in held if isinstance(each, dict) and "spec" in each]
    assert len({job.kind for job in jobs if steps_after(job)}) >= 9
