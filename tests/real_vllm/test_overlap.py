import threading

import pytest

from mathmill_workloads.sampling.vllm_engine.processes import Engines
from mathmill_workloads.solving import Solver
from mathmill_workloads.training.learner import Learner
from support.engines import VLLM, engines_of, on_gpus


@pytest.mark.parametrize("gpus", [0, on_gpus(2, 2)])
def test_engines_of_their_own_sample_during_the_update_and_any_sampler_resumes(runs, monkeypatch, gpus):
    settings = {"steps": 30, "overlapSampling": True, "heldOut": {"every": 10}}
    given = {"more_inputs": [("held-out", runs.problems)], "fingerprint": "f"}
    updating, solve_here, sum_over = threading.Event(), Solver._solve_here, Learner.sum_over
    overlapped = []

    def solving_later(*arguments):
        if threading.current_thread() is not threading.main_thread():
            overlapped.append(updating.wait(120))
            updating.clear()
        return solve_here(*arguments)

    def noting(learner, examples, score, activity):
        if activity == "updating":
            updating.set()
        return sum_over(learner, examples, score, activity)

    monkeypatch.setattr(Solver, "_solve_here", solving_later)
    monkeypatch.setattr(Learner, "sum_over", noting)
    # The stop may come before the update that the last batch waits for.
    close = Engines.close
    monkeypatch.setattr(Engines, "close", lambda engines: (close(engines), updating.set()))
    compute = {"gpus": gpus, "sampler": VLLM | {"gpus": 1}}
    assert runs.train(settings, compute=compute, stop_after_step=25, **given).outcome == "stopped"
    assert overlapped[:25] == [True] * 25
    assert not engines_of()

    result = runs.train(settings, attempt=2, **given)
    rows = runs.rows(result, "metrics")
    assert [row["staleness"] for row in rows] == [0, *[1] * 24, 0, *[1] * 4]
    assert rows[0]["heldOutAccuracyAtStart"] < rows[19]["heldOutAccuracy"]
    assert rows[24]["reward"] > 0.5
