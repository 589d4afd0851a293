"""Sessions, and who may do what."""

import http.client
import re
from contextlib import closing

import pytest
from sqlalchemy import select, update

from evenhand.errors import Unauthorized
from evenhand.home import KEY_FILE
from evenhand.samples import hiring
from evenhand.settings import Settings
from evenhand.store import sessions
from evenhand.store.database import Database
from evenhand.store.keys import authenticate, revoke_key
from evenhand.store.tables import SessionRow
from evenhand_service.console import datasets, jobs, new_job, plans
from evenhand_service.console.access import COOKIE
from tests.console.visiting import Visitor, alert
from tests.support.deployment import KEY, Server
from tests.support.servers import wait_until

ROUTES = [
    (method, route.path)
    for module in (datasets, jobs, new_job, plans)
    for route in module.router.routes
    for method in route.methods
]
FORMS = [path for method, path in ROUTES if method == "POST"]


@pytest.fixture
def stranger(embedded):
    with Visitor(embedded.server.url) as visitor:
        yield visitor


@pytest.fixture
def filled(api):
    """Fills a route's path with ids from the test's workspace."""
    dataset = api.upload(hiring(50))
    job = api.run({"kind": "impute", "dataset": dataset, "features": ["salary"]})
    ids = {"datasets": dataset, "jobs": job["id"], "plans": job["result"]["plan"]}
    return lambda path: path.format(id=ids.get(path.split("/")[1]), kind="audit", sample="hiring")


def test_every_page_needs_a_session(stranger, filled, key):
    stranger.headers["Authorization"] = f"Bearer {key}"
    stranger.cookies[COOKIE] = key
    for method, path in ROUTES:
        response = stranger.request(method, filled(path))
        assert response.status_code == 303, path
        assert response.headers["location"].startswith("/sign-in")


def test_a_session_is_no_key_for_the_api(visitor):
    assert visitor.get("/v1/datasets").status_code == 401
    bearer = {"Authorization": f"Bearer {visitor.cookies[COOKIE]}"}
    assert visitor.get("/v1/datasets", headers=bearer).status_code == 401


def test_another_workspace_finds_nothing(stranger, filled, new_key):
    stranger.sign_in(new_key("somebody-else"))
    for method, path in ROUTES:
        if "{id}" in path:
            assert stranger.request(method, filled(path)).status_code == 404, path


def test_a_read_only_key_sees_but_cannot_change(stranger, filled, new_key):
    stranger.sign_in(new_key(read_only=True))
    for method, path in ROUTES:
        response = stranger.request(method, filled(path))
        if method == "POST" or path.endswith(("/export", "/new/{kind}")):
            assert "read-only" in alert(response, 403), path
        else:
            assert response.status_code == 200, path
            assert set(re.findall(rb'action="([^"]*)"', response.content)) <= {b"/sign-out"}


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "https://example.org"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_no_form_is_taken_from_elsewhere(visitor, filled, headers):
    del visitor.headers["Origin"]
    for path in [*FORMS, "/sign-in", "/sign-out"]:
        assert "nothing was done" in alert(visitor.post(filled(path), headers=headers), 403)
    assert visitor.is_signed_in()


def test_every_page_has_a_strict_policy(visitor, filled):
    paths = [path for method, path in ROUTES if method == "GET"]
    for path in [*paths, "/sign-in", "/jobs/none", "/datasets/{id}/content?format=odt"]:
        headers = visitor.get(filled(path)).headers
        policy = headers["content-security-policy"]
        assert policy.startswith("default-src 'none'"), path
        assert "frame-ancestors" in policy
        assert not re.search(r"unsafe|\*|http", policy)
        assert headers["cache-control"] == "no-store"


