"""From a missing-data study to the imputer's form."""

from playwright.sync_api import expect

from tests.console.visiting import alert, last_id, press
from tests.study.small import SPEC, biased


def test_the_recommended_imputer_comes_filled_in(page, api):
    frame, options = biased()
    options |= {"treatments": ["regression"], "fairness": [0, 1], "repetitions": 8}
    job = api.run(SPEC | options | {"dataset": api.upload(frame), "where": {"skill": {"min": -3}}})
    assert job["result"]["recommendation"]["imputer"]["fairness"] == 1
    page.goto(f"/jobs/{job['id']}")
    report = page.frame_locator("iframe").locator("body")
    expect(report).to_contain_text("Recommended: fill by regression at fairness 1")
    page.get_by_role("link", name="Fill by regression at fairness 1").click()
    press(page, "Run")
    page.wait_for_url("**/jobs/job_*")
    spec = api.job(last_id(page), wait=60)["spec"]
    assert (spec["kind"], spec["method"], spec["fairness"]) == ("impute", "regression", 1)
    assert all(spec[name] == job["spec"][name] for name in ("features", "sensitive", "where"))


def test_with_no_recommendation_the_best_fills_are_offered_as_such(visitor, api):
    frame, options = biased(600)
    job = api.run(SPEC | options | {"dataset": api.upload(frame)})
    text = visitor.get(f"/jobs/{job['id']}").text
    assert "The study recommends none" in text and "Fill by the mode" in text
    form = f"/datasets/{job['dataset']}/new/impute?like={job['id']}"
    assert "no imputer 2" in alert(visitor.get(f"{form}&imputer=2"), 404)
