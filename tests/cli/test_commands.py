import gzip
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import yaml
from transformers import AutoModelForCausalLM

from support import tiny
from support.manifests import dataset, evaluation, grpo, model, ref

IMPORTS = model(uri="model"), dataset(uri="sums.jsonl")


def actions(plan):
    return {f"{cells[0]}:{cells[1]}": cells[2] for cells in map(str.split, plan.splitlines()[1:])}


def test_running_again_reuses_everything_and_writes_nothing(finished):
    before = sorted((finished.home / "store").rglob("*"))
    assert set(actions(finished("plan", "project.yaml")).values()) == {"reuse"}
    assert finished("run", ".").count("reused") == 4
    assert sorted((finished.home / "store").rglob("*")) == before


def test_a_changed_file_is_seen_on_the_next_run(finished):
    tiny.write_problems(finished.folder / "sums.jsonl", [{"question": "1?", "answer": "1"}])
    planned = actions(finished("plan", "project.yaml"))
    assert [step for step, action in planned.items() if action == "reuse"] == [
        "Model/base:resolve",
        "Model/base:import",
    ]


def test_the_same_rows_saved_another_way_retrain_nothing(finished):
    rows = map(json.loads, (finished.folder / "sums.jsonl").read_text().splitlines())
    (finished.folder / "sums.csv").write_text(
        "Question;Answer\r\n" + "".join(f"{row['question']};3\r\n" for row in rows)
    )
    finished.write(model(uri="model"), dataset(uri="sums.csv"), grpo(steps=60), evaluation())
    assert finished("run", "project.yaml").count("reused") == 3


def test_get_shows_status(finished):
    status = finished.status("grporuns/tuned")
    assert (status["phase"], status["observedGeneration"], status["progress"]["step"]) == ("Succeeded", 1, 60)
    assert set(status["outputs"]["model"]) == {"digest", "uri", "version"}
    assert finished.status("EvalRun/after")["metrics"]["pass@1"] > 0.5
    assert len(yaml.safe_load(finished("get", "-o", "yaml"))["items"]) == 4
    assert finished("get").count("Succeeded") == 4
    assert status["outputs"]["model"]["digest"] in finished("get", "GRPORun/tuned")
    assert "Did you mean GRPORun/tuned?" in finished.error("get", "GRPORun/tunde")
    assert "KIND/NAME" in finished.error("logs", "tuned")


def test_logs(finished):
    assert re.search(
        r"== train, attempt 1: succeeded\n.*step 60/60", finished("logs", "GRPORun/tuned"), re.DOTALL
    )


def test_pull_gives_ordinary_files_and_overwrites_nothing_unasked(finished):
    finished("pull", "GRPORun/tuned", "out")
    finished("pull", "GRPORun/tuned", "out")
    assert AutoModelForCausalLM.from_pretrained(finished.folder / "out").config.hidden_size == 32
    assert "exists and differs" in finished.error("pull", "Model/base", "out")
    finished("pull", "Model/base", "out", "--force")
    assert (finished.folder / "out/model.safetensors").read_bytes() == (
        finished.folder / "model/model.safetensors"
    ).read_bytes()
    finished("pull", "GRPORun/tuned", "out", "--output", "metrics")
    first = json.loads((finished.folder / "out/metrics.jsonl").read_text().splitlines()[0])
    assert {"step", "seconds", "tokens", "loss"} <= set(first)
    assert "Did you mean metrics?" in finished.error("pull", "GRPORun/tuned", "out", "--output", "metric")


def test_an_unfinished_edit_is_not_mistaken_for_its_earlier_version(finished):
    finished("run", finished.write(*IMPORTS, grpo(steps=61, suspend=True), evaluation()))
    assert (finished.status("GRPORun/tuned")["phase"], finished.status("EvalRun/after")["phase"]) == (
        "Suspended",
        "Waiting",
    )
    assert "has not finished" in finished.error("pull", "GRPORun/tuned", "out", code=1)
    assert "model v1" in finished("pull", "GRPORun/tuned", "out", "--version", "1")


def test_lineage(finished):
    graph = json.loads(finished("lineage", "EvalRun/after", "-o", "json"))
    assert {edge["role"] for edge in graph["edges"]} == {
        "model",
        "benchmark",
        "policy",
        "reference",
        "problems",
        "source",
    }
    assert {edge[end] for edge in graph["edges"] for end in ("source", "target")} == {
        node["id"] for node in graph["nodes"]
    }
    assert "torch" in graph["nodes"][0]["software"]
    assert "policy, reference: Model/base model v1" in finished("lineage", "GRPORun/tuned")
    assert "as model: EvalRun/after report v1" in finished("lineage", "Model/base", "--downstream")
    assert re.search(
        r"^flowchart LR\n.*-->\|policy\|", finished("lineage", "GRPORun/tuned", "-o", "mermaid"), re.DOTALL
    )


