"""A fixed policy's judged outputs for many problems, written to a journal a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack

from mathmill.api.base import Json
from mathmill.api.policies import SampleSettings
from mathmill.api.proofs import Isabelle
from mathmill_workloads.distributed.group import join
from mathmill_workloads.judging import Judge
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.runtime.checkpoints import Checkpoints, State
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sampling import derive_seeds
from mathmill_workloads.sampling.backends import fixed_backend
from mathmill_workloads.solving import Solution, Solver

Solved = tuple[Problem, list[Solution]]


class Survey(ExitStack):
    def __init__(self, context: StepContext, settings: SampleSettings, journal: str) -> None:
        super().__init__()
        self._context, self._settings, self._journal = context, settings, journal
        placement = join(context, settings.precision)
        context.report_activity("loading the model")
        folder = ModelFolder(policy := context.input("policy"))
        self.prompter = Prompter(folder, settings.prompt, settings.sampling.max_tokens, settings.mode)
        self.problems = [one for dataset in context.inputs("problems") for one in self.prompter.read(dataset)]
        self.judge = Judge(context, settings.mode, settings.answer_format, settings.programs, Isabelle())
        self.enter_context(self.judge)
        backend = fixed_backend(context, policy, placement, self.prompter.longest, self)
        self.solver = Solver(context, backend, self.prompter, self.judge)

    def run(
        self, problems: Sequence[Problem], rows_of: Callable[[list[Solved]], Iterable[Json]], *salt: int | str
    ) -> Iterator[Json]:
        """Goes on from wherever it stopped. Gives all the journal's rows, on the first rank."""
        context, settings, seed = self._context, self._settings, self._context.description.seed
        self.judge.prepare(problems)
        (checkpoints := Checkpoints(context, [self._journal], State())).restore()
        size = max(1, self.solver.chunk_size // settings.samples)
        context.report_progress(checkpoints.position, len(problems))
        with checkpoints.saving_on_stop():
            for start in range(checkpoints.position, len(problems), size):
                chunk = problems[start : start + size]
                seeds = [derive_seeds(settings.samples, seed, *salt, start + at) for at in range(len(chunk))]
                groups = self.solver.solve(chunk, seeds, settings.sampling.temperature)
                # Listed first, since making the rows may stop, and needs every rank.
                checkpoints.journals.append(
                    self._journal, list(rows_of(list(zip(chunk, groups, strict=True))))
                )
                checkpoints.position += len(chunk)
                context.report_progress(checkpoints.position, len(problems))
                if checkpoints.position < len(problems):
                    checkpoints.save_if_due()
        return checkpoints.journals.rows(self._journal)
