import pytest

from mathmill.api.errors import InputError
from mathmill.local.manifests import read_manifests
from mathmill.local.project import open_projects
from support.world import key

CLEAN = """\
apiVersion: mathmill.dev/v1alpha1
kind: Model
metadata: {name: base}
spec:
  source: {uri: "hf://org/base"}
---
apiVersion: mathmill.dev/v1alpha1
kind: Dataset
metadata: {name: sums}
spec:
  type: problems
  source: {uri: "s3://data/sums.jsonl"}
---
apiVersion: mathmill.dev/v1alpha1
kind: GRPORun
metadata: {name: tuned}
spec:
  model: {kind: Model, name: base}
  problems:
    - {kind: Dataset, name: sums}
  groupSize: 8
  revision: "2027-01-02"
  optimizer:
    learningRate: 0.00002
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MATHMILL_HOME", str(tmp_path / "home"))
    return tmp_path.relative_to(tmp_path) / "m.yaml"


def specs_in(file, content):
    file.write_bytes(content)
    return {name: one.resource.spec for name, one in read_manifests([file], "default")["default"].items()}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        f"---\n# A comment.\n---\n{CLEAN}---\n\n".encode(),
        CLEAN.replace("0.00002", "2e-5").encode(),
        CLEAN.replace('"2027-01-02"', "2027-01-02").encode(),
        f"{CLEAN}---\n{CLEAN}".encode(),
        CLEAN.replace(
            "{name: base}", "{name: base, uid: x, labels: {a: b}}\nstatus: {phase: Failed}"
        ).encode(),
        CLEAN.replace("groupSize: 8", "<<: {groupSize: 8}").encode(),
    ],
)
def test_a_manifest_as_people_save_it_means_the_same(file, content):
    assert specs_in(file, content) == specs_in(file, CLEAN.encode())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "groupSize",
            "grupSize",
            "m.yaml:21: spec.grupSize: there is no field grupSize. Did you mean groupSize?",
        ),
        (
            "groupSize",
            "group_size",
            "m.yaml:21: spec.group_size: there is no field group_size. Did you mean groupSize?",
        ),
        ("learningRate", "lr", "m.yaml:24: spec.optimizer.lr: there is no field lr. Choose from: beta1"),
        (
            "  problems:",
            "  problem:",
            "m.yaml:19: spec.problem: there is no field problem. Did you mean problems?",
        ),
        (
            "Dataset, name:",
            "Dataset, nmae:",
            "m.yaml:20: spec.problems[0].nmae: there is no field nmae. Did you mean name?",
        ),
        ("  type: problems\n", "", "m.yaml:10: spec.type: is required"),
        (
            "groupSize: 8",
            "groupSize: 1",
            "m.yaml:21: spec.groupSize: should be greater than or equal to 2, not 1",
        ),
        ("groupSize: 8", "steps: yes", "m.yaml:21: spec.steps: cannot be true"),
        ("0.00002", "0,00002", "m.yaml:24: spec.optimizer.learningRate: should be a valid number"),
        ("0.00002", ".nan", "m.yaml:24: spec.optimizer.learningRate: should be a finite number"),
        ("groupSize: 8", "prompt: Solve it.", "m.yaml:21: spec.prompt: must hold {question}"),
        ("groupSize: 8", 'prompt: "{question} \\boxed{}"', "m.yaml:21: spec.prompt: holds '\\x08'"),
        ("groupSize: 8", "sampling: 8", "m.yaml:21: spec.sampling: should hold fields"),
        (
            "0.00002",
            "0.1\n    warmupSteps: 9\n  steps: 8",
            "m.yaml:17: spec: optimizer.warmupSteps is more than steps",
        ),
        ("groupSize: 8", "groupSize: 8\n  groupSize: 4", "m.yaml:22: groupSize is also set on line 21"),
        ("  groupSize", "\tgroupSize", "m.yaml:21: not valid YAML"),
        (
            "kind: GRPORun",
            "kind: GrpoRun",
            "m.yaml:15: kind: there is no kind GrpoRun. Did you mean GRPORun?",
        ),
        ("{name: tuned}", "{name: Tuned}", "m.yaml:16: metadata.name: "),
        (
            "hf://org/base",
            "http://example.com/base",
            "m.yaml:5: spec.source.uri: must be a path, or start with",
        ),
        (
            "s3://data",
            "https://me:hunter2@example.com",
            "m.yaml:12: spec.source.uri: must not hold credentials",
        ),
        ("s3://data/sums.jsonl", "absent.jsonl", "m.yaml:12: Dataset/sums: spec.source.uri: "),
        (
            "Model, name: base",
            "Model, name: bsae",
            "m.yaml:18: GRPORun/tuned: spec.model: there is no resource Model/bsae. Did you mean Model/base?",
        ),
        (
            "Model, name: base",
            "GRPORun, name: tuned",
            "m.yaml:18: GRPORun/tuned: spec.model: circular reference: GRPORun/tuned → GRPORun/tuned",
        ),
        (
            "Model, name: base",
            "Dataset, name: sums",
            "m.yaml:18: GRPORun/tuned: spec.model.kind: must be GRPORun or Model",
        ),
        (
            "Model, name: base",
            "Model, name: base, output: metrics",
            "m.yaml:18: GRPORun/tuned: spec.model.output: must be model",
        ),
        (
            "0.00002\n",
            "0.00002\n---\n" + CLEAN.replace("8", "4"),
            "m.yaml:41: GRPORun/tuned: metadata.name: is also the name of a different one, at m.yaml:14",
        ),
        ("groupSize: 8", "groupSize: &self [*self]", "m.yaml:14: a manifest may hold at most"),
        ("groupSize: 8", "groupSize: " + "[" * 5000, "m.yaml: a manifest may nest at most"),
        (CLEAN, "just words", "m.yaml:1: should hold fields"),
        (CLEAN, "# Nothing.", "there are no manifests in m.yaml"),
    ],
    ids=lambda value: value[:24],
)
def test_a_fault_gives_one_message_that_names_the_place(file, old, new, message):
    file.write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError) as raised:
        open_projects([file], "default")
    (line,) = str(raised.value).splitlines()
    assert line.startswith(message)
    assert "hunter2" not in line


def test_unset_settings_are_the_papers(file):
    content = CLEAN[: CLEAN.index("  groupSize")]
    spec = specs_in(file, content.encode())[key("GRPORun/tuned")]
    assert (spec.group_size, spec.questions_per_step, spec.updates_per_round) == (64, 16, 1)
    assert (spec.kl_coefficient, spec.clip_range, spec.sampling.max_tokens, spec.sampling.temperature) == (
        0.04,
        0.2,
        1024,
        1,
    )
    assert (spec.optimizer.learning_rate, spec.optimizer.weight_decay, spec.optimizer.max_gradient_norm) == (
        1e-6,
        0,
        1,
    )
