import gzip
import http.server
import json
import os
import sys
import threading
from contextlib import contextmanager

import pytest

from support import services

MLFLOW_SERVER = """
import sys
from mlflow.server import app
app.run("127.0.0.1", int(sys.argv[1]))
"""


@contextmanager
def listening(answer):
    """A loopback server. `answer(path, body)` gives a status and JSON; `requests` is all that it heard."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body
            server.requests.append((self.path, body))
            status, content = answer(self.path, body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        do_GET = do_PUT = do_CONNECT = do_POST

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def sealed(monkeypatch, tmp_path):
    """The developer's accounts are out of sight, and a request for any other host ends at a proxy."""
    for name in list(os.environ):
        if name.startswith(("WANDB_", "MLFLOW_", "XDG_", "NETRC")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    with listening(lambda *_: (403, {})) as proxy:
        for name, value in {"http": proxy.url, "https": proxy.url, "no": "127.0.0.1"}.items():
            monkeypatch.setenv(f"{name}_proxy", value)
            monkeypatch.setenv(f"{name}_proxy".upper(), value)
        yield
    assert proxy.requests == []


@pytest.fixture
def mlflow_server(sealed, tmp_path):
    """MLflow's own server, on SQLite. It must be entered."""
    port = services.free_port()
    url = f"http://127.0.0.1:{port}"
    variables = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "_MLFLOW_SERVER_FILE_STORE": f"sqlite:///{tmp_path}/mlflow.db",
        "_MLFLOW_SERVER_ARTIFACT_ROOT": str(tmp_path / "artifacts"),
    }
    server = services.Server(
        [sys.executable, "-P", "-c", MLFLOW_SERVER, str(port)],
        tmp_path,
        lambda: services.answers(f"{url}/api/2.0/mlflow/experiments/get?experiment_id=0"),
        env=os.environ | variables,
    )
    server.url = url
    return server


@pytest.fixture
def wandb_server(monkeypatch):
    """As much of W&B's protocol as a run needs. Setting `status` makes every request fail with it."""

    def answer(path, body):
        if server.status != 200:
            return server.status, {"errors": [{"message": "not today"}]}
        if path.endswith("/file_stream"):
            sent = json.loads(body)
            lines = sent.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
            server.history += map(json.loads, lines)
            server.exit_codes += [sent["exitcode"]] if sent.get("complete") else []
            return 200, {}
        request = json.loads(body) if path == "/graphql" else {"query": ""}
        given, data = request.get("variables"), {}
        if "UpsertBucket" in request["query"]:
            server.upserts.append(given)
            project = {"name": "maths", "entity": {"name": "team"}}
            data = {"upsertBucket": {"bucket": {"id": "1", "name": given["name"], "project": project}}}
        elif "RunResumeStatus" in request["query"] and server.history:
            counts = {"historyLineCount": len(server.history), "eventsLineCount": 0, "logLineCount": 0}
            last = json.dumps(server.history[-1])
            bucket = {"historyTail": json.dumps([last]), "summaryMetrics": last, "eventsTail": "[]"}
            data = {"model": {"bucket": counts | bucket | {"config": "{}", "wandbConfig": '{"t": 1}'}}}
        elif "CreateRunFiles" in request["query"]:
            files = [{"name": name, "uploadUrl": f"{server.url}/upload/{name}"} for name in given["files"]]
            data = {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": files}}
        return 200, {"data": data}

    monkeypatch.setenv("WANDB_API_KEY", "0123456789" * 4)
    with listening(answer) as server:
        server.status, server.history, server.upserts, server.exit_codes = 200, [], [], []
        yield server
