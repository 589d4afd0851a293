import secrets

import pytest
from playwright.sync_api import expect, sync_playwright

from evenhand.settings import Settings
from evenhand.store.database import Database
from evenhand.store.keys import create_key
from tests.console.visiting import Visitor
from tests.support.deployment import Api
from tests.support.servers import find_program

# Long, since a job may have to compile its kernels on a busy machine.
PATIENCE_MS = 180_000


@pytest.fixture(scope="package")
def database(embedded):
    database = Database(Settings(data_dir=embedded.server.data_dir, database_url=None))
    yield database
    database.close()


@pytest.fixture
def new_key(database):
    """Makes keys, by default for a workspace that is this test's alone."""

    own = f"test-{secrets.token_hex(4)}"

    def make(workspace=own, *, read_only=False):
        with database.write() as session:
            return create_key(session, workspace, read_only=read_only)[1]

    return make


@pytest.fixture
def key(new_key):
    return new_key()


@pytest.fixture
def api(embedded, key):
    with Api(embedded.server.url, key) as api:
        yield api


@pytest.fixture
def visitor(embedded, key):
    with Visitor(embedded.server.url) as visitor:
        yield visitor.sign_in(key)


@pytest.fixture(scope="package")
def browser():
    chromium = find_program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def complaints():
    """The browser's errors, and its requests to other hosts. A test must leave none."""
    found = []
    yield found
    assert found == []


@pytest.fixture
def blank_page(browser, embedded, complaints):
    url = embedded.server.url

    def note_request(request):
        if not request.url.startswith((f"{url}/", "data:")):
            complaints.append(request.url)

    def note_message(message):
        if message.type in ("error", "warning"):
            complaints.append(message.text)

    with browser.new_context(base_url=url) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", note_request)
        context.on("console", note_message)
        context.on("weberror", lambda error: complaints.append(error.error))
        yield context.new_page()


@pytest.fixture
def page(blank_page, key):
    blank_page.goto("/")
    blank_page.get_by_label("API key").fill(key)
    blank_page.get_by_role("button", name="Sign in").click()
    expect(blank_page.get_by_role("heading", name="Datasets")).to_be_visible()
    return blank_page
