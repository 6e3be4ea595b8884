import shutil

import pytest

from mathmill.api.validation import parse_resource
from mathmill.cli.model_files import Finder
from mathmill.plan.decide import Observed, decide
from mathmill.plan.estimates.inputs import Inputs
from mathmill.plan.estimates.needs import Site, needs_of
from mathmill.plan.history import History
from mathmill.plan.planning import LocalSource
from mathmill.store.artifacts import file_hash
from mathmill_workloads.runtime.attempt import run_attempt
from mathmill_workloads.sources.local import pin_local
from support import tiny
from support.manifests import dataset, evaluation, grpo, model, ref

SEVEN_B = {"vocab_size": 102400, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 30}
LOCAL = model(uri="model"), dataset(uri="sums.jsonl")


def plan(mathmill, *arguments):
    return mathmill.finish(mathmill.start("plan", *arguments))


def test_a_small_run_is_estimated_only_on_request(mathmill):
    table, said = plan(mathmill, file := mathmill.write(*LOCAL, grpo(), evaluation()))
    assert said == ""
    asked = mathmill("plan", file, "--estimates").removeprefix(table).splitlines()
    assert [line.split()[:2] for line in asked[2:4]] == [
        ["GRPORun/tuned", "train"],
        ["EvalRun/after", "evaluate"],
    ]
    assert "for GPUs of 80Gi" in asked[4] and "until the problems are imported" in asked[5]


def test_a_remote_model_is_estimated_from_its_config_and_the_table_stays_as_it_was(mathmill):
    file = mathmill.write(model(), dataset(), grpo(compute={"gpus": 1}))
    table, said = plan(mathmill, file)
    assert "--model-config base=PATH/config.json" in said and len(said.splitlines()) == 1
    tiny.edit_json(mathmill.folder / "model" / "config.json", **SEVEN_B)
    same, said = plan(mathmill, file, "--model-config", "base=model", "--gpu-memory", "40Gi")
    assert same == table
    assert "on each GPU, which has 40Gi. It fits with" in said and "spec.compute.gpus: " in said


def test_imported_models_and_problems_are_read_from_the_store(finished):
    digest = finished.status("GRPORun/tuned")["outputs"]["model"]["digest"]
    shutil.rmtree(finished.folder / "model")
    file = finished.write(LOCAL[1], evaluation(model=ref("GRPORun/tuned", digest=digest), samples=9))
    (row,) = (line for line in finished("plan", file, "--estimates").splitlines() if "weights" in line)
    assert row.startswith("EvalRun/after") and "+" not in row


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--gpu-memory=80", "a size such as 80Gi"),
        ("--model-config=base", "NAME=PATH"),
        ("--model-config=base=absent", "absent does not exist"),
        ("--model-config=base=sums.jsonl", "is not the config.json"),
    ],
)
def test_a_bad_option_is_explained(mathmill, option, words):
    assert words in mathmill.error("plan", mathmill.write(*LOCAL), option)


def estimated_disk(folder, run, *, links_store):
    resources = {one.key: one for one in map(parse_resource, (model(uri="model"), dataset(), run))}
    root, resolved = pin_local("Model", folder, "model", file_hash)
    sources = {next(iter(resources)): LocalSource(str(root), resolved)}
    plans = decide(resources, History(), Observed(sources)).plans.values()
    inputs = Inputs(History(), Finder(History(), None, sources, {}).files_of)
    (need,) = needs_of(plans, inputs, Site(1 << 40, links_store=links_store)).known
    return need.disk, need.steps[0]


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file() and not file.is_symlink())


@pytest.mark.parametrize("links_store", [True, False])
@pytest.mark.parametrize("lora", [None, {"rank": 64}])
def test_disk_space_is_that_of_a_real_run(runs, monkeypatch, links_store, lora):
    steps, store = runs.steps, runs.steps.store
    runs.model = runs.store_model(hidden_size=256, intermediate_size=768)
    disk, step = estimated_disk(steps.folder, grpo(steps=3, lora=lora), links_store=links_store)
    inputs = [("policy", runs.model), ("reference", runs.model), ("problems", runs.problems)]
    context = steps.context(
        step.type.workload, step.settings, step.type.outputs, inputs, {"checkpointSeconds": 0}
    )
    made, upload, scratch, stored = steps.folder / "store" / "steps", store.upload, [], []

    def measured_upload(key, file):
        scratch.append(bytes_in(context.scratch))
        if not links_store:  # As S3 does, it leaves the file where it is.
            file = shutil.copyfile(file, steps.folder / "sent")
        upload(key, file)
        stored.append(bytes_in(made))

    monkeypatch.setattr("mathmill.store.artifacts.THREADS", 1)
    monkeypatch.setattr(store, "upload", measured_upload)
    if not links_store:
        monkeypatch.setattr(store, "expose", store.download)
    assert run_attempt(context).outcome == "succeeded"
    kept = bytes_in(steps.folder / "store" / context.folder.outputs)
    assert (disk.scratch, disk.kept, disk.kept + disk.passing) == pytest.approx(
        (max(scratch), kept, max(stored)), rel=0.01
    )
