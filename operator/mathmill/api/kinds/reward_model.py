from typing import Annotated, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from mathmill.api.base import Json, Schema, cluster_rules
from mathmill.api.generation import DatasetReferences
from mathmill.api.policies import Posing, SampleSettings
from mathmill.api.resource import Needs, Reference, Spec
from mathmill.api.rewards import StrictFormat, Supervision
from mathmill.api.training import Optimizer

_ONE_START = ("has(self.model) != has(self.previous)", "takes either model or previous")
_HAS_LABELS = (
    "has(self.policy) || size(self.?labels.orValue([])) > 0",
    "needs labels, or a policy to sample",
)
_POLICY_HAS_PROBLEMS = (
    "size(self.?problems.orValue([])) > 0 ? has(self.policy) : !has(self.policy) || has(self.previous)",
    "policy and problems go together",
)


class Labelling(Schema):
    """How many of a policy's outputs are labelled."""

    questions: PositiveInt | None = None
    """Questions to sample on, which each version draws afresh; by default, all."""
    samples: PositiveInt = 16
    """Outputs for each question."""
    continuations: PositiveInt = 8
    """For process labels: a step is good if any of this many continuations reaches the right answer."""


class RewardOptimizer(Optimizer):
    """AdamW, and the schedule of its rate."""

    learning_rate: PositiveFloat = 2e-5
    """The peak rate."""


class RewardTraining(Schema):
    """How a version of a reward model is made."""

    labelling: Labelling = Labelling()
    """How many of the policy's outputs are labelled."""
    replay: float = Field(0.1, ge=0, le=0.9)
    """After an earlier version: the share of the training rows that comes from earlier labels."""
    epochs: PositiveFloat = 1
    """Passes over the training rows."""
    batch_size: PositiveInt = 256
    """Solutions in each optimiser step."""
    optimizer: RewardOptimizer = RewardOptimizer()
    """The optimiser."""


class Stepping(Schema):
    """What a reward model scores."""

    supervision: Supervision = "outcome"
    """Whether it scores a whole output, or each of its steps."""
    step_separators: list[Annotated[str, Field(min_length=1, max_length=32)]] = Field(
        ["\n", "。"], min_length=1, max_length=16
    )
    """A step of an output ends after any of these."""


class RewardModelSettings(RewardTraining, Posing, Stepping):
    """The settings of the `train` step, which a later version inherits."""

    answer_format: StrictFormat = "boxed"
    """Where a sampled output's answer must stand: in the last `\\boxed{}`, or as the last number."""
    held_out: float = Field(0.1, ge=0, le=0.5)
    """The share of the questions that are reported on, and that no version trains on."""


class LabelSettings(SampleSettings, Stepping):
    """The settings of the `label` step."""

    questions: PositiveInt | None = None
    continuations: PositiveInt = 8
    version: int = 0
    """How many versions came before."""


class ReplaySettings(Schema):
    """The settings of the `replay` step."""

    share: float
    held_out: float
    supervision: Supervision
    seed: int


class RewardModelSpec(RewardModelSettings, Spec):
    """Trains an outcome or process reward model, on a policy's labelled outputs or the user's labels."""

    model_config = ConfigDict(json_schema_extra=cluster_rules(_ONE_START, _HAS_LABELS, _POLICY_HAS_PROBLEMS))

    kind = "RewardModelRun"
    outputs = ("reward-model", "labels", "metrics", "report", "replay")

    model: Annotated[Reference | None, Needs("model")] = None
    """The language model to start from."""
    previous: Annotated[Reference | None, Needs("reward-model")] = None
    """Instead of `model`: the version to train further. Settings that are not stated are taken from it."""
    policy: Annotated[Reference | None, Needs("model")] = None
    """The model whose outputs are sampled and labelled."""
    problems: DatasetReferences = Field([], max_length=64)
    """What the policy is asked; by default, what it was asked for `previous`."""
    labels: Annotated[list[Reference], Needs("dataset", "labels")] = Field([], max_length=64)
    """Labelled solutions of the user's own."""

    def stated(self, *, exclude: set[str] | None = None) -> Json:
        """After a previous version even a default says something, since it overrides what is inherited."""
        if self.previous is None:
            return super().stated(exclude=exclude)
        return self.model_dump(mode="json", exclude_unset=True, exclude=exclude)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        for is_broken, (_, message) in (
            (bool(self.model) == bool(self.previous), _ONE_START),
            (not (self.policy or self.labels), _HAS_LABELS),
            (not self.policy if self.problems else self.policy and not self.previous, _POLICY_HAS_PROBLEMS),
        ):
            if is_broken:
                raise ValueError(message)
        return self
