"""Headless Chromium, driven through its DevTools protocol on a pair of pipes."""

import json
import os
import select
import shutil
import subprocess
from contextlib import contextmanager

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),  # Root has no sandbox.
]
_PATIENCE_S = 120


class Tab:
    def __init__(self, process):
        self._process, self._unread, self._count, self._session = process, b"", 0, {}
        self._events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._next()).get("id") != self._count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _next(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], _PATIENCE_S)[0], "Chromium hangs"
            part = self._process.stdout.read(2**20)
            assert part, "Chromium has stopped"
            self._unread += part
        text, _, self._unread = self._unread.partition(b"\0")
        self._events.append(message := json.loads(text))
        return message

    def events(self, *methods):
        return [each["params"] for each in self._events if each.get("method") in methods]

    def load(self, path, width):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self._events.clear()
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self.events("Page.loadEventFired"):
            self._next()

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"]["value"]

    def requests(self):
        """Since the last load, all but those for data within the page."""
        urls = [each["request"]["url"] for each in self.events("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    def errors(self):
        return self.events("Log.entryAdded", "Runtime.exceptionThrown", "Network.loadingFailed")


@contextmanager
def open_tab(profile):
    # Chromium reads commands from descriptor 3 and answers on 4.
    shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    command = [*shell, PROGRAM, *_FLAGS, f"--user-data-dir={profile}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()
