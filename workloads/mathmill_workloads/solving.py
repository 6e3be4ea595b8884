"""A model's graded solutions to problems: the part that training and evaluation share."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mathmill.api.base import Json
from mathmill_workloads.grading import AnswerFormat, Grader, Verdict
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sampling import Completion, Decoding, Request, sampler_for

GRADER_FAILED = "The grader failed on some answers. They count as wrong, and `graderErrors` counts them."
NO_ANSWER = Verdict(correct=False, extracted=None)


@dataclass(frozen=True)
class Solution:
    prompt: Tokens
    completion: Completion
    text: str
    verdict: Verdict

    def row(self) -> Json:
        return {
            "response": self.text,
            "extracted": self.verdict.extracted,
            "correct": self.verdict.correct,
            "tokens": len(self.completion.tokens),
            "cutOff": self.completion.cut_off,
        } | ({"graderError": self.verdict.error} if self.verdict.error else {})


class Solver:
    def __init__(
        self,
        context: StepContext,
        model: LanguageModel,
        prompter: Prompter,
        grader: Grader,
        answer_format: AnswerFormat,
    ) -> None:
        self.model = model
        self._context = context
        self._prompter = prompter
        self._grader = grader
        self._answer_format = answer_format
        self._sampler = sampler_for(model, context.description.compute.sampling_batch_tokens, self._on_token)
        self.sampling_seconds = self.grading_seconds = 0.0

    def solve(
        self,
        problems: Sequence[Problem],
        seeds: Sequence[Sequence[int]],
        temperature: float,
        top_p: float = 1.0,
    ) -> list[list[Solution]]:
        """For each problem, a solution for each of its seeds."""
        began, tokenizer = time.perf_counter(), self._prompter.tokenizer
        prompts = self._prompter.encode(problems)
        decoding = Decoding(self._prompter.max_tokens, tokenizer.stop_tokens, temperature, top_p)
        groups = self._sampler.sample([Request(*pair) for pair in zip(prompts, seeds, strict=True)], decoding)
        sampled = time.perf_counter()

        owners = [owner for owner, group in enumerate(groups) for _ in group]
        completions = [completion for group in groups for completion in group]
        texts = tokenizer.decode([completion.tokens for completion in completions])
        verdicts = self._grade([problems[owner].answer for owner in owners], texts, completions)
        solutions: list[list[Solution]] = [[] for _ in problems]
        for owner, completion, text, verdict in zip(owners, completions, texts, verdicts, strict=True):
            solutions[owner].append(Solution(prompts[owner], completion, text, verdict))
        self.sampling_seconds, self.grading_seconds = sampled - began, time.perf_counter() - sampled
        return solutions

    def warn_of_errors(self, verdicts: Iterable[Verdict]) -> None:
        if error := next((verdict.error for verdict in verdicts if verdict.error), None):
            self._context.warn("grader", f"{GRADER_FAILED} The first: {error}")

    def _grade(self, answers: list[str], texts: list[str], completions: list[Completion]) -> list[Verdict]:
        # What comes last in an output that was cut off is an accident, so the strict formats find no answer.
        graded = [
            at for at, one in enumerate(completions) if self._answer_format == "lenient" or not one.cut_off
        ]
        found = self._grader.grade([(answers[at], texts[at]) for at in graded], self._answer_format)
        self.warn_of_errors(found)
        verdicts = dict(zip(graded, found, strict=True))
        return [verdicts.get(at, NO_ANSWER) for at in range(len(completions))]

    def _on_token(self, position: int) -> None:
        self._context.raise_if_stopping()
        self._context.report_activity(f"sampling token {position + 1}/{self._prompter.max_tokens}")
