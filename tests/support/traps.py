"""An HTTP relay in front of the coordinator, which stops one chosen message for a test to act."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


@dataclass
class _Trap:
    token: str
    step: int
    answered: bool
    sprung: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)
    armed: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def holding(self):
        """Wait for the message and hold it during the block. Afterwards it is lost."""
        try:
            assert self.sprung.wait(120), "the job never reached that step"
            yield
        finally:
            self.released.set()


class Relay(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.trap = self.upstream = None
        threading.Thread(target=self.serve_forever, args=[0.05]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def via(self, url):
        self.upstream = urlsplit(url).netloc
        return f"http://127.0.0.1:{self.server_port}"

    def set_trap(self, token, step, *, answered=False):
        """For a site's envelope of a step on its way in or, if `answered`, its inbox going out."""
        self.trap = _Trap(token, step, answered)
        return self.trap

    def handle_error(self, *_):
        """Connections break whenever a party is killed."""


class _Forward(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self._caught(answered=False):
            return
        with (
            closing(http.client.HTTPConnection(self.server.upstream)) as upstream,
            suppress(OSError, http.client.HTTPException),
        ):
            upstream.request(self.command, self.path, body, dict(self.headers))
            reply = upstream.getresponse()
            content = reply.read()
            if reply.status == 200 and self._caught(answered=True):
                return
            self.send_response_only(reply.status)
            for header in reply.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

    do_PUT = do_POST = do_GET

    def _caught(self, answered):
        trap = self.server.trap
        caught = (
            trap
            and trap.answered == answered
            and urlsplit(self.path).path.endswith(f"/steps/{trap.step}")
            and self.headers["authorization"] == f"Bearer {trap.token}"
            and trap.armed.acquire(blocking=False)
        )
        if caught:
            trap.sprung.set()
            trap.released.wait()
        return caught
