"""Ways to use the console: by plain HTTP, and in a browser."""

import html
import re
from html.parser import HTMLParser

import httpx


class Visitor(httpx.Client):
    """Sends what a browser on the console's own pages would."""

    def __init__(self, url):
        super().__init__(base_url=url, headers={"Origin": url}, timeout=120, trust_env=False)

    def sign_in(self, key):
        assert self.post("/sign-in", data={"key": key}).status_code == 303
        return self

    def is_signed_in(self):
        return self.get("/").status_code == 200


def alert(response, status):
    """The text of the message on a page that must have this status."""
    assert response.status_code == status, response.text
    found = re.search(r'role="alert">(.*?)</p>', response.text, re.DOTALL)
    return html.unescape(re.sub(r"<[^>]+>", "", found[1]))


class _Controls(HTMLParser):
    def __init__(self):
        super().__init__()
        self.entries, self.name, self.is_typing = {}, None, False

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.is_typing = tag == "textarea"
        if tag in ("select", "textarea", "datalist"):
            self.name = attrs.get("name")
        elif tag == "option" and self.name:
            if self.name not in self.entries or "selected" in attrs:
                self.entries[self.name] = [attrs["value"]]
        elif tag == "input" and (attrs.get("type") != "checkbox" or "checked" in attrs):
            self.entries.setdefault(attrs["name"], []).append(attrs["value"])

    def handle_data(self, data):
        if self.is_typing:
            self.entries[self.name] = [data]

    def handle_endtag(self, tag):
        self.is_typing = False


def entries_in(markup):
    """What the page's form would send if nothing in it were touched."""
    controls = _Controls()
    controls.feed(markup)
    return {name: texts for name, texts in controls.entries.items() if any(texts)}


def field(page, name):
    return page.get_by_role("group", name=name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def delete(page, noun):
    """By the keyboard, since a report that loads above could move the button from under a click."""
    page.get_by_text(f"Delete this {noun}").press("Enter")
    page.get_by_role("button", name="Delete for good").press("Enter")


def download(page, name):
    with page.expect_download() as started:
        follow(page, name)
    return started.value.path().read_bytes()


def choose_file(page, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    page.locator("input[type=file]").set_input_files(file)


def last_id(page):
    return page.url.rpartition("/")[2]
