"""A study through HTTP gives one result, however it is run."""

import time

from tests.study.small import APPLICANTS, EVERYTHING, SPEC
from tests.support.deployment import deploy, expect

STUDY = SPEC | EVERYTHING | {"mechanisms": ["mar"], "repetitions": 12}


def findings(api, job):
    assert job["status"] == "succeeded", job["error"]
    return job["result"] | {"runs": api.download(job["result"]["runs"]).to_dicts()}


def test_one_slot_with_a_cancel_and_retry_agrees_with_several(tmp_path_factory):
    with deploy("embedded", tmp_path_factory.mktemp("several"), slots=2) as running:
        api = running.api
        expected = findings(api, api.run(STUDY | {"dataset": api.upload(APPLICANTS)}))

    with deploy("embedded", tmp_path_factory.mktemp("one"), slots=1) as running:
        api = running.api
        job = api.submit(STUDY | {"dataset": api.upload(APPLICANTS)})
        address = f"/v1/jobs/{job['id']}"
        while job["progress"]["done"] < 1 and job["status"] in ("queued", "running"):
            time.sleep(0.01)
            job = api.job(job["id"])
        api.post(f"{address}/cancel").raise_for_status()
        assert api.job(job["id"], wait=60)["status"] == "cancelled"
        preview = expect(api.get(f"{address}/preview"), 200)
        assert 1 <= preview["repetitions"] < 12
        api.post(f"{address}/retry").raise_for_status()
        assert findings(api, api.job(job["id"], wait=300)) == expected
