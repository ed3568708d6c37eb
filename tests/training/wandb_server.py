"""Servers on loopback for the real W&B client to talk to."""

import gzip
import json
import re
import shlex
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import run


def sync_as_printed(output):
    run(shlex.split(re.search(r"upload [a-z ]*with: (.*)", output)[1]))


class Server(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.run, self.files = [], {}, {}

    def history(self):
        return self.files.get("wandb-history.jsonl", [])

    def summary(self):
        return self.files.get("wandb-summary.json", [{}])[-1]


@contextmanager
def serving(handler):
    with Server(handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Refusing(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
        self.server.requests.append((self.path, body))
        status, content = self.reply(body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def reply(self, body):
        return 404, b""

    def log_message(self, *arguments):
        pass

    do_GET = do_HEAD = do_POST = do_PUT = do_CONNECT = answer


class Wandb(Refusing):
    """Keeps one run. A config or summary replaces the one before it, and history is written at the offset given."""

    def reply(self, body):
        sent = json.loads(body) if self.command == "POST" else {}
        for name, part in sent.get("files", {}).items():
            lines = self.server.files.setdefault(name, [])
            lines[0 if "summary" in name else part["offset"] :] = map(json.loads, part["content"])
        if "query" not in sent:
            return 200, b"{}"
        operation = re.search(r"(?:query|mutation) (\w+)", sent["query"])[1]
        return 200, json.dumps({"data": self.data(operation, sent.get("variables") or {})}).encode()

    def data(self, operation, given):
        kept, history, summary = self.server.run, self.server.history(), self.server.summary()
        if operation == "UpsertBucket":
            kept |= {key: value for key, value in given.items() if value is not None}
            project = {"name": kept["project"], "entity": {"name": "me"}}
            return {"upsertBucket": {"bucket": {"id": "1", "name": kept["name"], "project": project}}}
        if operation == "RunResumeStatus" and kept:
            bucket = {"id": "1", "name": kept["name"], "config": kept["config"], "wandbConfig": '{"t": 1}'}
            bucket |= {"historyLineCount": len(history), "logLineCount": 0, "eventsLineCount": 0, "eventsTail": "[]"}
            bucket |= {"historyTail": json.dumps(list(map(json.dumps, history[-1:])))}
            return {"model": {"bucket": bucket | {"summaryMetrics": json.dumps(summary)}}}
        if operation == "CreateRunFiles":
            uploads = [{"name": name, "uploadUrl": f"{self.server.url}/{name}"} for name in given["files"]]
            return {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": uploads}}
        if operation == "ArtifactType":
            return {"project": None}
        if operation == "CreateArtifact":
            return {"createArtifact": {"artifact": {"id": "1", "state": "COMMITTED", "artifactSequence": {}}}}
        return {"viewer": {"id": "1", "entity": "me"}} if "Viewer" in operation else {}


class FailingWandb(Wandb):
    """Lets a run start, and is out of order from then on."""

    def reply(self, body):
        return (503, b"") if self.server.run else super().reply(body)
