"""The methods that train on outputs that were sampled once. Only their places in the file stay in memory."""

import json
from collections.abc import Callable, Sequence
from itertools import chain

from mathmill.api.base import Json, Metrics
from mathmill.api.errors import InputError
from mathmill_workloads.models.backbone import Example
from mathmill_workloads.models.batching import deal
from mathmill_workloads.models.tokenizer import read_json
from mathmill_workloads.policies.rollout import Rollout, tokens_in
from mathmill_workloads.policies.sample import SAMPLER_FILE
from mathmill_workloads.policies.workshop import Workshop
from mathmill_workloads.training.method import Batch
from mathmill_workloads.training.order import shuffled_index
from mathmill_workloads.training.updater import Shares


class Stored:
    """The groups of a `sample` step. A rollout's advantage is 1 if it is right, and else 0."""

    def __init__(self, workshop: Workshop) -> None:
        self._workshop, self._tokenizer = workshop, workshop.start.tokenizer
        folder = workshop.context.input("rollouts").folder
        self._file = workshop.enter_context((folder / "rollouts.jsonl").open("rb"))
        self._keeps_ids = read_json(folder / SAMPLER_FILE)["vocabulary"] == self._tokenizer.vocabulary
        self._offsets = [0]
        for line in self._file:
            self._offsets.append(self._offsets[-1] + len(line))

    def group(self, number: int) -> list[Rollout]:
        """For the problem of this number."""
        workshop = self._workshop
        self._file.seek(self._offsets[number])
        (prompt,) = workshop.prompter.encode([workshop.problems[number]])
        rollouts = []
        for output in json.loads(self._file.readline())["outputs"]:
            tokens, from_tools = self._tokens_of(output)
            if len(tokens) > workshop.prompter.max_tokens:
                message = (
                    "Outputs that are longer than spec.sampling.maxTokens in the policy's tokens are left out"
                )
                workshop.context.warn("too long", message)
            elif tokens:
                rollouts.append(Rollout(prompt, tokens, float(output["correct"]), from_tools=from_tools))
        return rollouts

    def _tokens_of(self, output: Json) -> tuple[tuple[int, ...], list[int]]:
        if self._keeps_ids:
            return tuple(output["tokenIds"]), output.get("fromTools", [])
        pieces = self._tokenizer.encode_written(output.get("pieces", [output["response"]]))
        is_tools = chain.from_iterable([number % 2] * len(piece) for number, piece in enumerate(pieces))
        ending = [] if output["cutOff"] or self._tokenizer.eos is None else [self._tokenizer.eos]
        return (*chain.from_iterable(pieces), *ending), [at for at, flag in enumerate(is_tools) if flag]


class Offline[ExampleT: Example]:
    journals: Sequence[str] = ()

    def __init__(
        self,
        workshop: Workshop,
        choose: Callable[[list[Rollout]], list[ExampleT]],
        loss: Callable[[Sequence[ExampleT], Batch[ExampleT]], Shares],
        *,
        needs: str,
        counts_all: bool,
    ) -> None:
        """`choose` makes a group's examples. With `counts_all`, the loss is a mean over all its outputs."""
        self._workshop, self._choose, self._loss, self._counts_all = workshop, choose, loss, counts_all
        self._stored, self._questions_used, self.usable = Stored(workshop), 0, list[int]()
        for number in range(len(workshop.problems)):
            workshop.context.report_activity(f"reading the outputs for problem {number + 1}")
            self.usable += [number] * bool(choose(self._stored.group(number)))
        if not self.usable:
            raise InputError(
                f"no question got {needs}, so there is nothing to train on. "
                "See the `rollouts` output, then raise spec.groupSize or change spec.prompt or the problems"
            )

    def batch(self, step: int) -> Batch[ExampleT]:
        workshop, first = self._workshop, self._questions_used
        context, settings = workshop.context, workshop.settings
        positions = range(first, first + settings.questions_per_step)
        numbers = (
            self.usable[shuffled_index(at, len(self.usable), context.description.seed)] for at in positions
        )
        examples = [one for number in numbers for one in self._choose(self._stored.group(number))]
        own = deal(examples, context.ranks)
        workshop.add_reference_log_probs(own, temperature=1)
        rollouts = [one for example in examples for one in example.members if isinstance(one, Rollout)]
        figures = tokens_in(rollouts) | {
            "samples": len(rollouts),
            "epochs": positions.stop / len(self.usable),
        }
        return Batch(
            own, len(positions) * settings.group_size if self._counts_all else len(examples), figures
        )

    def loss(self, part: Sequence[ExampleT], whole: Batch[ExampleT]) -> Shares:
        return self._loss(part, whole)

    def after_step(self, row: Metrics) -> Metrics:
        self._questions_used += self._workshop.settings.questions_per_step
        return {name: row[name] for name in ("loss", "pairAccuracy", "epochs") if name in row}

    def state(self) -> Json:
        return self._workshop.identity | {"questionsUsed": self._questions_used}

    def restore(self, state: Json) -> None:
        self._workshop.require_same_method(state)
        self._questions_used = state["questionsUsed"]
