"""Nothing that a person entered is lost: not by Back, a session's end, a refusal or a failure."""

import pytest
from playwright.sync_api import expect

from evenhand.samples import hiring
from tests.console.visiting import choose_file, field, follow, last_id, press

pytestmark = pytest.mark.slow


@pytest.fixture
def dataset(api):
    return api.upload(hiring(300))


def fill_audit(page, dataset):
    page.goto(f"/datasets/{dataset}/new/audit")
    field(page, "Sensitive").get_by_label("Column", exact=True).select_option("age")
    field(page, "Sensitive").get_by_label("Cuts").fill("30,40,50")
    field(page, "Outcome").get_by_label("Column").select_option("hired")
    field(page, "Favorable").get_by_label("yes").check()


def submitted(page, api):
    page.wait_for_url("**/jobs/*")
    return api.job(last_id(page))["spec"]


def sign_in_again(page, key):
    page.get_by_role("dialog").get_by_label("API key").fill(key)
    press(page, "Sign in")


def test_back_shows_the_form_as_it_was_left(page, api, dataset, complaints):
    fill_audit(page, dataset)
    page.get_by_text("More options").click()
    field(page, "Confidence").get_by_role("textbox").fill("90")
    press(page, "Run")
    expect(field(page, "Confidence")).to_contain_text("It must be less than 1.")
    assert "422" in complaints.pop()
    field(page, "Confidence").get_by_role("textbox").fill("90%")
    press(page, "Run")
    first = submitted(page, api)
    assert (first["sensitive"][0]["cuts"], first["confidence"]) == ([30, 40, 50], 0.9)

    page.go_back()
    expect(field(page, "Sensitive").get_by_label("Cuts")).to_have_value("30,40,50")
    press(page, "Run")
    assert submitted(page, api) == first


def test_back_leads_from_all_options_to_the_short_form(page, dataset):
    page.goto(f"/datasets/{dataset}")
    page.locator("a[href*='/tasks/']").first.click()
    page.locator("#title").fill("Spring round")
    press(page, "All options")
    page.wait_for_url("**/new/*")
    expect(page.locator("#title")).to_have_value("Spring round")
    page.go_back()
    expect(page.get_by_role("button", name="All options")).to_be_visible()
    expect(page.locator("#title")).to_have_value("Spring round")


def test_after_the_session_ends_run_and_save_carry_on(page, api, key, dataset, complaints):
    fill_audit(page, dataset)
    page.context.clear_cookies()
    press(page, "Run")
    sign_in_again(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("You are not signed in")
    assert "401" in complaints.pop()
    sign_in_again(page, key)
    assert submitted(page, api)["sensitive"][0]["cuts"] == [30, 40, 50]

    expect(page.frame_locator("iframe[title=Report]").locator("#finding")).to_be_visible()
    page.context.clear_cookies()
    follow(page, "Save the report")
    with page.expect_download() as saved:
        sign_in_again(page, key)
    assert b'id="finding"' in saved.value.path().read_bytes()


def test_a_chosen_file_outlives_the_session_and_a_refusal(page, key, complaints):
    choose_file(page, "towns.csv", "town;size\nKöln;1,5\nGenève;2\n".encode("cp1252"))
    page.context.clear_cookies()
    press(page, "Upload")
    sign_in_again(page, key)
    expect(field(page, "Encoding")).to_contain_text("“Encoding”")
    assert "422" in complaints.pop()
    field(page, "Encoding").get_by_role("textbox").fill("cp1252")
    field(page, "Decimal").get_by_role("combobox").select_option(label="comma")
    press(page, "Upload")
    expect(page.get_by_role("heading", level=1)).to_have_text("towns.csv")


def test_a_pattern_takes_weights(page, api, dataset):
    page.goto(f"/datasets/{dataset}/new/ampute")
    field(page, "Sensitive").get_by_label("Column", exact=True).select_option("sex")
    field(page, "Sensitive").get_by_label("Reference").select_option("male")
    page.locator("#field-columns").get_by_label("hours").check()
    field(page, "Mechanism").get_by_role("combobox").select_option("mar")
    page.get_by_text("More options").click()
    field(page, "Weights").get_by_label("Column").select_option("age")
    field(page, "Weights").get_by_label("Value").fill("-1,5")
    field(field(page, "Patterns"), "Columns").get_by_label("hours").check()
    press(page, "Run")
    assert submitted(page, api)["patterns"][0]["weights"] == {"age": -1.5}


def test_a_grid_repair_runs_again_as_the_method_shown(page, api, dataset, complaints):
    spec = {"kind": "repair", "sensitive": ["sex"], "features": ["hours"], "supports": 20}
    job = api.submit({**spec, "dataset": dataset})["id"]
    page.goto(f"/datasets/{dataset}/new/repair?like={job}")
    field(page, "Method").get_by_role("combobox").select_option("quantile")
    field(page, "Name").get_by_role("textbox").fill("Spring round")
    press(page, "Run")
    expect(field(page, "Supports")).to_contain_text("applies only to the “Method” 'grid'")
    assert "422" in complaints.pop()
    field(page, "Supports").get_by_role("textbox").clear()
    press(page, "Run")
    again = submitted(page, api)
    assert (again["method"], again["name"]) == ("quantile", "Spring-round")


def test_a_job_whose_filter_removed_the_reference_offers_its_form(page, api, dataset):
    spec = {
        "kind": "audit",
        "dataset": dataset,
        "sensitive": [{"column": "race", "reference": "White"}],
        "outcome": {"column": "hired", "favorable": "yes"},
        "where": {"race": ["Black", "Asian"]},
    }
    page.goto(f"/jobs/{api.submit(spec)['id']}")
    expect(page.get_by_role("alert")).to_contain_text("the rows that “Where” keeps")
    expect(page.get_by_role("button", name="Retry")).to_have_count(0)
    follow(page, "Change and run again")
    expect(field(page, "Where")).to_contain_text("no value 'White'")
    field(page, "Where").get_by_label("White").check()
    press(page, "Run")
    expect(page.frame_locator("iframe[title=Report]").locator("#finding")).to_be_visible()
