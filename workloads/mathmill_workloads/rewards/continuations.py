"""Labels steps as Math-Shepherd does: one is good if a continuation from it reaches the right answer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil

from mathmill.api.kinds.reward_model import LabelSettings
from mathmill_workloads.grading import Verdict
from mathmill_workloads.models.prefix_tree import Tokens
from mathmill_workloads.problems import Problem
from mathmill_workloads.rewards.steps import aligned_steps
from mathmill_workloads.sampling import derive_seeds
from mathmill_workloads.solving import Solution
from mathmill_workloads.survey import Solved, Survey
from mathmill_workloads.writing import Opening, Output

# Chunks' worth of continuations in one call to the solver, which holds them all in memory.
CHUNKS_A_CALL = 2


@dataclass
class Trial:
    """What is known about the continuations of one opening."""

    problem: Problem
    opening: Opening
    seeds: list[int]
    """Of those not yet drawn."""
    is_good: bool | None = False
    """None if the grader failed on one, and no other was right."""

    def hear(self, verdicts: Iterable[Verdict]) -> None:
        for verdict in verdicts:
            if verdict.correct:
                self.is_good, self.seeds = True, []
            elif verdict.error and not self.is_good:
                self.is_good = None


class StepLabeller:
    def __init__(self, survey: Survey, settings: LabelSettings, seed: int) -> None:
        self._solver, self._tokenizer = survey.solver, survey.prompter.tokenizer
        self._settings, self._seed = settings, seed

    def label(self, chunk: list[Solved]) -> Iterator[tuple[Problem, Solution, list[str], list[bool]]]:
        """Each solution with its steps and their labels, unless the grader's failure leaves one unknown."""
        trials, stepped = dict[tuple[int, Tokens], Trial](), []
        for number, (problem, group) in enumerate(chunk):
            for solution in (one for one in group if not one.verdict.error):
                steps, openings = self._steps_of(solution.output)
                for opening in openings:
                    if (number, opening.tokens) not in trials:
                        trials[number, opening.tokens] = self._trial(problem, opening, group)
                stepped.append((problem, solution, steps, [trials[number, one.tokens] for one in openings]))
        self._settle(list(trials.values()))
        for problem, solution, steps, own in stepped:
            labels = [trial.is_good for trial in own if trial.is_good is not None]
            if len(labels) == len(own):
                yield problem, solution, steps, labels + [solution.verdict.correct] * (len(steps) - len(own))

    def _steps_of(self, output: Output) -> tuple[list[str], list[Opening]]:
        """A step that ends with the output has no opening, since nothing can follow it."""
        steps, ends = aligned_steps(self._tokenizer, output.tokens, self._settings.step_separators)
        openings = (Opening.through(output, end) for end in ends)
        return steps, [opening for opening in openings if opening.length < len(output.tokens)]

    def _trial(self, problem: Problem, opening: Opening, group: Sequence[Solution]) -> Trial:
        """The problem's outputs that begin with the opening are continuations of it, and count as such."""
        settings, tokens = self._settings, opening.tokens
        known = [one.verdict for one in group if one.output.tokens[: len(tokens)] == tokens]
        # Seeds come from the content alone, so a label does not depend on how the work is cut up.
        (own,) = derive_seeds(1, self._seed, settings.version, problem.question, *tokens)
        trial = Trial(problem, opening, derive_seeds(settings.continuations - len(known), own))
        trial.hear(known)
        return trial

    def _settle(self, trials: Sequence[Trial]) -> None:
        """Draws in waves, each twice the last, so that a good step costs few continuations."""
        capacity, each = CHUNKS_A_CALL * self._solver.chunk_size, 0
        while trials := [trial for trial in trials if trial.seeds]:
            # A wave that leaves the sampler nearly empty takes as long as a fuller one.
            each = max(2 * each, 2, self._solver.chunk_size // len(trials))
            calls = ceil(sum(len(trial.seeds[:each]) for trial in trials) / capacity)
            size = ceil(len(trials) / calls)
            # Neighbours are nested or share a question, so one call reads their common tokens once.
            for start in range(0, len(trials), size):
                self._draw(trials[start : start + size], each)

    def _draw(self, trials: Sequence[Trial], each: int) -> None:
        groups = self._solver.solve(
            [trial.problem for trial in trials],
            [trial.seeds[:each] for trial in trials],
            self._settings.sampling.temperature,
            openings=[trial.opening for trial in trials],
        )
        for trial, group in zip(trials, groups, strict=True):
            del trial.seeds[:each]
            trial.hear(solution.verdict for solution in group)
