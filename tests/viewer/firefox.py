"""Headless Firefox over WebDriver BiDi. Playwright drives only its own build of Firefox."""

import asyncio
import base64
import json
import shutil
import subprocess
import time
from contextlib import contextmanager

import aiohttp
import pytest

PROGRAM = shutil.which("firefox") or shutil.which("firefox-esr")
PREFERENCES = {  # it stays off the network
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c", "End": "\ue010", "Space": " "}
KEYS |= {"ArrowRight": "\ue014"}
PATIENCE_SECONDS = 60


class Firefox:
    def __init__(self, run, socket):
        self._run, self._socket, self.errors = run, socket, []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._tab = {"context": self._call("browsingContext.create", type="tab")["context"]}

    def goto(self, url):
        self._call("browsingContext.navigate", url=url, wait="complete", **self._tab)

    def reload(self):
        self._call("browsingContext.reload", wait="complete", **self._tab)

    def evaluate(self, script):
        reply = self._call(
            "script.evaluate", expression=script, target=self._tab, awaitPromise=True
        )
        return reply.get("result", {}).get("value")

    def expect(self, script, value=True):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (found := self.evaluate(script)) != value:
            if time.monotonic() > deadline:
                pytest.fail(f"{script} gave {found!r}, not {value!r}. Errors: {self.errors}")
            time.sleep(0.05)

    def press(self, *keys):
        strokes = [
            {"type": f"key{way}", "value": KEYS.get(key, key)}
            for key in keys
            for way in ("Down", "Up")
        ]
        self._act("key", strokes)

    def click(self, x, y):
        clicks = [{"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")]
        self._act("pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *clicks])

    def screenshot(self):
        return base64.b64decode(
            self._call("browsingContext.captureScreenshot", **self._tab)["data"]
        )

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._call("input.performActions", actions=[source], **self._tab)

    def _call(self, method, **params):
        self._run(self._socket.send_json({"id": 1, "method": method, "params": params}))
        while (reply := self._run(self._socket.receive_json(timeout=PATIENCE_SECONDS)))[
            "type"
        ] == "event":
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]


@contextmanager
def headless_firefox(profile):
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(on)});" for name, on in PREFERENCES.items()
    )
    (profile / "user.js").write_text("\n".join(lines))
    command = [
        PROGRAM,
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port=0",
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    async def connect():
        announced, deadline = (
            profile / "WebDriverBiDiServer.json",
            time.monotonic() + PATIENCE_SECONDS,
        )
        while not (announced.exists() and announced.stat().st_size):
            assert time.monotonic() < deadline and process.poll() is None, "Firefox did not start"
            await asyncio.sleep(0.05)
        port, session = json.loads(announced.read_bytes())["ws_port"], aiohttp.ClientSession()
        return session, await session.ws_connect(f"ws://127.0.0.1:{port}/session", max_msg_size=0)

    with (
        subprocess.Popen([*command, "about:blank"], **quiet) as process,
        asyncio.Runner() as runner,
    ):
        try:
            session, socket = runner.run(connect())
            try:
                yield Firefox(runner.run, socket)
            finally:
                runner.run(session.close())
        finally:
            process.terminate()
