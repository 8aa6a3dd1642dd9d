"""A proxy on loopback that passes requests to an S3 server, and spoils those that it is told to."""

import http.client
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# A real server applies a conditional write in one step, which moto does not promise.
_ONE_AT_A_TIME = threading.Lock()


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    def writes(self, name):
        return self.method == "PUT" and name in self.path


@dataclass
class Answer:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


def error(status, code, **headers):
    return Answer(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode(), headers)


class Proxy(ThreadingHTTPServer):
    """`fault(request)` gives the Answer, as `forward` does, or None to hang up without one."""

    request_queue_size = 128

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self._upstream = f"http://127.0.0.1:{self.server_port}", port
        self.fault, self.seen = self.forward, []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def forward(self, request):
        connection = http.client.HTTPConnection("127.0.0.1", self._upstream)
        with _ONE_AT_A_TIME:
            connection.request(request.method, request.path, request.body, request.headers)
            answer = connection.getresponse()
            body = answer.read()
        connection.close()
        return Answer(answer.status, body, {name.lower(): value for name, value in answer.getheaders()})


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.seen.append(request)
        if (answer := self.server.fault(request)) is None:
            return
        with suppress(ConnectionError):
            self.send_response_only(answer.status)
            for name, value in ({"content-length": len(answer.body)} | answer.headers).items():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else answer.body)

    do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = handle_any
