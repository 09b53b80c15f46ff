"""The Hub on loopback: the routes and replies that huggingface_hub's source uses for a Space."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

WRITE, READ = "write-token-0123456789", "read-token-0123456789"
PAGE = 100


@dataclass
class Space:
    private: bool = False
    hardware: str = "cpu-basic"
    files: dict = field(
        default_factory=lambda: {".gitattributes": b"", "README.md": b"---\nsdk: gradio\n---"}
    )
    variables: dict = field(default_factory=dict)  # name: {"value": …, "description": …}
    secrets: dict = field(default_factory=dict)
    commits: int = 0

    @property
    def environment(self):
        return {name: entry["value"] for name, entry in (self.variables | self.secrets).items()}

    def write_to(self, folder):
        for name, content in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


class Refusal(Exception):
    def __init__(self, status, message, code=None):
        self.reply = status, {"error": message}, {"X-Error-Message": message, "X-Error-Code": code}


def blob_id(content):
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


class Hub(ThreadingHTTPServer):
    """Both tokens are ada's. `refuse` maps the end of a path to the status and message that it gets."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spaces, self.requests, self.refuse, self.paid = {}, [], {}, True
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, method, path, query, token, body):
        if path == "/api/agent-harnesses":
            return 200, {}, {}
        self.requests.append((method, path, body))
        if token not in (WRITE, READ):
            raise Refusal(401, "Invalid credentials in Authorization header")
        for end, refusal in self.refuse.items():
            if path.endswith(end):
                raise Refusal(*refusal)
        if path == "/api/validate-yaml":
            card = yaml.safe_load(json.loads(body)["content"].split("---")[1])
            errors = [{"message": '"sdk" is required'}] * ("sdk" not in card)
            return 400 if errors else 200, {"errors": errors, "warnings": []}, {}
        if path == "/api/repos/create":
            return 200, self.create(token, **json.loads(body)), {}
        id, route, rest = re.fullmatch(
            r"(?:/api)?/spaces/([^/]+/[^/]+)/?([^/]*)(?:/main/?)?(.*)", path
        ).groups()
        if not (space := self.spaces.get(id)):
            raise Refusal(404, "Repository not found", "RepoNotFound")
        if method not in ("GET", "HEAD") or route == "secrets":
            self.check_writer(token, id)
        head = f"{space.commits:040x}"
        match route:
            case "" | "revision":
                return 200, {"id": id, "sha": head, "private": space.private}, {}
            case "resolve":
                return (
                    200,
                    space.files[rest],
                    {"X-Repo-Commit": head, "ETag": f'"{blob_id(space.files[rest])}"'},
                )
            case "tree":
                start = int((re.findall(r"cursor=(\d+)", query) or [0])[0])
                files = [
                    {"type": "file", "path": n, "size": len(c), "oid": blob_id(c)}
                    for n, c in space.files.items()
                ]
                link = f'<{self.url}{path}?cursor={start + PAGE}>; rel="next"'
                return 200, files[start : start + PAGE], {"Link": link if files[start + PAGE :] else None}
            case "commit":
                self.commit(space, map(json.loads, body.splitlines()))
                return 200, {"commitUrl": f"{self.url}/spaces/{id}/commit/{head}", "commitOid": head}, {}
        return 200, self.manage(space, method, route, json.loads(body or "{}")), {}

    def check_writer(self, token, id):
        if token != WRITE or not id.startswith("ada/"):
            raise Refusal(403, f"You don't have the rights to write under the namespace {id.split('/')[0]}")

    def check_plan(self, hardware):
        if not self.paid and hardware != "zero-a10g":
            raise Refusal(402, "Subscribe to host this Space")

    def create(self, token, organization, name, type, sdk, visibility="public", hardware="cpu-basic"):
        id = f"{organization}/{name}"
        self.check_writer(token, id)
        self.check_plan(hardware)
        if id in self.spaces or (type, sdk) != ("space", "gradio"):
            raise Refusal(409, "You already created this repo")
        self.spaces[id] = Space(visibility == "private", hardware)
        return {"url": f"{self.url}/spaces/{id}"}

    def commit(self, space, lines):
        for line in lines:
            if line["key"] == "file":
                space.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile" and space.files.pop(line["value"]["path"], None) is None:
                raise Refusal(404, "A file with this name doesn't exist", "EntryNotFound")
        space.commits += 1

    def manage(self, space, method, route, sent):
        match route:
            case "preupload":
                oids = {name: blob_id(content) for name, content in space.files.items()}
                usual = {"uploadMode": "regular", "shouldIgnore": False}
                return {
                    "files": [usual | {"path": f["path"], "oid": oids.get(f["path"])} for f in sent["files"]]
                }
            case "settings":
                space.private = sent["visibility"] == "private"
                return {}
            case "hardware":
                self.check_plan(sent["flavor"])
                space.hardware = sent["flavor"]
                return {"stage": "BUILDING", "hardware": {"current": None, "requested": space.hardware}}
        entries = getattr(space, route)
        if method == "POST":
            entries[sent["key"]] = sent
        elif method == "DELETE":
            del entries[sent["key"]]
        return entries if route == "variables" else {name: {"key": name} for name in entries}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def respond(self):
        url, token = urlsplit(self.path), self.headers.get("Authorization", "").removeprefix("Bearer ")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, reply, headers = self.server.answer(
                self.command, unquote(url.path), url.query, token, body
            )
        except Refusal as refusal:
            status, reply, headers = refusal.reply
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        for name, value in (
            {"Content-Type": "application/json", "Content-Length": len(data)} | headers
        ).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else data)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = respond
