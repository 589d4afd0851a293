"""One pass through the console in Debian's Firefox."""

import pytest

from evenhand.samples import hiring
from tests.support.firefox import Firefox

pytestmark = pytest.mark.slow

REPORT = "document.querySelector('iframe').contentDocument"
YES = "input[name='prediction.favorable'][value=yes]"


def test_sign_in_upload_audit_read_and_go_back(embedded, key, api, tmp_path):
    hiring(1_500).write_csv(file := tmp_path / "applicants.csv")
    with Firefox(tmp_path) as firefox:
        firefox.visit(embedded.server.url)
        firefox.type("input[name=key]", key)
        firefox.click("button", "Sign in")
        firefox.choose_file(file)
        firefox.click("button", "Upload")
        firefox.click("a", "Are the decisions fair between groups?")
        firefox.click(YES)
        firefox.click("form[data-kept] button.primary")

        firefox.wait_for(f"{REPORT}.querySelector('#finding').innerText.includes('Black')")
        # The policy admits the report's style sheet by its hash, and the frame grows to fit.
        firefox.wait_for(f"getComputedStyle({REPORT}.querySelector('.rows')).display == 'grid'")
        firefox.wait_for("document.querySelector('iframe').offsetHeight > 1500")
        (job,) = api.get("/v1/jobs").json()["items"]
        assert api.job(job["id"])["spec"]["prediction"]["favorable"] == "yes"

        firefox.wait_for("history.back() || true")
        firefox.find(f"{YES}:checked")
