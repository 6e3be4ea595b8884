"""GRPO and evaluation steps on a tiny model, in the test's own process."""

import json

from mathmill.api.kinds.evaluation import EvalSpec
from mathmill.api.kinds.grpo import GRPOSpec
from mathmill.plan.kinds.evaluation import EVALUATE
from mathmill.plan.kinds.grpo import TRAIN
from mathmill_workloads.runtime.attempt import run_attempt
from support import tiny
from support.manifests import EVALUATION, GRPO


class Runs:
    def __init__(self, steps):
        self.steps = steps
        self.model = self.store_model()
        self.problems = self.store_problems()

    def store_model(self, architecture="llama", **settings):
        return self.steps.artifact(tiny.save(self.steps.folder / "model", architecture, **settings))

    def store_problems(self, rows=None):
        return self.steps.artifact(
            tiny.write_problems(self.steps.folder / "data" / "problems.jsonl", rows).parent
        )

    def train(self, settings=None, more_inputs=(), **fields):
        inputs = [
            ("policy", self.model),
            ("reference", self.model),
            ("problems", self.problems),
            *more_inputs,
        ]
        return self._run(TRAIN.workload, GRPO | (settings or {}), GRPOSpec.outputs, inputs, **fields)

    def evaluate(self, settings=None, more_inputs=(), **fields):
        inputs = [("model", self.model), ("benchmark", self.problems), *more_inputs]
        settings = EVALUATION | {"names": ["sums"]} | (settings or {})
        return self._run(EVALUATE.workload, settings, EvalSpec.outputs, inputs, **fields)

    def rows(self, result, output):
        return [json.loads(line) for line in (self.steps.path(result, output) / f"{output}.jsonl").open()]

    def _run(self, *arguments, stop_at_check=None, **fields):
        """`stop_at_check` asks the step to stop when it looks for the nth time."""
        context = self.steps.context(*arguments, **fields)
        check, self.checks = context.raise_if_stopping, 0

        def counting_check():
            self.checks += 1
            if self.checks == stop_at_check:
                context.stopping.set()
            check()

        context.raise_if_stopping = counting_check
        return run_attempt(context)
