import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from evenhand.samples import hiring
from tests.support import specs
from tests.support.deployment import expect, problem
from tests.webhooks.receiver import deliveries, newest, ping, subscribe


def test_an_ended_job_is_posted_signed_to_those_who_asked(api, receiver, other_receiver):
    webhook = subscribe(api, receiver, "job.ended")
    other = subscribe(api, other_receiver, "alert.opened")
    job = api.run(specs.example("audit", api.upload(hiring(300))))

    (request,) = receiver.wait_for(1)
    payload = Webhook(webhook["secret"]).verify(request.body, request.headers)
    assert payload["type"] == "job.ended" and job["id"] in payload["text"]
    assert (payload["data"]["id"], payload["data"]["status"]) == (job["id"], "succeeded")
    with pytest.raises(WebhookVerificationError):
        Webhook(other["secret"]).verify(request.body, request.headers)
    delivery = newest(api, webhook, status="delivered")
    assert (delivery["id"], delivery["payload"]) == (request.id, payload)
    assert (delivery["attempts"], delivery["response_status"]) == (1, 204)
    assert deliveries(api, other) == other_receiver.received == []


def test_a_failed_job_does_not_send_the_cells_that_its_error_quotes(embedded, receiver):
    api = embedded.api
    subscribe(api, receiver)
    spec = specs.example("audit", api.upload(hiring(300)))
    spec |= {"sensitive": [{"column": "race", "reference": "White"}], "where": {"race": ["Asian"]}}
    job = api.submit(spec, wait=300)
    assert job["status"] == "failed" and "Asian" in job["error"]["detail"]

    (request,) = receiver.wait_for(1)
    assert request.payload["data"]["error"] == job["error"]["title"]
    assert "failed" in request.payload["text"]
    assert b"Asian" not in request.body and b"White" not in request.body


def test_the_secret_is_shown_once_and_the_path_only_to_writers(embedded, receiver):
    api, reader = embedded.api, embedded.caller("default", "--read-only")
    webhook = subscribe(api, receiver)
    path = f"/v1/webhooks/{webhook['id']}"
    ping(api, webhook)
    newest(api, webhook, status="delivered")
    for shown in (path, "/v1/webhooks", f"{path}/deliveries"):
        assert webhook["secret"] not in api.get(shown).text
        assert "/hook" not in json.dumps(expect(reader.get(shown), 200))
    assert expect(api.get(path), 200)["url"] == receiver.url
    log = embedded.server.log.read_text()
    assert webhook["secret"] not in log and receiver.url not in log
    problem(reader.post("/v1/webhooks", json={"url": receiver.url}), 403)
    problem(reader.post(f"{path}/test"), 403)
    problem(reader.delete(path), 403)


def test_a_workspace_has_its_own_webhooks_and_events(embedded, receiver):
    webhook, stranger = subscribe(embedded.api, receiver), embedded.caller("no-webhooks")
    path = f"/v1/webhooks/{webhook['id']}"
    stranger.run(specs.example("audit", stranger.upload(hiring(300))))
    assert deliveries(embedded.api, webhook) == []
    assert expect(stranger.get("/v1/webhooks"), 200)["items"] == []
    delivery = ping(embedded.api, webhook)
    for response in (
        stranger.get(path),
        stranger.get(f"{path}/deliveries"),
        stranger.post(f"{path}/test"),
        stranger.post(f"{path}/deliveries/{delivery['id']}/retry"),
        stranger.delete(path),
    ):
        problem(response, 404)


def test_a_refused_event_comes_again_with_the_same_id_and_body(api, receiver):
    receiver.statuses = [500]
    webhook = subscribe(api, receiver)
    ping(api, webhook)
    first, second = receiver.wait_for(2)
    assert (first.id, first.body) == (second.id, second.body) and second.at - first.at > 0.9
    Webhook(webhook["secret"]).verify(second.body, second.headers)
    assert newest(api, webhook, status="delivered", attempts=2)["error"] is None
    problem(api.post(f"/v1/webhooks/{webhook['id']}/deliveries/{first.id}/retry"), 409)


def test_no_redirect_is_followed_and_no_cookie_is_kept(embedded, receiver, other_receiver):
    receiver.statuses = [307] * 50
    receiver.headers = {"Location": other_receiver.url, "Set-Cookie": "a=b"}
    api = embedded.api
    webhook = subscribe(api, receiver)
    ping(api, webhook)
    delivery = newest(api, webhook, status="pending", response_status=307)
    assert "Redirects are not followed" in delivery["error"] and delivery["next_attempt_at"]
    path = f"/v1/webhooks/{webhook['id']}"
    assert expect(api.get(path), 200)["pending"] == 1
    expect(api.post(f"{path}/deliveries/{delivery['id']}/retry"), 202)
    assert "cookie" not in receiver.wait_for(2)[1].headers
    assert other_receiver.received == []
    expect(api.delete(path), 204)
    problem(api.get(f"{path}/deliveries"), 404)


def test_a_hanging_receiver_holds_up_no_job_and_no_other_webhook(api, receiver, other_receiver):
    receiver.answering.clear()
    slow = subscribe(api, receiver)
    subscribe(api, other_receiver)
    dataset = api.upload(hiring(300))
    api.run(specs.example("audit", dataset))
    for _ in range(70):
        ping(api, slow)
    receiver.wait_for(8)
    api.run(specs.example("audit", dataset))
    other_receiver.wait_for(2)
    # Had the sender waited for the slow one, each of its events would have had its turn.
    assert sum(delivery["attempts"] == 0 for delivery in deliveries(api, slow)) > 30
    receiver.answering.set()
    receiver.wait_for(72)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"url": "http://localhost:{port}/"}, "EVENHAND_WEBHOOK_HOSTS"),
        ({"url": "http://me:word@127.0.0.1:{port}/"}, "no user or password"),
        ({"url": "ftp://127.0.0.1:{port}/"}, "https://HOST/PATH"),
        ({"url": "127.0.0.1:{port}"}, "https://HOST/PATH"),
        ({"url": "http://127.0.0.1:{port}/a\nb"}, "https://HOST/PATH"),
        ({"url": "http://127.0.0.1:{port}/", "events": ["job.done"]}, "'job.ended'"),
        ({"url": "http://127.0.0.1:{port}/", "events": []}, "events"),
    ],
)
def test_a_bad_webhook_is_refused_with_the_cause(embedded, receiver, spec, cause):
    spec = spec | {"url": spec["url"].format(port=receiver.port)}
    assert cause in problem(embedded.api.post("/v1/webhooks", json=spec), 422)
    assert expect(embedded.api.get("/v1/webhooks"), 200)["items"] == []
