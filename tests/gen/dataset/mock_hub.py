"""The part of the Hub's HTTP interface that uploads, downloads and `load_dataset` use, on loopback."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit


def digest(content):
    return hashlib.sha1(content).hexdigest()


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)

    @property
    def commit(self):
        return digest(repr([(path, digest(content)) for path, content in sorted(self.files.items())]).encode())

    def entries(self):
        folders = {str(parent) for path in self.files for parent in PurePosixPath(path).parents} - {"."}
        files = [{"type": "file", "path": p, "size": len(c), "oid": digest(c)} for p, c in self.files.items()]
        return files + [{"type": "directory", "path": path, "oid": digest(path.encode())} for path in folders]


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repos = {}
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        path, body = unquote(url.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/validate-yaml":
            return self.send({})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        match = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)/?([^/]*)/?[^/]*/?(.*)", path)
        if not match or match[1] not in self.server.repos:
            return self.send({"error": "not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        repo, action, inner = self.server.repos[match[1]], match[2], match[3]
        if action == "resolve":
            return self.download(repo, inner)
        if action == "tree":
            prefix, deep = inner and inner + "/", "true" in parse_qs(url.query.lower()).get("recursive", [])
            below = [entry for entry in repo.entries() if entry["path"].startswith(prefix)]
            return self.send([entry for entry in below if deep or "/" not in entry["path"][len(prefix) :]])
        if action == "paths-info":
            return self.send([entry for entry in repo.entries() if entry["path"] in parse_qs(body.decode())["paths"]])
        if action == "preupload":
            regular = {"uploadMode": "regular", "shouldIgnore": False}
            return self.send({"files": [{"path": file["path"]} | regular for file in json.loads(body)["files"]]})
        if action == "commit":
            return self.commit(match[1], repo, map(json.loads, body.splitlines()))
        siblings = [{"rfilename": name} for name in repo.files]
        return self.send({"id": match[1], "sha": repo.commit, "private": repo.private, "siblings": siblings})

    do_GET = do_HEAD = do_POST = answer

    def create(self, request):
        name = f"{request['organization']}/{request['name']}"
        status = 409 if name in self.server.repos else 200
        self.server.repos.setdefault(name, Repo(request.get("private") or request.get("visibility") == "private"))
        self.send({"url": f"{self.server.url}/datasets/{name}"}, status)

    def commit(self, name, repo, operations):
        for operation in operations:
            if operation["key"] == "file":
                repo.files[operation["value"]["path"]] = base64.b64decode(operation["value"]["content"])
            elif operation["key"] == "deletedFile":
                del repo.files[operation["value"]["path"]]
        self.send({"commitUrl": f"{self.server.url}/datasets/{name}/commit/{repo.commit}", "commitOid": repo.commit})

    def download(self, repo, path):
        headers = {"X-Repo-Commit": repo.commit}
        if path not in repo.files:
            return self.send({"error": "not found"}, 404, headers | {"X-Error-Code": "EntryNotFound"})
        content, part = repo.files[path], re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        headers["ETag"] = f'"{digest(content)}"'
        return self.send(content[int(part[1]) : int(part[2]) + 1] if part else content, 206 if part else 200, headers)

    def send(self, content, status=200, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass
