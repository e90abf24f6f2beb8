"""A local server that stands in for every host of the named data sets."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread


@dataclass
class Mirror:
    files: dict = field(default_factory=dict)  # by name: the content, or a status to fail with
    promised: dict = field(default_factory=dict)  # a Content-Length that is false, or None
    asked: list = field(default_factory=list)


@contextmanager
def serve_mirror(monkeypatch, cache):
    mirror = Mirror()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.lstrip("/")
            mirror.asked.append(name)
            content = mirror.files.get(name, 404)
            if isinstance(content, int):
                self.send_error(content)
                return
            self.send_response(200)
            if (length := mirror.promised.get(name, len(content))) is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv("HALFWAY_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HALFWAY_CACHE", str(cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield mirror
        finally:
            server.shutdown()
