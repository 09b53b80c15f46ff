"""The course's scoring server and the Hub's gated dataset on loopback, with made-up questions."""

import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from tests.scripted import code, text_of

TOKEN = "hf_accepted_the_terms"
# task_id, question, file_name, truth, the code that solves it
TASKS = [
    ("sum", "What is 1.5 twice?", "", "3", "import numpy as np\nfinal_answer(np.float64(1.5) * 2)"),
    ("list", "Which two colours?", "", "red, blue", "final_answer(['red', 'blue'])"),
    ("served", "What is in the note?", "note.txt", "otter", "final_answer(open('note.txt').read())"),
    ("gated", "What is in the memo?", "memo.txt", "heron", "final_answer(open('memo.txt').read())"),
    ("city", "Which city?", "", "Lyon", "final_answer('FINAL ANSWER: Lyon')"),
]
DATASET = "/datasets/gaia-benchmark/GAIA/resolve/main/2023/"


def task_of(request):
    asked = "\n".join(text_of(message) for message in request["messages"][1:])
    return next(task[0] for task in TASKS if task[1] in asked)


def solve(request):
    return code(next(task[4] for task in TASKS if task[0] == task_of(request)))


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def gaia_rows(hidden=False):
    return [
        {"task_id": id, "Question": text, "Level": "2" if name else "1", "file_name": name}
        | {"Final answer": "?" if hidden else truth, "Annotator Metadata": {"Steps": f"It is {truth}."}}
        for id, text, name, truth, _ in TASKS
    ]


class Service(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.questions = [{"task_id": t[0], "question": t[1], "Level": "1", "file_name": t[2]} for t in TASKS]
        self.files = {"served": b"otter"}
        self.dataset = {
            f"{split}/{name}": content
            for split in ("validation", "test")
            for name, content in {
                "metadata.parquet": parquet(gaia_rows(split == "test")),
                "note.txt": b"otter",
                "memo.txt": b"heron",
            }.items()
        }
        self.first = []  # (status, body, headers) to answer before anything else
        self.seen, self.submissions = [], []  # seen: (path, authorization)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        server, path, key = self.server, unquote(self.path), self.headers.get("authorization")
        server.seen.append((path, key))
        if server.first:
            return self.reply(*server.first.pop(0))
        if path == "/questions":
            return self.reply(200, server.questions)
        if path.startswith(DATASET) and key != f"Bearer {TOKEN}":
            return self.reply(403 if key else 401, {"error": "Access to this dataset is restricted."})
        files = server.dataset if path.startswith(DATASET) else server.files
        content = files.get(re.sub(f"^({DATASET}|/files/)", "", path))
        self.reply(
            *((200, content) if content else (404, {"detail": "No file is associated with that task."}))
        )

    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.submissions.append(sent)
        if self.server.first:
            return self.reply(*self.server.first.pop(0))
        truths = {task[0]: task[3].lower() for task in TASKS}
        right = sum(
            one["submitted_answer"].strip().lower() == truths[one["task_id"]] for one in sent["answers"]
        )
        verdict = {"username": sent["username"], "score": 100 * right / len(TASKS), "correct_count": right}
        self.reply(
            200, verdict | {"total_attempted": len(sent["answers"]), "message": "Saved.", "timestamp": "now"}
        )
