"""A stand-in for the Hugging Face Hub on this machine, which serves FOLDER/OWNER/REPO: python hub_server.py FOLDER

As the real one does, it pages its listings, and redirects large files to a store of another origin by signed links.
"""

import hashlib
import json
import re
import ssl
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

PAGE_FILES = 3
LEAST_STORED_BYTES = 20_000


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    # After this many bytes of the body the connection is dropped or, if it stalls, left open.
    breaks_at: int | None = None
    stalls: bool = False


@dataclass
class Visit:
    path: str
    is_to_store: bool
    token: str | None
    range: str | None
    sent: int = 0


@cache
def hash_at(file: Path, size: int, _changed: int) -> str:
    with file.open("rb") as opened:
        if size >= LEAST_STORED_BYTES:
            return hashlib.file_digest(opened, "sha256").hexdigest()
        return hashlib.sha1(b"blob %d\0" % size + opened.read()).hexdigest()


def hash_of(file: Path) -> str:
    """A large file's SHA-256, and git's hash of any other."""
    return hash_at(file, file.stat().st_size, file.stat().st_mtime_ns)


class Hub:
    def __init__(self, folder: Path, tls: ssl.SSLContext | None = None) -> None:
        self.folder, self.tls, self.visits = folder, tls, list[Visit]()
        self.commits, self.signature = ["a" * 40], "1"
        # Takes each request with its sound reply, and may give another.
        self.fault: Callable[[Visit, Reply], Reply | None] = lambda _visit, _reply: None
        self.closing = threading.Event()
        self.servers = [self.start(is_store) for is_store in (False, True)]
        scheme = "https" if tls else "http"
        self.address, self.store = (f"{scheme}://127.0.0.1:{server.server_port}" for server in self.servers)

    def start(self, is_store: bool) -> ThreadingHTTPServer:
        hub = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                visit = Visit(self.path, is_store, self.headers["Authorization"], self.headers["Range"])
                hub.visits.append(visit)
                reply = hub.reply_to(visit)
                reply = hub.fault(visit, reply) or reply
                self.send_response(reply.status)
                for name, value in (reply.headers | {"Content-Length": str(len(reply.body))}).items():
                    self.send_header(name, value)
                self.end_headers()
                body = reply.body[: reply.breaks_at] if self.command == "GET" else b""
                visit.sent = len(body)
                self.wfile.write(body)
                if reply.stalls:
                    hub.closing.wait()
                self.close_connection = reply.breaks_at is not None

            def do_HEAD(self) -> None:
                self.do_GET()

            def handle(self) -> None:
                with suppress(ConnectionError):
                    super().handle()

            def log_message(self, *_words: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        server = Server(("127.0.0.1", 0), Handler)
        if self.tls:
            server.socket = self.tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return server

    def close(self) -> None:
        self.closing.set()
        for server in self.servers:
            server.shutdown()
            server.server_close()

    def sent(self) -> int:
        """The bytes of large files since this was last asked."""
        visits, self.visits = self.visits, []
        return sum(visit.sent for visit in visits if visit.is_to_store)

    def reply_to(self, visit: Visit) -> Reply:
        address = urlsplit(visit.path)
        query = parse_qs(address.query)
        steps = [unquote(step) for step in address.path.removeprefix("/api/models").split("/")[1:]]
        name, (verb, revision, *rest) = "/".join(steps[:2]), steps[2:] or ["revision", "main"]
        root, commit = self.folder / name, self.commits[-1] if revision in ("main", "refs/pr/1") else revision
        if not root.is_dir():
            return Reply(401, b"{}")
        if commit not in self.commits:
            return Reply(404, headers={"X-Error-Code": "RevisionNotFound"})
        files = {str(file.relative_to(root)): file for file in sorted(root.rglob("*")) if file.is_file()}
        if verb == "revision":
            siblings = [{"rfilename": path} for path in files]
            return Reply(200, json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode())
        if verb == "tree":
            return self.page_of(files, address.path, int(query.get("cursor", ["0"])[0]))
        if (file := files.get("/".join(rest))) is None:
            return Reply(404, headers={"X-Error-Code": "EntryNotFound"})
        if visit.is_to_store and query["signature"] != [self.signature]:
            return Reply(403)
        if visit.is_to_store or file.stat().st_size < LEAST_STORED_BYTES:
            return self.part_of(file, visit.range, {"ETag": f'"{hash_of(file)}"', "X-Repo-Commit": commit})
        link = f"{self.store}/{name}/resolve/{commit}/{quote('/'.join(rest))}?signature={self.signature}"
        linked = {"X-Linked-Etag": f'"{hash_of(file)}"', "X-Linked-Size": str(file.stat().st_size)}
        return Reply(302, headers={"Location": link, "X-Repo-Commit": commit} | linked)

    def page_of(self, files: dict[str, Path], path: str, first: int) -> Reply:
        page = [
            {"type": "file", "path": name, "size": file.stat().st_size, "oid": hash_of(file)}
            for name, file in list(files.items())[first : first + PAGE_FILES]
        ]
        link = f'<{self.address}{path}?recursive=true&cursor={first + PAGE_FILES}>; rel="next"'
        return Reply(200, json.dumps(page).encode(), {"Link": link} if first + PAGE_FILES < len(files) else {})

    @staticmethod
    def part_of(file: Path, wanted: str | None, headers: dict[str, str]) -> Reply:
        if not (found := re.fullmatch(r"bytes=(\d+)-(\d+)", wanted or "")):
            return Reply(200, file.read_bytes(), headers)
        with file.open("rb") as opened:
            opened.seek(first := int(found[1]))
            body = opened.read(int(found[2]) + 1 - first)
        place = f"bytes {first}-{first + len(body) - 1}/{file.stat().st_size}"
        return Reply(206, body, headers | {"Content-Range": place}) if body else Reply(416)


if __name__ == "__main__":
    print(Hub(Path(sys.argv[1])).address, flush=True)
    sys.stdin.read()
