"""Which back end samples in a step, and how its ranks share the work."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from typing import Protocol

from mathmill.api.errors import missing_extra
from mathmill_workloads.models.device import Placement
from mathmill_workloads.models.folder import ModelFolder
from mathmill_workloads.models.language_model import LanguageModel
from mathmill_workloads.runtime.context import Input, StepContext, log
from mathmill_workloads.sampling import Sampler, sampler_for
from mathmill_workloads.sampling.vllm_engine.backend import Vllm


class Backend(Protocol):
    placement: Placement

    def sampler(self, on_token: Callable[[int], None]) -> Sampler:
        """`on_token` hears how far sampling has come, and may raise to stop it."""

    def share[ItemT](self, items: Sequence[ItemT]) -> Sequence[ItemT]:
        """This rank's run of the outputs to sample."""


class BuiltIn:
    def __init__(self, context: StepContext, model: LanguageModel) -> None:
        self._context, self.model, self.placement = context, model, model.placement

    def sampler(self, on_token: Callable[[int], None]) -> Sampler:
        return sampler_for(self.model, self._context.description.compute.sampling_batch_tokens, on_token)

    def share[ItemT](self, items: Sequence[ItemT]) -> Sequence[ItemT]:
        return self._context.ranks.share(items)


def uses_vllm(context: StepContext, placement: Placement) -> bool:
    settings = context.description.compute.sampler
    if settings.backend == "builtin" or (settings.backend == "auto" and placement.on_cpu):
        return False
    if find_spec("vllm"):
        return True
    if settings.needs_vllm:
        raise missing_extra("vllm", "vllm")
    log.warning("The built-in sampler is used, since %s", missing_extra("vllm", "vllm"))
    return False


def fixed_backend(
    context: StepContext, model: Input, placement: Placement, longest: int, stack: ExitStack
) -> Backend:
    """For a model that is not trained. It lasts as long as the stack."""
    if uses_vllm(context, placement):
        return stack.enter_context(Vllm(context, model, placement, longest, is_trained=False))
    return BuiltIn(context, ModelFolder(model).load(placement, longest, weights=placement.dtype))
