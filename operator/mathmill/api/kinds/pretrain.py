from typing import Annotated, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from mathmill.api.base import Schema, cluster_rules
from mathmill.api.generation import ModelReference, Precision
from mathmill.api.resource import Needs, Reference, Spec
from mathmill.api.training import Keep, Optimizer, Schedule, Stretch

CONTEXT_LENGTH, BATCH_TOKENS, WARMUP_STEPS = 4096, 2560 * 4096, 2000
TEXT = Needs("dataset", "documents", alternative=("CorpusIteration", "corpus"))

_CONTEXT, _BATCH = (
    f"self.?contextLength.orValue({CONTEXT_LENGTH})",
    f"self.?batchTokens.orValue({BATCH_TOKENS})",
)
_HAS_LENGTH = (
    "has(self.mix) == has(self.tokens) && has(self.mix) != has(self.stages)",
    "needs mix and tokens, or else stages",
)
_BATCH_FITS = (f"{_BATCH} >= {_CONTEXT}", "batchTokens is less than contextLength")
_WARMUP_FITS = (
    f"{_BATCH} < {_CONTEXT} || self.?optimizer.?warmupSteps.orValue({WARMUP_STEPS}) <= "
    "(has(self.stages) ? self.stages.map(stage, stage.tokens) : [self.?tokens.orValue(1)])"
    f".map(tokens, (tokens - 1) / ({_BATCH} / {_CONTEXT} * {_CONTEXT}) + 1).sum()",
    "optimizer.warmupSteps is more than the run's steps",
)
_HAS_WEIGHT = ("self.exists(source, source.?weight.orValue(1.0) > 0.0)", "needs a weight above 0")


class Ingredient(Reference):
    """A `Dataset` of documents, or a `CorpusIteration`."""

    weight: NonNegativeFloat = 1
    """Its part of the tokens, relative to the other weights. At 0, only its held-out loss is measured."""

    @property
    def identity(self) -> tuple[str, str | None]:
        return self.kind, self.digest


Ingredients = Field(min_length=1, max_length=64, json_schema_extra=cluster_rules(_HAS_WEIGHT))


class Stage(Schema):
    """A part of a run, with a mix of its own."""

    tokens: PositiveInt
    """Its length, which is rounded up to whole batches."""
    mix: Annotated[list[Ingredient], TEXT, Ingredients]
    """What it trains on."""


class HeldOut(Schema):
    """Each source's loss on documents that are never trained on."""

    tokens: PositiveInt | None = None
    """The most tokens of each source to measure it on; by default, a batch's."""
    every: PositiveInt | None = None
    """Steps between measurements; by default, a tenth of the run. Its start and stages' ends count too."""


class PretrainOptimizer(Optimizer):
    """AdamW, and the schedule of its rate."""

    learning_rate: PositiveFloat = 4.2e-4
    """The peak rate."""
    warmup_steps: NonNegativeInt = WARMUP_STEPS
    """Steps over which the rate rises linearly to its peak."""
    schedule: Schedule = Field("step", description=Optimizer.model_fields["schedule"].description)
    weight_decay: NonNegativeFloat = 0.1
    """Decoupled weight decay, on matrices only."""


class PretrainSettings(Schema):
    """How a model is pretrained."""

    context_length: PositiveInt = CONTEXT_LENGTH
    """Tokens in a sequence."""
    batch_tokens: PositiveInt = BATCH_TOKENS
    """Tokens in an optimiser step, over all devices. It is rounded down to whole sequences."""
    optimizer: PretrainOptimizer = PretrainOptimizer()
    """The optimiser. One schedule spans all the stages."""
    held_out: HeldOut = HeldOut()
    """How held-out loss is measured."""
    precision: Precision = "auto"
    """The arithmetic: `auto` is bf16 on a GPU and fp32 on a CPU. Master weights are always fp32."""

    @property
    def sequences(self) -> int:
        return self.batch_tokens // self.context_length

    def steps_for(self, tokens: int) -> int:
        return -(-tokens // (self.sequences * self.context_length))


class StageSettings(Schema):
    steps: PositiveInt
    weights: list[float]
    """One for each source of the run."""


class PretrainStepSettings(PretrainSettings, Stretch):
    """The settings of a `train` step."""

    names: list[str]
    """The sources' names, which the metrics hold and the fingerprint must therefore hash."""
    stages: list[StageSettings]


class PretrainSpec(PretrainSettings, Spec):
    """Trains a model to predict the next token, on a weighted mix of corpora."""

    model_config = ConfigDict(json_schema_extra=cluster_rules(_HAS_LENGTH, _BATCH_FITS, _WARMUP_FITS))

    kind = "PretrainRun"
    outputs = ("model", "metrics", "checkpoint")

    model: ModelReference
    """The model to start from. One that was imported with `configOnly` starts from random weights."""
    mix: Annotated[list[Ingredient], TEXT, Ingredients] = []
    """What to train on."""
    tokens: PositiveInt | None = None
    """The run's length, which is rounded up to whole batches."""
    stages: list[Stage] = Field([], min_length=1, max_length=32)
    """Instead of `mix` and `tokens`: several of them, in order."""
    keep: Keep = Keep()
    """Which checkpoints become outputs."""
    resume_from: Annotated[Reference | None, Needs("checkpoint")] = None
    """A checkpoint of a run of the same `model` to go on from. Tokens then count from that run's start."""

    @property
    def all_stages(self) -> list[Stage]:
        return self.stages or [Stage(tokens=self.tokens or 1, mix=self.mix)]

    @property
    def steps(self) -> int:
        return sum(self.steps_for(stage.tokens) for stage in self.all_stages)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not (bool(self.mix) == bool(self.tokens) != bool(self.stages)):
            raise ValueError(_HAS_LENGTH[1])
        if not self.sequences:
            raise ValueError(_BATCH_FITS[1])
        if (warmup := self.optimizer.warmup_steps) > self.steps:
            raise ValueError(f"{_WARMUP_FITS[1]}: {warmup} against {self.steps}")
        self.keep.up_to(self.steps)
        identities: dict[str, object] = {}
        for stage in self.all_stages:
            if not any(source.weight for source in stage.mix):
                raise ValueError(f"a mix {_HAS_WEIGHT[1]}")
            for at, source in enumerate(stage.mix):
                is_repeated = source.name in (other.name for other in stage.mix[:at])
                if is_repeated or identities.setdefault(source.name, source.identity) != source.identity:
                    raise ValueError(f"two sources are named {source.name}, and metrics go by name")
        return self
