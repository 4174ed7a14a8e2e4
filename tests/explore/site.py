"""Pages of our own on loopback. It is reached as a proxy, so that they can have public names."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Served(NamedTuple):
    body: str | bytes = ""
    status: int = 200
    headers: tuple = (("content-type", "text/html; charset=utf-8"),)


def redirect(to):
    return Served(status=302, headers=(("location", to), ("set-cookie", "id=1")))


def pdf(*lines):
    stream = "BT /F1 12 Tf 14 TL 40 700 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    font = "<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources{font}>>",
        f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
    ]
    file = "%PDF-1.4\n"
    table = "xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n"
    file += f"{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{len(file)}\n%%EOF\n"
    return Served(file.encode(), headers=(("content-type", "application/pdf"),))


class Site(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}  # by URL: HTML, a Served, or a function that gives one
        self.asked = []
        self.headers = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        page = self.server.pages.get(self.path, Served(status=404))
        page = page() if callable(page) else page
        body, status, headers = Served(page) if isinstance(page, str) else page
        data = body.encode() if isinstance(body, str) else body
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"content-length": len(data)} | dict(headers)).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)
