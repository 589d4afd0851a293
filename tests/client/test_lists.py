"""Search and filters, through the client and the commands."""

from evenhand import run
from evenhand.samples import hiring
from tests.client.test_commands import evenhand  # noqa: F401
from tests.support.specs import example


def test_a_titled_job_is_found_and_shows_its_finding(client, evenhand):  # noqa: F811
    frame = hiring(300)
    dataset = client.upload(frame, name="Quarterly_intake.csv")
    spec = example("audit", dataset.id) | {"title": "Third\x1b quarter"}
    job = client.run(spec)
    local = run({name: spec[name] for name in spec if name != "dataset"}, frame)
    assert (job.title, job.headline, job.verdict) == (local.title, local.headline, local.verdict)
    assert [each.id for each in client.jobs(q="THIRD", kind="audit", dataset=dataset)] == [job.id]
    assert [each.id for each in client.datasets(q="y_intake", origin="uploaded")] == [dataset.id]
    assert list(client.monitors(baseline=dataset)) == list(client.plans(job=job)) == []

    _, line = evenhand(f"jobs list -q third --dataset {dataset.id}")[0].splitlines()
    assert all(part in line for part in (job.id, job.verdict, "Third\\x1b quarter", job.headline))
    assert job.id not in evenhand("jobs list -q third --kind repair")[0]
    assert len(evenhand("datasets list --search Y_INTAKE")[0].splitlines()) == 2
    assert len(evenhand("monitors list -q nothing-like-it --status ok")[0].splitlines()) == 1


def test_a_plan_is_imported_once_under_a_name(client, exported, evenhand):  # noqa: F811
    plan = client.import_plan(exported, name="renamed", once=True)
    assert evenhand(f"plans import {exported} --name renamed --once")[0].strip() == plan.id
    assert plan.id in evenhand("plans list -q RENAMED --type repair")[0]
    shown = evenhand("plans show renamed")[0]
    assert plan.summary.imported_as in shown
    assert dict(plan.describe())["Method"] in shown