@pytest.mark.parametrize(("read_only", "status"), [(None, 303), (True, 403)])
def test_an_upload_is_refused_before_its_body_is_sent(stranger, new_key, read_only, status):
    if read_only:
        stranger.sign_in(new_key(read_only=True))
    headers = {
        "Sec-Fetch-Site": "same-origin",
        "Cookie": f"{COOKIE}={stranger.cookies.get(COOKIE)}",
        "Content-Type": "multipart/form-data; boundary=b",
        "Content-Length": "1000000000",
    }
    for path in ("/", "/plans", "/plans/any"):
        connection = http.client.HTTPConnection("127.0.0.1", stranger.base_url.port, timeout=60)
        connection.request("POST", path, headers=headers)
        assert connection.getresponse().status == status
        connection.close()


def test_the_cookie_is_guarded_and_neither_it_nor_the_database_holds_a_secret(
    stranger, key, database
):
    cookie = stranger.post("/sign-in", data={"key": key}).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert key.removeprefix("eh_") not in cookie
    with database.read() as session:
        assert stranger.cookies[COOKIE] not in session.scalars(select(SessionRow.sha256)).all()
    proxied = {"Origin": f"https://{stranger.base_url.netloc.decode()}"}
    response = stranger.post("/sign-in", data={"key": key}, headers=proxied)
    assert "Secure" in response.headers["set-cookie"]


def test_a_wrong_key_is_refused_and_not_shown_again(stranger):
    response = stranger.post("/sign-in", data={"key": "not-the-key"})
    assert "wrong" in alert(response, 401)
    assert "not-the-key" not in response.text
    assert not stranger.is_signed_in()


def test_signing_in_leads_back_only_to_our_own_pages(stranger, key):
    assert stranger.get("/jobs").headers["location"] == "/sign-in?next=%2Fjobs"
    elsewhere = ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org"]
    for asked, reached in [("/jobs", "/jobs"), *((path, "/") for path in elsewhere)]:
        response = stranger.post("/sign-in", data={"key": key, "next": asked})
        assert response.headers["location"] == reached


def test_revoking_the_key_ends_its_sessions(visitor, key, database):
    assert visitor.is_signed_in()
    with database.write() as session:
        revoke_key(session, key)
    assert not visitor.is_signed_in()


@pytest.mark.parametrize(
    ("make", "use", "seconds"),
    [
        (sessions.make_link, sessions.redeem_link, sessions.LINK_SECONDS),
        (sessions.open_session, sessions.resume_session, sessions.SESSION_SECONDS),
    ],
)
def test_links_and_sessions_expire(database, key, make, use, seconds):
    with database.write() as session:
        caller = authenticate(session, key)
        early, late = make(session, caller.key_id), make(session, caller.key_id)
        ours = update(SessionRow).filter_by(key_id=caller.key_id)
        session.execute(ours.values(expires_at=SessionRow.expires_at - (seconds - 120)))
        assert use(session, early) == caller
        session.execute(ours.values(expires_at=SessionRow.expires_at - 121))
        with pytest.raises(Unauthorized):
            use(session, late)


def test_the_printed_link_signs_in_once(tmp_path):
    with Server(tmp_path, {"slots": 1}) as server, Visitor(server.url) as visitor:
        printed = wait_until(lambda: re.search(r"http\S+/sign-in/(\w+)", server.log.read_text()))
        link, token = printed.group(0, 1)
        assert (server.data_dir / KEY_FILE).read_text().strip() not in link
        visitor.cookies[COOKIE] = token
        assert not visitor.is_signed_in()
        visitor.cookies.clear()
        visitor.get(link)
        assert visitor.is_signed_in()
        visitor.cookies.clear()
        assert "has been used" in alert(visitor.get(link), 401)


def test_a_session_lives_in_the_database_alone(cluster):
    """So any server of a cluster can take it up, or end it."""
    database = Database(Settings(database_url=cluster.settings["database_url"]))
    with closing(database), Visitor(cluster.server.url) as visitor:
        with database.write() as session:
            token = sessions.open_session(session, authenticate(session, KEY).key_id)
        visitor.cookies[COOKIE] = token
        assert visitor.is_signed_in()
        visitor.post("/sign-out")
        with database.read() as session, pytest.raises(Unauthorized):
            sessions.resume_session(session, token)
