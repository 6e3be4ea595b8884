from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeFloat, field_validator, model_validator

from mathmill.api.base import Schema, cluster_rules
from mathmill.api.generation import Mode, ModelReference, Precision, Programs, Prompt, Sampling
from mathmill.api.proofs import Isabelle
from mathmill.api.resource import Needs, Reference, Spec

_SAMPLES_CAN_DIFFER = (
    "self.?samples.orValue(1) == 1 || self.?sampling.?temperature.orValue(1.0) > 0.0",
    "samples is above 1, so sampling.temperature must be above 0",
)
_FOLLOWS_A_RUN = (
    "!self.?follow.orValue(false) || self.model.kind in ['PretrainRun', 'SFTRun']",
    "follow needs model to be a PretrainRun or an SFTRun",
)
_FOLLOWS_NO_PIN = (
    "!self.?follow.orValue(false) || !has(self.model.digest) && !has(self.model.output)",
    "follow evaluates every kept model, so model takes no digest or output",
)
_NAMES_DIFFER = ("self.all(a, self.exists_one(b, b.name == a.name))", "names the same Dataset twice")


class EvalSampling(Sampling):
    """How outputs are drawn."""

    temperature: NonNegativeFloat | None = None
    """0 is greedy. By default it is 0 for one sample, and 0.7 for more."""
    top_p: float = Field(1, gt=0, le=1)
    """Samples only from the likeliest tokens that together hold this much probability."""
    stop: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field([], max_length=16)
    """An output ends before any of these. With examples, it also ends where another would begin."""


class FewShot(Schema):
    """Solved examples that go before each question."""

    count: int | None = Field(None, ge=0, le=64)
    """How many; by default, the paper's number for the benchmark."""
    examples: Annotated[Reference | None, Needs("dataset", "solutions")] = None
    """A `Dataset` of solutions, whose first rows are used; by default, Mathmill's own examples."""


class Benchmark(Reference):
    """A `Dataset` of problems."""

    few_shot: FewShot | None = None
    """For this benchmark, in place of `spec.fewShot`."""


class Shots(Schema):
    """A benchmark's examples, as the `evaluate` step is told of them."""

    count: int | None = None
    preset: str | None = None
    given: int | None = None
    """Which of the `examples` inputs holds them."""


class EvalSettings(Schema):
    """How a model is evaluated."""

    model_config = ConfigDict(json_schema_extra=cluster_rules(_SAMPLES_CAN_DIFFER))

    mode: Mode = "cot"
    """How maths is solved: by reasoning (`cot`), by a program (`pot`), or by both in turns (`tools`)."""
    prompt: Prompt | None = None
    """The user's turn; `{question}` is replaced. By default it suits the mode, and the problem's kind."""
    chat_template: bool | None = None
    """`false` prompts the model as a base model, though it has a chat template."""
    answer_format: Literal["lenient", "boxed", "lastNumber"] = "lenient"
    """How the answer is found. Only `lenient` reads one from an output that was cut off."""
    samples: int = Field(1, ge=1, le=1024)
    """Outputs for each problem: the largest K of Pass@K and Maj@K."""
    sampling: EvalSampling = EvalSampling()
    """How outputs are drawn."""
    programs: Programs = Programs()
    """Limits on the programs that the model writes."""
    isabelle: Isabelle = Isabelle()
    """How proofs are checked."""
    precision: Precision = "auto"
    """The arithmetic: `auto` is bf16 on a GPU and fp32 on a CPU."""

    @property
    def temperature(self) -> float:
        if self.sampling.temperature is None:
            return 0.7 if self.samples > 1 else 0.0
        return self.sampling.temperature

    @model_validator(mode="after")
    def _samples_can_differ(self) -> Self:
        if self.samples > 1 and self.temperature == 0:
            raise ValueError(_SAMPLES_CAN_DIFFER[1])
        return self


class EvalStepSettings(EvalSettings):
    """The settings of the `evaluate` step."""

    names: list[str]
    """The benchmarks' names, which the report holds and the fingerprint must therefore hash."""
    shots: dict[str, Shots] = {}
    """By name, for the benchmarks that have examples."""


class CurveSettings(Schema):
    """The settings of the `curve` step."""

    kept: list[int] = []
    """The optimiser step of each `report` input but the last, which is the final model's."""
    has_equal_batches: bool = False
    """Whether every step took as many tokens, so that those before a branch can be counted."""


class EvalSpec(EvalSettings, Spec):
    """Measures a model's greedy accuracy, Pass@K and Maj@K, with confidence intervals."""

    model_config = ConfigDict(
        json_schema_extra=cluster_rules(_SAMPLES_CAN_DIFFER, _FOLLOWS_A_RUN, _FOLLOWS_NO_PIN)
    )

    kind = "EvalRun"
    outputs = ("report", "samples")

    model: ModelReference
    """The model to evaluate."""
    reward_model: Annotated[Reference | None, Needs("reward-model")] = None
    """Scores every sample, so that the report gains best-of-K and voting weighted by reward."""
    follow: bool = False
    """Also evaluates each model that the run in `model` keeps, as `report-step-N`, and reports the curve."""
    benchmarks: Annotated[list[Benchmark], Needs("dataset", "problems")] = Field(
        min_length=1, max_length=200, json_schema_extra=cluster_rules(_NAMES_DIFFER)
    )
    """The problems to evaluate on. The report lists each by its name."""
    few_shot: FewShot | None = None
    """Examples for every benchmark. `{}` gives the paper's number of Mathmill's own."""

    @field_validator("benchmarks")
    @classmethod
    def _names_differ(cls, benchmarks: list[Benchmark]) -> list[Benchmark]:
        if len({benchmark.name for benchmark in benchmarks}) < len(benchmarks):
            raise ValueError(_NAMES_DIFFER[1])
        return benchmarks

    @model_validator(mode="after")
    def _can_follow(self) -> Self:
        if self.follow and self.model.kind not in ("PretrainRun", "SFTRun"):
            raise ValueError(_FOLLOWS_A_RUN[1])
        if self.follow and (self.model.digest or self.model.output):
            raise ValueError(_FOLLOWS_NO_PIN[1])
        return self
