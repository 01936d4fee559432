"""Headless Chromium, driven over its DevTools pipe."""

import itertools
import json
import os
import shutil
import subprocess

_FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# Chromium reads commands from descriptor 3 and answers on 4.
_PLUMBING = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'


def chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


class Browser:
    def __init__(self, profile):
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        command = [chromium(), *_FLAGS, *as_root, f"--user-data-dir={profile}"]
        self._process = subprocess.Popen(
            ["sh", "-c", _PLUMBING, "sh", *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._numbers, self._session, self.events = itertools.count(1), {}, []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        message = {"id": next(self._numbers), "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != message["id"]:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def open(self, path):
        self.events.clear()
        self.send("Page.navigate", url=path.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def evaluate(self, code):
        reply = self.send(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression="node.innerText"):
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{nodes}.map(node => {expression})")

    def follow_link(self, selector):
        self.evaluate(
            "new Promise(done => { addEventListener('hashchange', () => done());"
            f"document.querySelector({json.dumps(selector)}).click() }})"
        )

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def close(self):
        self._process.communicate(timeout=30)  # It quits when its pipe closes.

    def _receive(self):
        data = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has quit"
            data += byte
        self.events.append(json.loads(data))
        return self.events[-1]
