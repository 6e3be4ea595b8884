"""Where and how a step runs. None of it is part of a fingerprint."""

import math
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from mathmill.api.base import Json, Name, Schema, Text
from mathmill.api.sampler import FITS_THE_GPUS, SamplerCompute
from mathmill.api.tracking import Tracking

# Only a field with no type takes both 0.5 and 500m on a cluster.
_UNTYPED: Json = {"x-kubernetes-preserve-unknown-fields": True}
Cores = Annotated[str, Field(pattern=r"^([0-9]+(\.[0-9]+)?|[0-9]+m)$", json_schema_extra=_UNTYPED)]
Bytes = Annotated[Text, Field(pattern=r"^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP])?$")]
VariableName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Toleration(Schema):
    """A node taint that the step tolerates."""

    key: str | None = None
    """The taint's key."""
    operator: Literal["Equal", "Exists"] = "Equal"
    """How `value` is compared."""
    value: Text | None = None
    """The taint's value."""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None
    """The taint's effect."""


class Volume(Schema):
    """A PersistentVolumeClaim to mount."""

    claim_name: Name
    """The claim, in the resource's namespace."""
    mount_path: str
    """Where it appears."""
    read_only: bool = True
    """Whether writes are refused."""


class StepCompute(Schema):
    """What one step runs on."""

    model_config = ConfigDict(json_schema_extra=FITS_THE_GPUS)

    gpus: NonNegativeInt | None = None
    """GPUs on each node. Unset, a local run takes one if there is one, and a cluster gives its default."""
    cpu: Cores | None = None
    """CPU cores, as in Kubernetes. Locally it caps the number of threads."""
    env: dict[VariableName, Text] = {}
    """Environment variables. Lineage records their names, and only a hash of each value."""
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 600
    """Time between checkpoints."""
    grace_period_seconds: PositiveFloat = 120
    """Time that a stopped step has to write a checkpoint."""
    micro_batch_tokens: PositiveInt | None = None
    """Tokens in one forward and backward pass. Lower it to save memory; the update stays the same."""
    sampling_batch_tokens: PositiveInt | None = None
    """Tokens that the built-in sampler's attention cache may hold. Lower it to save memory."""
    sampler: SamplerCompute = SamplerCompute()
    """What samples a model's outputs, and on which of the GPUs."""
    nodes: PositiveInt = 1
    """The number of nodes: DeepSpeed joins them in training, else Ray. Locally they share the machine."""
    zero: int = Field(2, ge=1, le=3)
    """What several devices divide among them: 1 the optimiser, 2 the gradients too, 3 the weights too."""
    offload: bool = False
    """Holds the optimiser in the CPU's memory and, with `zero: 3`, the weights too."""
    activation_checkpointing: bool = False
    """Computes each layer again for the backward pass: about a third more time, for far less memory."""
    tracking: Tracking = Tracking()
    """Where else a training run's metrics go."""
    ray_address: str | None = None
    """A Ray cluster for the steps that work on pages or documents, as `ray://host:10001` or `host:6379`."""
    memory: Bytes | None = None
    """Cluster only: memory on each node."""
    scratch: Bytes | None = None
    """Cluster only: scratch disk on each node."""
    image: str | None = None
    """Cluster only: the workload image."""
    queue: Name | None = None
    """Cluster only: a Kueue queue."""
    node_selector: dict[str, Text] = {}
    """Cluster only: labels that the nodes must have."""
    tolerations: list[Toleration] = []
    """Cluster only: taints that the step tolerates."""
    priority_class: Name | None = None
    """Cluster only: the pods' priority class."""
    volumes: list[Volume] = []
    """Cluster only: claims to mount."""
    profile: Name | None = None
    """Cluster only: a profile that an administrator defined."""
    progress_deadline_seconds: PositiveFloat = 3600
    """Cluster only: a running step that reports no progress for this long counts as crashed."""

    @property
    def threads(self) -> int | None:
        if self.cpu is None:
            return None
        cores = int(self.cpu[:-1]) / 1000 if self.cpu.endswith("m") else float(self.cpu)
        return max(1, math.floor(cores))


class Compute(StepCompute):
    """What a resource's steps run on. Changing it reruns nothing that has finished."""

    steps: dict[str, StepCompute] = Field({}, max_length=256)
    """Overrides for single steps, by the names that `mathmill plan` shows. `train` covers `train-500` too."""

    def for_step(self, name: str, *, runs_model: bool, is_heavy: bool) -> StepCompute:
        shared = self.stated(exclude={"steps"}) | ({} if runs_model else {"gpus": 0, "tracking": {}})
        shared |= {} if is_heavy else {"nodes": 1}
        for cover in (name.partition("-")[0], name):
            shared |= self.steps.get(cover, StepCompute()).model_dump(mode="json", exclude_unset=True)
        return StepCompute.model_validate(shared)

    @model_validator(mode="after")
    def _sampler_fits(self) -> Self:
        """Only what is stated together. A step checks the rest, since it knows whether it trains."""
        overrides = {f"steps.{name}: ": one for name, one in self.steps.items()}
        for place, one in (overrides | {"": self}).items():
            if misfit := one.sampler.misfit(one.gpus or 0):
                raise ValueError(place + misfit)
        return self
