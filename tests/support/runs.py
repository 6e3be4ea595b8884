"""Training and evaluation steps on a tiny model, in the test's own process."""

import json
import uuid
from functools import cached_property

from safetensors.torch import load_file

from mathmill.api.kinds.evaluation import EvalSpec
from mathmill.api.kinds.policy import SAMPLED_ONCE
from mathmill.plan import tokens
from mathmill.plan.kinds import policy
from mathmill.plan.kinds.evaluation import EVALUATE
from mathmill.plan.kinds.grpo import TRAIN
from mathmill.plan.kinds.pretrain import TRAIN as PRETRAIN
from mathmill.plan.kinds.sft import TRAIN as SFT
from mathmill_workloads.corpus.shards import Page, part_name, table_of
from mathmill_workloads.corpus.workspace import parquet_bytes
from mathmill_workloads.imports.solutions import SOLUTIONS_FILE
from mathmill_workloads.runtime.attempt import run_attempt
from support import tiny
from support.manifests import EVALUATION, FINE_TUNING, GRPO, PRETRAINING
from support.ranks import stop_at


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
        return self.run(TRAIN.workload, GRPO | (settings or {}), TRAIN.outputs, inputs, **fields)

    def sample(self, settings=None, sampler=None, **fields):
        defaults = {"prompt": "{question}", "answerFormat": "lastNumber", "samples": 64}
        inputs = [("policy", sampler or self.model), ("problems", self.problems)]
        settings = defaults | {"sampling": GRPO["sampling"]} | (settings or {})
        return self.run(policy.SAMPLE.workload, settings, policy.SAMPLE.outputs, inputs, **fields)

    def train_by(self, method, settings=None, more_inputs=(), sampled=None, **fields):
        settings = GRPO | {"method": method, "groupSize": 64} | (settings or {})
        inputs = [("policy", self.model), ("problems", self.problems), *more_inputs]
        inputs += [("reference", self.model)] * (method in ("dpo", "ppo"))
        if method in SAMPLED_ONCE:
            inputs.append(("rollouts", (sampled or self.sample()).outputs["rollouts"]))
        return self.run(
            policy.TRAIN[method].workload, settings, policy.TRAIN[method].outputs, inputs, **fields
        )

    def store_tokens(self, texts):
        table = table_of([Page("", text) for text in texts])
        documents = self.folder_with(part_name(0), parquet_bytes(table))
        return self._made(tokens.DOCUMENTS, {}, [("tokenizer", self._tokenizer()), ("documents", documents)])

    def store_samples(self, rows):
        solutions = self.folder_with(SOLUTIONS_FILE, "".join(json.dumps(row) + "\n" for row in rows).encode())
        inputs = [("tokenizer", self._tokenizer(forChat=True)), ("solutions", solutions)]
        return self._made(tokens.SOLUTIONS, {}, inputs)

    @cached_property
    def sources(self):
        return [self.store_tokens(tiny.texts(letters)) for letters in ("01+", "23?")]

    @cached_property
    def samples(self):
        return [self.store_samples(tiny.solutions())]

    def pretrain(self, settings=None, more_inputs=(), **fields):
        inputs = [("model", self.model), *(("tokens", one) for one in self.sources), *more_inputs]
        defaults = PRETRAINING | {"names": ["sums", "puzzles"], "stages": [{"steps": 6, "weights": [2, 1]}]}
        return self.run(PRETRAIN.workload, defaults | (settings or {}), PRETRAIN.outputs, inputs, **fields)

    def fine_tune(self, settings=None, more_inputs=(), **fields):
        inputs = [("model", self.model), ("tokenizer", self._tokenizer(forChat=True)), *more_inputs]
        inputs += [("samples", one) for one in self.samples]
        return self.run(SFT.workload, FINE_TUNING | (settings or {}), SFT.outputs, inputs, **fields)

    def evaluate(self, settings=None, more_inputs=(), **fields):
        inputs = [("model", self.model), ("benchmark", self.problems), *more_inputs]
        settings = EVALUATION | {"names": ["sums"]} | (settings or {})
        return self.run(EVALUATE.workload, settings, EvalSpec.outputs, inputs, **fields)

    def rows(self, result, output):
        return [json.loads(line) for line in (self.steps.path(result, output) / f"{output}.jsonl").open()]

    def weights(self, result):
        return load_file(self.steps.path(result, "model") / "model.safetensors")

    def _tokenizer(self, **settings):
        return self._made(tokens.TOKENIZER, settings, [("model", self.model)])

    def _made(self, step_type, settings, inputs):
        result = self.steps.run(step_type.workload, settings, step_type.outputs, inputs)
        assert result.outcome == "succeeded", result.message
        return result.outputs[step_type.outputs[0]]

    def folder_with(self, name, content):
        (folder := self.steps.folder / uuid.uuid4().hex).mkdir()
        (folder / name).write_bytes(content)
        return self.steps.artifact(folder)

    def run(self, *arguments, on=None, stop_at_check=None, stop_after_step=None, upload_seconds=0, **fields):
        """`on` is a pool of ranks."""
        context = self.steps.context(*arguments, **fields)
        if on:
            return on.run(context, stop_after_step, upload_seconds)
        looks = stop_at(context, stop_at_check, stop_after_step)
        result = run_attempt(context)
        self.checks = len(looks)
        return result


def untimed(rows):
    return [{name: value for name, value in row.items() if "seconds" not in name.lower()} for row in rows]
