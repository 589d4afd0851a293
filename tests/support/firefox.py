"""Debian's Firefox, offline, driven by WebDriver BiDi. Playwright needs a newer one than that."""

import json
import os
from itertools import count

from websockets.sync.client import connect

from tests.support.servers import Process, find_program, spare_port, wait_until

OFFLINE = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "app.normandy.enabled": False,
    "services.settings.server": "data:,",
}


class Firefox(Process):
    def __init__(self, folder):
        self._port, self._ids, profile = spare_port(), count(), folder / "profile"
        profile.mkdir()
        lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in OFFLINE.items())
        (profile / "user.js").write_text("".join(lines))
        command = [find_program("firefox-esr"), "--headless", "--no-remote", "--profile", profile]
        super().__init__(
            [*command, "--remote-debugging-port", self._port],
            folder / "firefox.log",
            env=os.environ | {"HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
        )

    def is_ready(self):
        return "WebDriver BiDi listening" in self.log.read_text()

    def visit(self, url):
        self.send("browsingContext.navigate", context=self._tab, url=url, wait="complete")

    def wait_for(self, script):
        """The script's first true value. It fails while a page is being replaced."""

        def value():
            asked = {"target": {"context": self._tab}, "awaitPromise": False}
            answer = self._ask("script.evaluate", expression=f"({script}) || null", **asked)
            found = answer.get("result", {}).get("result", {"type": "null"})
            return found["type"] != "null" and found

        return wait_until(value, what=script)

    def find(self, selector, text=""):
        every = f"[...document.querySelectorAll({json.dumps(selector)})]"
        first = f"{every}.find(each => each.textContent.includes({json.dumps(text)}))"
        return {
            "sharedId": self.wait_for(f"document.readyState == 'complete' && {first}")["sharedId"]
        }

    def click(self, selector, text=""):
        element = self.find(selector, text)
        self.send(
            "script.callFunction",
            functionDeclaration="each => each.scrollIntoView({block: 'center'})",
            arguments=[element],
            target={"context": self._tab},
            awaitPromise=False,
        )
        move = {
            "type": "pointerMove",
            "x": 0,
            "y": 0,
            "origin": {"type": "element", "element": element},
        }
        self._act(
            "pointer", [move, *({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up"))]
        )

    def type(self, selector, text):
        self.click(selector)
        self._act(
            "key", [{"type": f"key{way}", "value": key} for key in text for way in ("Down", "Up")]
        )

    def choose_file(self, path):
        element = self.find("input[type=file]")
        self.send("input.setFiles", context=self._tab, element=element, files=[str(path)])

    def send(self, method, **parameters):
        answer = self._ask(method, **parameters)
        assert answer["type"] == "success", answer
        return answer["result"]

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.send("input.performActions", context=self._tab, actions=[source])

    def _ask(self, method, **parameters):
        self._socket.send(
            json.dumps({"id": next(self._ids), "method": method, "params": parameters})
        )
        return json.loads(self._socket.recv(timeout=120))

    def wait_ready(self):
        super().wait_ready()
        address = f"ws://127.0.0.1:{self._port}/session"
        self._socket = connect(
            address, proxy=None, open_timeout=120, ping_interval=None
        ).__enter__()
        self.send("session.new", capabilities={})
        self._tab = self.send("browsingContext.getTree")["contexts"][0]["context"]
        return self

    def __exit__(self, *_):
        self._socket.close()
        self.stop()
