"""Serves the page and its socket on the loopback interface."""

import asyncio
import json
import secrets
import socket
import threading
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, Self

from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler, Middleware

from neuroevo.errors import UserError
from neuroevo.viewer.document import to_json, write_document
from neuroevo.viewer.session import Session
from neuroevo.viewer.watched import Choice, WatchedSubjects

ADDRESS = "127.0.0.1"
LOCAL_NAMES = (ADDRESS, "localhost", "[::1]")  # on any port, so that a tunnel works too
MAX_REQUEST_BYTES = 2**16
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Viewer:
    """A server that runs in the background until `close`, or the end of a `with` block."""

    def __init__(
        self, watched: WatchedSubjects, opening: Choice, port: int, browser: bool, chosen: bool
    ) -> None:
        """Unless the episode was `chosen`, the page may pass over one that ends at once."""
        self._manners = {"lasting": not chosen, "touring": opening.generation is None}
        if opening.population and opening.generation is None and not watched.is_training(0):
            opening = replace(opening, generation=1)
        opening = watched.available(opening)
        self._watched, self._opening = watched, opening
        self._described = watched.describe_all(opening)
        listener = _listen(port)
        self._home = f"/{secrets.token_urlsafe(12)}/"  # which keeps the machine's other users out
        self.url = f"http://{ADDRESS}:{listener.getsockname()[1]}{self._home}"
        # One thread does all the work in torch, so the page is served even during a compilation.
        self._worker = ThreadPoolExecutor(1, "viewer")
        self._worker.submit(watched.subject_episode, opening)
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        if browser:  # in a thread, since a terminal's browser returns only when it is closed
            threading.Thread(target=webbrowser.open, args=[self.url], daemon=True).start()

    def wait(self) -> None:
        """Blocks until Ctrl-C, then closes."""
        with self, suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(0.5)  # on Windows, Ctrl-C does not end a wait with no limit

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            self._thread.join()
        self._worker.shutdown(cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Viewer at {self.url}>"

    def _run(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(middlewares=[_gate(self._home)])
        app.router.add_get(self._home, self._page)
        app.router.add_get(f"{self._home}socket", self._socket)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await self._closing.wait()
        await runner.cleanup()

    async def _page(self, request: web.Request) -> web.Response:
        if self._described["version"] != self._watched.version:  # its first frames are of old files
            with suppress(Exception):  # which the page will ask for again, and then show
                self._described = await self._loop.run_in_executor(
                    self._worker, self._watched.describe_all, self._opening
                )
        document = write_document(
            self._described | self._manners | {"opening": asdict(self._opening)}
        )
        return web.Response(text=document, content_type="text/html", headers=HEADERS)

    async def _socket(self, request: web.Request) -> web.WebSocketResponse:
        connection = web.WebSocketResponse(compress=False, max_msg_size=MAX_REQUEST_BYTES)
        await connection.prepare(request)
        session = Session(self._watched)
        with suppress(ConnectionError):  # the page was closed while it waited for a reply
            async for message in connection:
                if message.type is WSMsgType.TEXT:
                    work = self._loop.run_in_executor(self._worker, _reply, session, message.data)
                    await connection.send_str(await work)
        return connection


def _reply(session: Session, text: str) -> str:
    message: Any = None
    with suppress(ValueError):
        message = json.loads(text)
    if not isinstance(message, dict):
        return to_json({"error": "A request must be a JSON object."})
    return to_json(session.answer(message))


def _gate(home: str) -> Middleware:
    """Refuses other users, a site whose name resolves to this machine, and a call across sites."""

    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        name, _, port = host.rpartition(":")
        if (name if port.isdecimal() else host).lower() not in LOCAL_NAMES:
            raise web.HTTPForbidden(text="The viewer answers only as localhost.")
        if not request.path.startswith(home):
            raise web.HTTPForbidden(text="Open the whole address that neuroevo watch printed.")
        origin = request.headers.get("Origin")
        if origin != f"http://{host}" and (origin is not None or request.path != home):
            raise web.HTTPForbidden(text="The viewer answers only its own page.")
        return await handler(request)

    return admit


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UserError(f"--port must be from 0 to 65535, not {port}.")
    try:
        return socket.create_server((ADDRESS, port))
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UserError(f"Cannot listen on port {port}: {cause}. Choose another --port.") from error
