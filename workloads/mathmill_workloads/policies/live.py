"""Sampling the policy that is being trained, and making sure that the sampler has its weights."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager

import torch

from mathmill.api.errors import MathmillError
from mathmill_workloads.judging import Judge
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.policies.rollout import Rollout, per_token, sampler_gap
from mathmill_workloads.problems import Problem
from mathmill_workloads.prompting.prompter import Prompter
from mathmill_workloads.sampling import Decoding, Request
from mathmill_workloads.sampling.backends import BuiltIn, uses_vllm
from mathmill_workloads.sampling.vllm_engine.backend import Vllm
from mathmill_workloads.solving import Part, Solution, Solver
from mathmill_workloads.training.learner import Learner
from mathmill_workloads.training.updater import Shares

# The mean gap in log-probs, at temperature 1, that rounding cannot explain.
LARGEST_GAP = {torch.float32: 0.02, torch.bfloat16: 0.25}
PROBE_OUTPUTS, PROBE_TOKENS = 16, 32


class LivePolicy(ExitStack):
    """Every rank makes the same calls."""

    def __init__(
        self,
        learner: Learner[LanguageModel],
        whole_model: Callable[[], LanguageModel],
        prompter: Prompter,
        judge: Judge,
        temperature: float,
    ) -> None:
        super().__init__()
        self._learner, self._prompter, self._temperature = learner, prompter, temperature
        context, placement = learner.context, learner.model.placement
        # Entered first, so that the engines end before it is waited for.
        self._background = self.enter_context(ThreadPoolExecutor(1))
        self._running: list[Future[Part]] = []
        self._backend: Vllm | BuiltIn
        if uses_vllm(context, placement):
            vllm = Vllm(context, context.input("policy"), placement, prompter.longest, is_trained=True)
            self._backend = self.enter_context(vllm)
        else:
            self._backend = BuiltIn(context, whole_model())
        self.is_vllm = isinstance(self._backend, Vllm)
        self._has_own_weights = self.is_vllm or learner.updater.divides_weights
        self.solver = Solver(context, self._backend, prompter, judge)
        self.transfer_seconds = 0.0

    @contextmanager
    def up_to_date(self) -> Iterator[None]:
        """Inside, the sampler is awake and has the present weights."""
        wait(self._running)
        backend, learner, began = self._backend, self._learner, time.perf_counter()
        if isinstance(backend, Vllm):
            backend.load(learner.model.network, learner.plain_weights())
        elif self._has_own_weights:
            learner.copy_weights_to(backend.model)
        self.transfer_seconds = time.perf_counter() - began
        yield
        if isinstance(backend, Vllm):
            began = time.perf_counter()
            backend.rest()
            self.transfer_seconds += time.perf_counter() - began

    def solve_ahead(
        self, problems: Sequence[Problem], seeds: Sequence[Sequence[int]]
    ) -> Callable[[], list[list[Solution]]]:
        """Gives what waits for the solutions. Only engines with devices of their own work meanwhile."""
        if self._has_own_weights:
            self._probe(problems)
        if not (isinstance(self._backend, Vllm) and self._backend.is_apart):
            solutions = self.solver.solve(problems, seeds, self._temperature)
            return lambda: solutions
        running = self._background.submit(self.solver.own_part(problems, seeds, self._temperature))
        self._running = [running]
        return lambda: self.solver.collect(running.result, seeds)

    @torch.no_grad()
    def gap_over(self, rollouts: Sequence[Rollout]) -> float:
        """The mean, over every rank's outputs, of how far the sampler's log-probs are from the policy's."""

        def score(part: Sequence[Rollout]) -> Shares:
            log_probs = self._learner.model.log_probs(part, self._temperature)
            weights = per_token(log_probs, part, Rollout.token_weights)
            return {"gap": (weights * sampler_gap(log_probs, part)).sum()}

        total = self._learner.sum_over(rollouts, score, "checking the sampler")["gap"]
        return total / sum(self._learner.context.ranks.gather(len(rollouts)))

    def require_fresh(self, gap: float) -> None:
        """Given the gap on outputs that the present weights should have drawn."""
        largest = LARGEST_GAP[self._backend.placement.dtype] / min(1, self._temperature)
        if self._has_own_weights and gap > largest:
            raise MathmillError(
                f"the sampler has stale weights: its log-probs are {gap:.3g} from the trainer's on average, "
                f"where rounding explains at most {largest:.3g}. Nothing that was learnt from them is kept. "
                "If vLLM does not compute this model faithfully, set spec.compute.sampler.backend to builtin"
            )

    def _probe(self, problems: Sequence[Problem]) -> None:
        """The policy will have moved when it scores these problems' outputs, so the two are compared now."""
        prompter, ranks = self._prompter, self._learner.context.ranks
        (prompt,), limit = prompter.encode(problems[:1]), min(PROBE_TOKENS, prompter.max_tokens)
        decoding = Decoding(limit, prompter.tokenizer.stop_tokens, self._temperature)
        request = Request(prompt, self._backend.share(range(PROBE_OUTPUTS * ranks.count)))
        # It is too short to be worth stopping, which every rank would have to agree on.
        (drawn,) = self._backend.sampler(lambda _: None).sample([request], decoding)
        self.require_fresh(self.gap_over([Rollout(prompt, one.tokens, 0.0, one.log_probs) for one in drawn]))
