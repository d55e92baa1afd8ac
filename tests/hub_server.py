"""A stand-in for the Hub on the loopback interface, for the real client to talk to."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "hf_" + "secret" * 6


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)

    @property
    def files(self):
        return next(reversed(self.commits.values()), {})

    def commit(self, files):
        name = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[name] = self.files | files
        return name


class Hub(ThreadingHTTPServer):
    """``fault`` sees each request first, and may return a status to answer with, or "cut"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.repos = f"http://127.0.0.1:{self.server_port}", {}
        self.fault = lambda method, path: None


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        hub, path = self.server, self.path.partition("?")[0]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        self.fault = hub.fault(self.command, path)
        if isinstance(self.fault, int):
            return self.reply(self.fault, {"error": "planted"})
        if self.command == "POST" and not self.known:
            return self.reply(401, {"error": "Invalid credentials in Authorization header"})
        if path == "/api/validate-yaml":
            return self.reply(200, {})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        name, action = re.match(r"(?:/api/models)?/([^/]*/?[^/]*)/?(.*)", path).groups()
        repo = hub.repos.get(name)
        if not repo or (repo.private and not self.known):
            return self.reply(404 if self.known else 401, {}, {"X-Error-Code": "RepoNotFound"})
        if action.startswith("resolve/"):
            return self.resolve(repo, *action.split("/")[1:])
        if action == "preupload/main":
            plain = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply(200, {"files": [f | plain for f in json.loads(body)["files"]]})
        if action == "commit/main" and not self.fault:
            files = [item["value"] for item in map(json.loads, body.splitlines()[1:])]
            oid = repo.commit({f["path"]: base64.b64decode(f["content"]) for f in files})
            return self.reply(
                200, {"commitUrl": f"{hub.url}/{name}/commit/{oid}", "commitOid": oid}
            )
        return self.reply(200, {"id": name, "private": repo.private})

    do_GET = do_HEAD = do_POST = handle_any

    def create(self, asked):
        name = f"{asked['organization']}/{asked['name']}"
        status = 409 if name in self.server.repos else 200
        private = asked.get("private") or asked.get("visibility") == "private"
        self.server.repos.setdefault(name, Repo(private))
        self.reply(status, {"url": f"{self.server.url}/{name}"})

    def resolve(self, repo, revision, name):
        if revision != "main" and revision not in repo.commits:
            return self.reply(404, {}, {"X-Error-Code": "RevisionNotFound"})
        commit = next(reversed(repo.commits), "") if revision == "main" else revision
        if (content := repo.commits.get(commit, {}).get(name)) is None:
            return self.reply(404, {}, {"X-Error-Code": "EntryNotFound"})
        tag = hashlib.sha1(content).hexdigest()
        return self.reply(200, content, {"ETag": f'"{tag}"', "X-Repo-Commit": commit})

    def reply(self, status, content, headers=None):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for key, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[:1] if self.fault == "cut" else content)

    def log_message(self, *_):
        pass
