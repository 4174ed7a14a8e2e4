"""How long `explore` takes to open 30 pages that each take a second: scripts/env python benchmarks/fetching.py"""

import os
import statistics
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anyio

from researchkit.exploring.pages import Shelf

PAGES = 30
RUNS = 5


class SlowProxy(BaseHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        time.sleep(1)
        page = "".join(f"<p>Paragraph {number} of {self.path}, in a page of some length.</p>" for number in range(2000))
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(page.encode())


def once() -> float:
    urls = [f"http://site{number}.example/" for number in range(PAGES)]
    with tempfile.TemporaryDirectory() as folder:
        shelf = Shelf(Path(folder))
        began = time.perf_counter()
        anyio.run(shelf.fetch, urls)
        seconds = time.perf_counter() - began
    assert all((page := shelf.get(url)) and page.status == "read" for url in urls)
    return seconds


def main() -> None:
    ThreadingHTTPServer.request_queue_size = PAGES
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowProxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        os.environ |= {"http_proxy": f"http://127.0.0.1:{proxy.server_port}", "no_proxy": "localhost"}
        times = [once() for _ in range(RUNS)]
    print(f"{PAGES} pages: {statistics.median(times):.1f} s ({min(times):.1f}-{max(times):.1f})")


if __name__ == "__main__":
    main()
