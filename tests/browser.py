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
_MIDDLE = "(box => [box.x + box.width / 2, box.y + box.height / 2])(node.getBoundingClientRect())"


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

    def open(self, path, fragment="", width=1280, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        # An address that differs only in its fragment would load nothing.
        for url in ("about:blank", path.resolve().as_uri() + (fragment and f"#{fragment}")):
            self.events.clear()
            self.send("Page.navigate", url=url)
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

    def is_in_view(self, selector):
        """Whether the middle of the first match is on the screen, with nothing over it."""
        return self.each(selector, f"node.contains(document.elementFromPoint(...{_MIDDLE}))")[0]

    def click(self, selector):
        """Click with the mouse, and wait until a link has changed the address."""
        assert self.is_in_view(selector), selector
        x, y = self.each(selector, _MIDDLE)[0]
        leaves = self.each(selector, "node.closest('a')?.href ?? location.href")[0]
        self.evaluate(
            f"window.arrived = location.href == {json.dumps(leaves)} ||"
            "new Promise(done => addEventListener('hashchange', () => done())); null"
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.evaluate("window.arrived")

    def type(self, selector, text):
        """Replace what the field holds."""
        self.each(selector, "(node.focus(), node.select())")
        self.send("Input.insertText", text=text)

    def press(self, *keys):
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.send("Input.dispatchKeyEvent", type=kind, key=key)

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
