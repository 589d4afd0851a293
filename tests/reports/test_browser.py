"""Reports in a real browser, under their own content security policy."""

from playwright.sync_api import sync_playwright

from evenhand.reports.render import render_report
from tests.reports.jobs import AWKWARD, example, example_by
from tests.support.servers import find_program

PHONE, DESKTOP = 360, 1100
SPILLS = """[...document.querySelectorAll("body, .panel, .scroll, .label, .value")]
    .filter(each => each.scrollWidth > each.clientWidth + 1
        && !(each.matches(".scroll") && innerWidth < 500))
    .map(each => each.innerText.slice(0, 60))"""
HIDDEN_FIGURES = """[...document.querySelectorAll(".table")]
    .filter(table => table.querySelector("td.number:not(.folded)")
        ?.getBoundingClientRect().right > innerWidth)
    .map(table => table.querySelector("h3").innerText)"""


def test_on_a_phone_every_table_shows_figures_beside_all_of_a_rows_labels():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium"))
        page = browser.new_page(viewport={"width": PHONE, "height": 800})
        for kind in ("compare", "repair_study", "missingness_study", "postprocess_study"):
            page.set_content(render_report(example(kind)))
            assert page.evaluate(HIDDEN_FIGURES) == []
        assert page.get_by_role("rowheader").last.inner_text().count("Group: ") == 1


def test_long_names_fit_at_any_width_with_no_error_and_no_request(tmp_path):
    program, errors, requests = find_program("chromium"), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        for kind in ("audit", "postprocess", "forecast"):
            file = tmp_path / f"{kind}.html"
            file.write_text(render_report(example_by(kind, AWKWARD)), encoding="utf-8")
            page.goto(file.as_uri())
            assert set(AWKWARD) <= set(page.locator(".label").all_inner_texts())
            for width in (PHONE, DESKTOP):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate(SPILLS) == []
    assert errors == []
    assert [url.rpartition("/")[2] for url in requests] == [
        "audit.html",
        "postprocess.html",
        "forecast.html",
    ]
