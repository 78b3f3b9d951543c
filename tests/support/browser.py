"""Headless Chromium with tests/browser's page open, served from loopback with transformers.js and the models."""

import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from support.programs import ROOT

FOLDERS = {
    "/page/": ROOT / "tests" / "browser",
    "/transformers/": ROOT / "node_modules" / "@huggingface" / "transformers" / "dist",
    "/runtime/": ROOT / "node_modules" / "onnxruntime-web" / "dist",
}
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Page(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.jobs: queue.Queue[bytes] = queue.Queue()
        self.results: queue.Queue[Any] = queue.Queue()
        # A model's folder is served under its own path, which is how a load line names it.
        self.folders = dict(FOLDERS)
        self.served: dict[Path, int] = {}

    def run(self, folder: Path, **job: Any) -> tuple[Any, dict[Path, int]]:
        """The job's result, and the size of each file that the page fetched from the folder for it."""
        self.folders[f"{folder}/"] = folder
        self.served = {path: size for path, size in self.served.items() if folder not in path.parents}
        self.jobs.put(json.dumps({"folder": str(folder), **job}).encode())
        result = self.results.get(timeout=300)
        return result, {path: size for path, size in self.served.items() if folder in path.parents}


class Handler(SimpleHTTPRequestHandler):
    server: Page

    def do_GET(self) -> None:
        wanted = unquote(self.path)
        if wanted == "/job":
            return self.reply(self.server.jobs.get(), "application/json")
        for prefix, folder in self.server.folders.items():
            path = folder / wanted.removeprefix(prefix)
            if wanted.startswith(prefix) and ".." not in path.parts and path.is_file():
                content = path.read_bytes()
                self.server.served[path] = len(content)
                return self.reply(content, self.guess_type(path))
        return self.send_error(404)

    def do_POST(self) -> None:
        self.server.results.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.reply(b"", "text/plain")

    def reply(self, content: bytes, kind: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def open_page(profile: Path) -> Iterator[Page]:
    chromium = shutil.which(os.environ.get("TIERSCOPE_CHROMIUM", "chromium"))
    if not chromium or not all(folder.is_dir() for folder in FOLDERS.values()):
        raise RuntimeError("This test needs Chromium and transformers.js, which scripts/test installs.")
    # Chromium refuses to start as root with its sandbox.
    flags = [*FLAGS, "--no-sandbox"] if os.geteuid() == 0 else FLAGS
    with Page() as page, (profile / "chromium.log").open("w") as log:
        threading.Thread(target=page.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{page.server_port}/page/index.html"
        command = [chromium, *flags, f"--user-data-dir={profile}", "--enable-logging=stderr", address]
        browser = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        try:
            yield page
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()
            page.shutdown()
