import time

import pytest

from mathmill.api.step import StepResult
from mathmill.plan.decide import Observed
from support.manifests import dataset, evaluation, grpo, model, ref

TRAIN, EVALUATE = "GRPORun/tuned:train", "EvalRun/after:evaluate"
STOPPED = StepResult(outcome="stopped")


@pytest.fixture
def imported(world):
    world.apply(model(), dataset(), grpo(), evaluation()).settle(until=TRAIN)
    return world


def test_phases_conditions_and_what_is_waited_for(world):
    def seen():
        status = world.status("GRPORun/tuned")
        return status.phase, [condition.type for condition in status.conditions if condition.status == "True"]

    assert world.apply(grpo(), dataset()).status("GRPORun/tuned").message == (
        "waiting for Model/base, which does not exist and Dataset/sums"
    )
    assert seen() == ("Waiting", ["Reconciling"])
    world.apply(model()).settle(until=TRAIN)
    assert seen() == ("Queued", ["Reconciling"])
    folder = world.begin(TRAIN)
    assert seen() == ("Running", ["Reconciling"])
    world.end(folder, StepResult(outcome="failed", message="no good"))
    assert seen() == ("Failed", ["Stalled"])
    world.apply(grpo(suspend=True))
    assert seen() == ("Suspended", [])
    world.apply(grpo(retry=1)).settle()
    assert seen() == ("Succeeded", ["Ready"])


def test_a_running_step_stops_only_once_a_different_fingerprint_is_known(imported):
    running = imported.begin(TRAIN)
    imported.apply(dataset(select={"take": 3}))
    assert imported.status("GRPORun/tuned").phase == "Waiting"
    assert imported.decide().stop == []
    imported.settle(until=TRAIN)
    assert imported.decide().stop == [running.fingerprint]


def test_reverting_an_edit_resumes_the_unfinished_fingerprint(imported):
    first = imported.begin(TRAIN)
    assert imported.apply(grpo(steps=7)).decide().stop == [first.fingerprint]
    imported.end(first, STOPPED)
    second = imported.apply(grpo()).begin(TRAIN)
    assert (second.fingerprint, second.attempt) == (first.fingerprint, 2)


def test_a_shared_step_runs_once_while_any_unsuspended_resource_wants_it(imported):
    assert imported.apply(grpo("twin")).ready() == [TRAIN]
    running = imported.begin(TRAIN)
    assert (imported.ready(), imported.status("GRPORun/twin").phase) == ([], "Running")
    imported.delete("GRPORun/tuned")
    assert imported.decide().stop == []
    assert imported.apply(grpo("twin", suspend=True)).decide().stop == [running.fingerprint]
    imported.end(running, STOPPED)
    assert imported.ready() == []


def test_deleting_a_resource_deletes_nothing(imported):
    imported.settle()
    digest = imported.digest("GRPORun/tuned")
    imported.delete("GRPORun/tuned")
    assert imported.status("EvalRun/after").phase == "Waiting"
    assert imported.apply(grpo()).settle() == []
    assert imported.digest("GRPORun/tuned") == digest


def test_a_pinned_reference_does_not_follow_and_needs_no_resource(imported):
    imported.settle()
    imported.apply(evaluation(model=ref("GRPORun/tuned", digest=imported.digest("GRPORun/tuned"))))
    assert imported.apply(grpo(steps=7)).settle() == [TRAIN]
    imported.delete("GRPORun/tuned")
    assert imported.status("EvalRun/after").phase == "Succeeded"


def test_a_run_may_start_from_its_own_pinned_result(imported):
    imported.settle()
    own = ref("GRPORun/tuned", digest=imported.digest("GRPORun/tuned"))
    assert imported.apply(grpo(model=own)).settle() == [TRAIN, EVALUATE]


def test_a_pin_must_be_an_artifact_of_the_right_sort(imported):
    imported.apply(grpo(model=ref("Model/base", digest="sha256:" + "0" * 64)))
    assert (
        imported.status("GRPORun/tuned").message == "spec.model.digest: Model/base has made no such artifact"
    )
    imported.apply(grpo(model=ref("Model/base", digest=imported.digest("Dataset/sums"))))
    assert (
        imported.status("GRPORun/tuned").message == "spec.model.digest: pins a dataset artifact, not a model"
    )


def test_a_circle_fails_and_blocks_no_other_resource(imported):
    imported.apply(grpo("a", model=ref("GRPORun/b")), grpo("b", model=ref("GRPORun/a")))
    assert imported.settle() == [TRAIN, EVALUATE]
    statuses = sorted((imported.status(f"GRPORun/{name}") for name in "ab"), key=lambda status: status.phase)
    assert [status.phase for status in statuses] == ["Failed", "Waiting"]
    assert "circular reference" in statuses[0].message


def test_crashes_are_retried_with_backoff_and_stops_spend_nothing(imported):
    waits = []
    for _ in range(3):
        imported.end(imported.begin(TRAIN), STOPPED)
        imported.end(imported.begin(TRAIN))
        waits += [work.not_before - time.time() for work in imported.decide().start]
    assert len(waits) == 2
    assert waits[0] + 1 < waits[1] <= 4
    assert (imported.status("GRPORun/tuned").phase, imported.status("GRPORun/tuned").message) == (
        "Failed",
        "it died",
    )


@pytest.mark.parametrize("change", [{"retry": 3}, {"compute": {"memory": "64Gi"}}, "a new local run"])
def test_a_failed_step_gets_new_attempts_only_after_a_change(imported, change):
    first = imported.begin(TRAIN)
    imported.end(first, StepResult(outcome="rejected", message="bad input"))
    assert imported.ready() == []
    if isinstance(change, dict):
        imported.apply(grpo(**change))
    else:
        imported.observed = Observed(retry_epoch=change)
    second = imported.begin(TRAIN)
    assert (second.fingerprint, second.attempt) == (first.fingerprint, 2)


def test_a_lost_artifact_is_not_remade_while_nothing_needs_it(imported):
    imported.settle()
    imported.lose("GRPORun/tuned")
    assert imported.settle() == []


@pytest.mark.parametrize("luck", ["", "other weights come out"])
def test_lost_artifacts_are_remade_for_unfinished_work_and_finished_dependants_stay(imported, luck):
    imported.settle()
    report = imported.digest("EvalRun/after")
    imported.lose("GRPORun/tuned")
    imported.lose("Model/base")
    imported.luck = luck
    done = imported.apply(evaluation("more", samples=2)).settle()
    assert done == ["Model/base:import", TRAIN, "EvalRun/more:evaluate"]
    assert imported.digest("EvalRun/after") == report
    assert imported.status("GRPORun/tuned").outputs["model"].version == (2 if luck else 1)


def test_a_lost_pin_that_cannot_be_remade_is_named(imported):
    imported.settle()
    pinned = ref("GRPORun/tuned", digest=imported.digest("GRPORun/tuned"))
    imported.lose("GRPORun/tuned")
    imported.delete("GRPORun/tuned")
    assert imported.apply(evaluation(model=pinned, samples=2)).settle() == []
    assert "is gone from the store" in imported.status("EvalRun/after").message
