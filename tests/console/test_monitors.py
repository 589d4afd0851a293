"""Monitors and webhooks in a browser."""

import pytest
from playwright.sync_api import expect

from evenhand.samples import SCREENING_MONITOR, screening
from tests.console.visiting import Visitor, alert, choose_file, delete, follow, press
from tests.webhooks.receiver import Receiver, subscribe

FORM = {
    "name": "mine",
    "sensitive.0.column": "sex",
    "id_column": "id",
    "time_column": "decided",
    "prediction.column": "shortlisted",
    "prediction.favorable": "yes",
    "checks.0.metric": "disparate_impact",
    "checks.0.min": "0.8",
}


@pytest.mark.slow
def test_from_made_up_decisions_to_an_alert_in_a_channel(page, api):
    with Receiver() as receiver:
        follow(page, "Webhooks")
        page.locator("#url").fill(receiver.url)
        press(page, "Add a webhook")
        secret = page.locator("#secret").inner_text()
        press(page, "Send a test")
        expect(page.get_by_text("Delivered")).to_be_visible()
        assert secret.startswith("whsec_") and secret not in page.content()
        webhook_page = page.url

        follow(page, "Monitors")
        press(page, "Add made-up decisions")
        follow(page, "Create a monitor")
        press(page, "Create")
        report = page.frame_locator("iframe")
        expect(report.locator(".finding.adverse")).to_be_visible()
        choose_file(page, "late.csv", b"id,hired\n17999,yes\n")
        press(page, "Send")
        expect(page.get_by_text("0 new and 1 changed")).to_be_visible()
        expect(page.locator("#standing")).to_contain_text("Judged")
        assert receiver.wait_for(2)[1].payload["type"] == "alert.opened"

        page.set_viewport_size({"width": 360, "height": 700})
        for url in ("/webhooks", webhook_page, "/monitors", "/monitors/screening"):
            page.goto(url)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, url
        for url, noun in ((webhook_page, "webhook"), ("/monitors/screening", "monitor")):
            page.goto(url)
            delete(page, noun)
            expect(page.get_by_text(f"has no {noun}s yet")).to_be_visible()


def test_a_dataset_whose_rows_are_refused_leaves_no_monitor(visitor, api):
    path = f"/datasets/{api.upload(screening(300).sample(400, with_replacement=True))}/monitor"
    assert "not created" in alert(visitor.post(path, data=FORM), 422)
    assert api.get("/v1/monitors").json()["items"] == []
    assert visitor.post(path, data=FORM | {"first_rows": "none"}).status_code == 303
    refused = visitor.post("/monitors/mine", files={"file": ("a.csv", b"id,sex\n1,male\n")})
    assert "decided" in alert(refused, 422)
    assert api.get("/v1/monitors/mine").json()["rows"] == 0


def test_a_monitor_is_changed_by_its_form(visitor, api):
    api.post("/v1/monitors", json=SCREENING_MONITOR | {"keep_days": 9}).raise_for_status()
    path = "/monitors/screening/change"
    assert 'value="0.8"' in visitor.get(path).raise_for_status().text
    assert "not changed" in alert(visitor.post(path, data={"name": "screening"}), 422)
    entries = FORM | {"checks.0.min": "0.9", "prediction_favorable:typed": "Y\nsure"}
    assert visitor.post(path, data=entries).status_code == 303
    spec = api.get("/v1/monitors/mine").json()["spec"]
    assert ([check["min"] for check in spec["checks"]], spec["keep_days"]) == ([0.9], None)
    assert spec["prediction"]["favorable"] == ["yes", "Y", "sure"]


def test_a_read_only_visitor_sees_no_path_and_changes_nothing(embedded, api, new_key):
    api.post("/v1/monitors", json=SCREENING_MONITOR).raise_for_status()
    with Receiver() as receiver, Visitor(embedded.server.url) as reader:
        webhook = f"/webhooks/{subscribe(api, receiver)['id']}"
        reader.sign_in(new_key(read_only=True))
        for path in ("/webhooks", webhook, "/monitors/screening"):
            shown = reader.get(path).raise_for_status().text
            assert receiver.url not in shown and "Delete" not in shown
            assert reader.post(path if path != webhook else f"{path}/test").status_code == 403
        for action in ("change", "delete"):
            assert reader.post(f"/monitors/screening/{action}").status_code == 403
        api.delete(f"/v1{webhook}")
