"""A monitor as its users meet it: report, metrics, events, client and commands."""

import json
from datetime import timedelta

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from evenhand.client import Client
from evenhand.errors import InvalidInput, NotFound
from evenhand.reports.monitor import monitor_content
from evenhand.samples import SCREENING_MONITOR, screening
from tests.support.deployment import KEY, problem

PARITY = SCREENING_MONITOR["checks"][:1]
GROUPS = {"female": "<b>Ω-women</b>", "male": "Ω-men"}


def fair(rows=18_000):
    return screening(rows).with_columns(sex=pl.col("sex").shuffle(seed=1))


@pytest.fixture(scope="module")
def client(embedded):
    with Client(embedded.server.url, KEY) as client:
        yield client


@pytest.fixture
def watch(client):
    made = []

    def create(rows=None, **changes):
        made.append(client.create_monitor(SCREENING_MONITOR | {"name": "surfaces"} | changes))
        if rows is not None:
            assert client.send_rows(made[-1], rows, wait=120).judged
        return client.monitor(made[-1])

    yield create
    for monitor in made:
        client.delete_monitor(monitor)


def content(client, monitor):
    return monitor_content(monitor, client.series(monitor).periods)


@pytest.mark.slow
def test_an_alert_is_sent_without_its_groups_and_so_is_its_end(embedded, client, watch, receiver):
    webhook = client.create_webhook(receiver.url, events=["alert.opened", "alert.resolved"])
    column = "sex <!channel>"
    rows = screening().select(pl.exclude("sex"), pl.col("sex").replace(GROUPS).alias(column))
    monitor = watch(rows, sensitive=[column], checks=PARITY)
    (request,) = receiver.wait_for(1)
    opened = Webhook(webhook.secret).verify(request.body, request.headers)
    assert opened["type"] == "alert.opened" and "surfaces" in opened["text"]
    assert opened["data"]["alert"] == monitor.alerts[0].id
    assert "Ω" not in json.dumps(opened, ensure_ascii=False) and "<" not in opened["text"]
    page = embedded.api.get("/v1/monitors/surfaces/report")
    assert "Ω-women" in page.text and "<b>Ω" not in page.text and "<!channel>" not in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "Ω" not in client.monitor_metrics()

    client.change_monitor(monitor, {"checks": [{"metric": "disparate_impact", "min": 0.1}]})
    resolved = receiver.wait_for(2)[1].payload
    assert (resolved["type"], resolved["data"]["alert"]) == ("alert.resolved", monitor.alerts[0].id)


def test_the_report_and_the_metrics_of_a_model_that_went_wrong(embedded, client, watch, tmp_path):
    monitor = watch(screening())
    report = content(client, monitor)
    assert report.tone == "adverse" and "for 'female'" in report.finding[0]
    assert any("past the limit beyond chance" in paragraph for paragraph in report.finding)
    assert any("Outcomes are known for" in paragraph for paragraph in report.finding)
    ratio, gap, *others = report.charts
    assert [chart.panels[0].y.guide.value for chart in (ratio, gap)] == [0.8, 0.1]
    assert "Outcomes known by sex" in [chart.title for chart in others]
    (red,) = (each for each in ratio.panels[0].series if each.key.label == "Alert open")
    first = next(x for x, y in zip(red.x, red.y, strict=True) if y is not None)
    (alert,) = (alert for alert in monitor.alerts if alert.check.metric == "disparate_impact")
    assert first == alert.period.timestamp() / 86_400
    (quiet,) = (each for each in ratio.panels[0].series if each.key.label == "No alert")
    assert min(y for y in quiet.y if y is not None) >= 0.8
    client.save_monitor_report("surfaces", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count('class="chart"') == len(report.charts)

    families = text_string_to_metric_families(client.monitor_metrics())
    samples = {
        (each.name.removeprefix("evenhand_monitor_"), *sorted(each.labels.values())): each.value
        for family in families
        for each in family.samples
    }
    assert (
        samples["status", "alerting", "surfaces"] == 1 and not samples["status", "ok", "surfaces"]
    )
    assert samples["rows", "surfaces"] == 18_000
    check = ("", "0.8", "disparate_impact", "surfaces")
    assert samples["check_value", *check] == monitor.findings.checks[0].estimate.value < 0.8
    assert samples["check_alerting", *check] == 1
    stranger = embedded.caller("no-monitors")
    assert "surfaces" not in stranger.get("/v1/metrics").text
    problem(stranger.get(f"/v1/monitors/{monitor.id}/report"), 404)


@pytest.mark.parametrize(
    ("rows", "tone"),
    [
        (None, "inconclusive"),
        (screening().tail(60), "inconclusive"),
        (fair().filter(sex="male"), "inconclusive"),
        (fair().with_columns(pl.col("decided") - timedelta(30)), "concern"),
        (fair(), "clear"),
    ],
    ids=["no rows", "few unfair rows", "one group", "a stopped feed", "fair"],
)
def test_only_evidence_makes_a_report_clear(embedded, client, watch, rows, tone):
    monitor = watch(rows, checks=PARITY)
    assert content(client, monitor).tone == tone
    assert f'class="finding {tone}"' in embedded.api.get("/v1/monitors/surfaces/report").text


def test_the_clients_methods(client, watch, receiver, tmp_path):
    monitor = watch(screening().tail(200))
    receipt = client.send_rows("surfaces", [{"id": 17_999, "hired": "yes"}], wait=120)
    assert (receipt.added, receipt.updated) == (0, 1)
    assert monitor.id in [each.id for each in client.monitors()]
    (period,) = client.series(monitor, last=1).periods
    assert sum(group.outcomes for group in period.groups) == 1
    with pytest.raises(InvalidInput, match=r"\.html"):
        client.save_monitor_report(monitor, tmp_path / "report.xlsx")

    receiver.statuses = [500] * 50
    webhook = client.create_webhook(receiver.url)
    delivery = client.test_webhook(webhook)
    assert delivery.response_status == 500
    client.retry_delivery(webhook, delivery)
    assert [each.id for each in client.deliveries(webhook, status="pending")] == [delivery.id]
    assert [each.pending for each in client.webhooks()] == [1]
    client.delete_webhook(webhook)
    with pytest.raises(NotFound):
        client.test_webhook(webhook)


@pytest.mark.slow
def test_the_commands(embedded, watch, receiver):
    watch(fair().filter(sex="male"))
    gate = ("monitors", "show", "surfaces", "--fail-on")
    passed = embedded.command(*gate, "alerting")
    assert passed.returncode == 0 and "cannot be judged" in passed.stderr
    assert embedded.command(*gate, "unknown", "--json").returncode == 3

    made = embedded.command("webhooks", "create", receiver.url, "--event", "alert.opened")
    webhook = embedded.command("webhooks", "list").stdout.splitlines()[1].split()[0]
    assert embedded.command("webhooks", "test", webhook).returncode == 0
    (request,) = receiver.received
    Webhook(made.stdout.strip()).verify(request.body, request.headers)
    assert "delivered" in embedded.command("webhooks", "deliveries", webhook).stdout
