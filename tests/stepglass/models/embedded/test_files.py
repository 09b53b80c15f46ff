"""Against a loopback stand-in for the Hub, from a new process since its client reads settings on import."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stepglass.models.contract import ModelChoice, ModelError
from stepglass.models.embedded.model import EmbeddedModel
from tests.stepglass.models.embedded.conftest import reply

COMMIT = "c" * 40
FILES = {
    "config.json": b'{"dtype": "bfloat16", "vision_config": {}}',
    "model.safetensors": bytes(30_000_000),
    "onnx/model.safetensors": b"not wanted",
    "pytorch_model.bin": b"not wanted",
}
FETCH = """
import json, sys
from stepglass.models.embedded.files import ModelError, download, read_card
lines = []
try:
    card = read_card(sys.argv[1])
    folder = card.folder or download(sys.argv[1], card, lines.append)
    print(json.dumps([lines, card.parameters, sorted(file.name for file in folder.iterdir())]))
except ModelError as error:
    print(json.dumps(str(error)))
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        path = self.path.partition("?")[0]
        status, headers = 200, {"X-Repo-Commit": COMMIT}
        if "/owner/model" not in path:
            status, body = 404, b"{}"
            headers = {"X-Error-Code": "GatedRepo" if "gated" in path else "RepoNotFound"}
        elif "/tree/" in path:
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in FILES.items()
            ]
            body = json.dumps(entries).encode()
        elif path.startswith("/api/"):
            body = json.dumps({"id": "owner/model", "sha": COMMIT}).encode()
        else:
            body = FILES[path.split("/", 5)[5]]
            headers["ETag"] = hashlib.sha1(body).hexdigest()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def hub(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.asked = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    env = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.environ["PYTHONPATH"],
        "HF_HOME": str(tmp_path),
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
    }
    server.fetch = lambda source: json.loads(
        subprocess.check_output([sys.executable, "-c", FETCH, source], env=env)
    )
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_shows_progress_and_happens_once(hub):
    lines, parameters, names = hub.fetch("owner/model")
    assert lines[0] == "Downloading: 0 of 30 MB" and lines[-1] == "Downloading: 30 of 30 MB"
    assert len(set(lines)) > 2
    assert parameters == 15_000_000 and names == ["config.json", "model.safetensors"]
    hub.asked.clear()
    assert hub.fetch("owner/model") == [[], parameters, names] and not hub.asked


@pytest.mark.parametrize(
    ("source", "cause"), [("owner/typo", "no folder or Hub model"), ("a/gated", "gated:")]
)
def test_a_wrong_id_is_explained(hub, source, cause):
    assert cause in hub.fetch(source)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "There is no folder"),
        ({"model.gguf": "x"}, "needs config.json and .safetensors"),
        ({"config.json": "{", "model.safetensors": "x"}, "not valid JSON"),
    ],
)
def test_a_wrong_folder_is_explained(tmp_path, files, cause):
    folder = tmp_path / "model"
    for name, text in (files or {}).items():
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    model = EmbeddedModel(ModelChoice(f"local/{folder}"))
    assert model.window and not model.sees_pictures
    with pytest.raises(ModelError, match=cause):
        reply(model, "Hi")
    assert cause in model.state