def test_a_lost_database_is_rebuilt_from_the_store(finished):
    before = finished("lineage", "EvalRun/after", "-o", "json")
    (finished.home / "lineage.db").unlink()
    assert finished("lineage", "EvalRun/after", "-o", "json") == before
    assert finished("run", "project.yaml").count("reused") == 4


def test_an_earlier_result_is_used_only_when_pinned(finished):
    digest = finished.status("GRPORun/tuned")["outputs"]["model"]["digest"]
    assert f"digest: {digest}" in finished.error("run", finished.write(IMPORTS[1], evaluation()))
    pinned = evaluation(model=ref("GRPORun/tuned", digest=digest))
    assert finished("run", finished.write(IMPORTS[1], pinned)).count("reused") == 2


def test_postgres_and_minio_give_the_same_model(mathmill, finished_once, postgres_url, bucket):
    mathmill.variables |= {"MATHMILL_DATABASE_URL": postgres_url, "MATHMILL_STORE": f"s3://{bucket}/lab"}
    mathmill("run", mathmill.write(*IMPORTS, grpo(steps=60)), "-n", "team")
    output = json.loads(mathmill("get", "GRPORun/tuned", "-o", "json", "-n", "team"))["status"]["outputs"][
        "model"
    ]
    assert output["digest"] == finished_once.status("GRPORun/tuned")["outputs"]["model"]["digest"]
    assert output["uri"].startswith(f"s3://{bucket}/lab/team/")
    assert "step 60/60" in mathmill("logs", "GRPORun/tuned", "-n", "team")
    mathmill("pull", "GRPORun/tuned", "out", "-n", "team")
    assert not mathmill.has("lineage.db") and not mathmill.has("store")
    assert "there is no resource" in mathmill.error("pull", "GRPORun/tuned", "out")


def test_a_terminal_gets_bars_and_warnings(mathmill):
    ours, theirs = pty.openpty()
    mathmill.variables |= {"TERM": "xterm", "COLUMNS": "200"}
    file = mathmill.write(*IMPORTS, grpo(sampling={"maxTokens": 1}))
    process, screen = mathmill.start("run", file, stdout=theirs), b""
    os.close(theirs)
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
    assert process.wait() == 0
    assert "━" in screen.decode()
    assert screen.decode().count("warning: GRPORun/tuned: No group had any reward spread") == 1


def test_init_writes_a_valid_project_and_overwrites_nothing(mathmill):
    mathmill("init", "first")
    mathmill("init", "first")
    assert len(actions(mathmill("plan", "first"))) == 9
    rows = [json.loads(line) for line in (mathmill.folder / "first/problems.jsonl").read_text().splitlines()]
    for row in rows:
        a, b = map(int, re.findall(r"\d+", row["question"]))
        assert int(row["answer"]) == (
            a + b if "gets" in row["question"] else a - b if "gives" in row["question"] else a * b
        )
    (mathmill.folder / "first/quickstart.yaml").write_text("mine")
    assert "exists and differs" in mathmill.error("init", "first")


def test_the_reference_manifests_are_valid(mathmill, data_dir):
    files = [data_dir.parent / "manifests" / f"grpo-{name}.yaml" for name in ("learns", "speed")]
    assert len(actions(mathmill("plan", *files))) == 12


def test_grade(mathmill):
    rows = [
        {"answer": 5.0, "response": "I have no idea, 5"},
        {"answer": r"\frac12", "response": r"答案是 \boxed{0.5}"},
    ]
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    (mathmill.folder / "rows.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    lenient = [json.loads(line) for line in mathmill("grade", "rows.jsonl.gz").splitlines()]
    strict = [json.loads(line) for line in mathmill("grade", "-", "--strict", stdin=lines).splitlines()]
    assert lenient == [{"correct": True, "extracted": "5"}, {"correct": True, "extracted": "0.5"}]
    assert strict == [{"correct": False, "extracted": None}, lenient[1]]
    assert "sums.jsonl, line 1: there is no 'response'" in mathmill.error("grade", "sums.jsonl")
    assert "absent.jsonl: No such file" in mathmill.error("grade", "absent.jsonl")


def test_help_and_the_control_plane_import_nothing_heavy(finished):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "mathmill.cli", *arguments]
        ran = subprocess.run(
            command,
            capture_output=True,
            text=True,
            cwd=finished.folder,
            env=os.environ | finished.variables,
            check=True,
        )
        return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}

    assert not imported("--help") & {"pydantic", "sqlalchemy", "rich"}
    assert not imported("run", "project.yaml") & {
        "torch",
        "transformers",
        "pyarrow",
        "alembic",
        "minio",
        "numpy",
    }
