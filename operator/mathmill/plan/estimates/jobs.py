"""What each type of step does with models, in the terms that decide its size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from mathmill.api.generation import Precision
from mathmill.api.kinds.evaluation import EvalStepSettings
from mathmill.api.kinds.grpo import GRPOStepSettings
from mathmill.api.kinds.policy import SAMPLED_ONCE, PolicyRunSettings
from mathmill.api.kinds.pretrain import PretrainStepSettings
from mathmill.api.kinds.reward_model import LabelSettings, RewardModelSettings
from mathmill.api.kinds.sft import SFTStepSettings
from mathmill.api.policies import Lora, PolicySettings, SampleSettings
from mathmill.plan.estimates.inputs import FP32, Inputs, Model
from mathmill.plan.steps import Product, Step

# Assumed, since only a workload can tokenise.
PROMPT_TOKENS, FEW_SHOT_TOKENS = 512, 2048
# In a journal: an output's text, by the token; its ids, where those are kept; and its other fields.
TEXT_BYTES, ID_BYTES, ROW_BYTES = 4, 7, 200


@dataclass(frozen=True)
class Job:
    model: Model
    precision: Precision
    longest: int
    """The tokens of its longest sequence."""
    batch_tokens: int = 0
    """The most in an optimiser step. 0 if it trains nothing."""
    whole_sequences: int = 1
    """So many must share a micro-batch."""
    has_equal_lengths: bool = False
    is_scorer: bool = False
    """Whether it trains a reward model, which has no logits, and no checkpoint among its outputs."""
    may_adapt: bool = False
    lora: Lora | None = None
    has_reference: bool = False
    reward_model: Model | None = None
    value_model: Model | None = None
    samples: bool = False
    fetched_bytes: int = 0
    """Of its inputs, other than models and checkpoints."""
    journal_bytes: int | None = 0
    """None if that depends on a data set of unknown size."""

    @property
    def trains(self) -> bool:
        return self.batch_tokens > 0

    @property
    def value_bytes(self) -> int:
        """In its arithmetic, on a GPU."""
        return FP32 if self.precision == "fp32" else FP32 // 2

    @property
    def fewest_tokens(self) -> int:
        """In a micro-batch."""
        return self.whole_sequences * self.longest

    @property
    def is_fast(self) -> bool:
        return self.model.shape.is_fast(self.longest)

    @property
    def is_fused(self) -> bool:
        return self.is_fast and self.model.shape.family.is_fused

    @property
    def trained_parameters(self) -> int:
        if self.lora:
            return self.model.shape.adapter_parameters(self.lora)
        return self.model.saved(as_scorer=self.is_scorer).parameters * self.trains


def job_of(step: Step, inputs: Inputs) -> Job:
    """Raises UnknownModelError."""
    job = _JOBS[step.type.name](step, inputs, inputs.start_of(step))
    fetched = _given(step, "problems", "held-out", "benchmark", "samples", "labels", "replay", "rollouts")
    return replace(job, fetched_bytes=inputs.stored_bytes(fetched))


def _pretraining(step: Step, inputs: Inputs, model: Model) -> Job:
    settings = PretrainStepSettings.model_validate(step.settings)
    return Job(
        model, settings.precision, settings.context_length, settings.batch_tokens, has_equal_lengths=True
    )


def _fine_tuning(step: Step, inputs: Inputs, model: Model) -> Job:
    settings = SFTStepSettings.model_validate(step.settings)
    return Job(model, settings.precision, settings.context_length, settings.batch_tokens)


def _reward_training(step: Step, inputs: Inputs, model: Model) -> Job:
    settings = RewardModelSettings.model_validate(step.settings)
    longest = PROMPT_TOKENS + settings.sampling.max_tokens
    batch = settings.batch_size * longest
    return Job(model, settings.precision, longest, batch, is_scorer=True)


def _grpo(step: Step, inputs: Inputs, model: Model) -> Job:
    settings = GRPOStepSettings.model_validate(step.settings)
    return _online(step, inputs, model, settings, batches=1 + settings.dynamic_sampling)


def _policy_training(step: Step, inputs: Inputs, model: Model) -> Job:
    settings = PolicyRunSettings.model_validate(step.settings)
    job = _online(step, inputs, model, settings)
    if settings.method in SAMPLED_ONCE:
        job = replace(job, samples=settings.held_out is not None, journal_bytes=0)
    return replace(
        job,
        whole_sequences=2 if settings.method == "dpo" else 1,
        value_model=model.saved(as_scorer=True) if settings.method == "ppo" else None,
    )


def _online(step: Step, inputs: Inputs, model: Model, settings: PolicySettings, batches: int = 1) -> Job:
    longest, questions = PROMPT_TOKENS + settings.sampling.max_tokens, inputs.rows(_given(step, "problems"))
    if settings.steps:
        questions = math.ceil(settings.steps / settings.updates_per_round) * settings.questions_per_step
    return Job(
        model,
        settings.precision,
        longest,
        settings.questions_per_step * settings.group_size * longest,
        may_adapt=True,
        lora=settings.lora,
        has_reference=bool(_given(step, "reference")),
        reward_model=next(map(inputs.reward_model, _given(step, "reward-model")), None),
        samples=True,
        journal_bytes=_journal(questions, batches * settings.group_size, settings.sampling.max_tokens),
    )


def _sampling(step: Step, inputs: Inputs, model: Model) -> Job:
    settings, questions = SampleSettings.model_validate(step.settings), inputs.rows(_given(step, "problems"))
    tokens = settings.sampling.max_tokens
    journal = _journal(questions, settings.samples, tokens, TEXT_BYTES + ID_BYTES)
    return Job(model, settings.precision, PROMPT_TOKENS + tokens, samples=True, journal_bytes=journal)


def _labelling(step: Step, inputs: Inputs, model: Model) -> Job:
    settings = LabelSettings.model_validate(step.settings)
    limits = settings.questions, inputs.rows(_given(step, "problems"))
    tokens = settings.sampling.max_tokens
    journal = _journal(min(filter(None, limits), default=None), settings.samples, tokens)
    return Job(model, settings.precision, PROMPT_TOKENS + tokens, samples=True, journal_bytes=journal)


def _evaluation(step: Step, inputs: Inputs, model: Model) -> Job:
    settings = EvalStepSettings.model_validate(step.settings)
    tokens, prompt = settings.sampling.max_tokens, FEW_SHOT_TOKENS if settings.shots else PROMPT_TOKENS
    journal = _journal(inputs.rows(_given(step, "benchmark")), settings.samples + 1, tokens)
    return Job(model, settings.precision, prompt + tokens, samples=True, journal_bytes=journal)


def _journal(questions: int | None, outputs: int, tokens: int, token_bytes: int = TEXT_BYTES) -> int | None:
    """As if every output ran to the limit."""
    return questions and questions * outputs * (tokens * token_bytes + ROW_BYTES)


def _given(step: Step, *roles: str) -> list[Product]:
    return [given for role, given in step.inputs if role in roles]


_JOBS: dict[str, Callable[[Step, Inputs, Model], Job]] = {
    "pretrain": _pretraining,
    "sft": _fine_tuning,
    "reward-model": _reward_training,
    "grpo": _grpo,
    **dict.fromkeys(("rft", "online-rft", "dpo", "ppo"), _policy_training),
    "sample-outputs": _sampling,
    "label-outputs": _labelling,
    "evaluate": _evaluation,
}
