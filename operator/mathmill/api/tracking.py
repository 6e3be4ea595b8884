"""Where a training step's metrics go besides its `metrics` output."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from mathmill.api.base import Name, Schema, cluster_rules

_ADDRESS = "^https?://[^/@?# ][^@?# ]*$"
_NOT_AN_ADDRESS = "must start with http:// or https://, and hold no credentials or query: lineage records it"
_NOT_A_FOLDER = "must be a path, not an address"


def _is_address(text: str) -> str:
    if not re.fullmatch(_ADDRESS, text):
        raise ValueError(_NOT_AN_ADDRESS)
    return text


def _is_folder(text: str) -> str:
    if "://" in text:
        raise ValueError(_NOT_A_FOLDER)
    return text


_FOLDER_RULES = cluster_rules(("!self.contains('://')", _NOT_A_FOLDER))
Folder = Annotated[
    str, Field(min_length=1, max_length=512, json_schema_extra=_FOLDER_RULES), AfterValidator(_is_folder)
]
_ADDRESS_RULES = cluster_rules((f"self.matches('{_ADDRESS}')", _NOT_AN_ADDRESS))
Address = Annotated[str, Field(max_length=512, json_schema_extra=_ADDRESS_RULES), AfterValidator(_is_address)]


class SecretRef(Schema):
    """A Secret in the resource's namespace."""

    name: Name
    """The Secret's name."""


class TensorBoard(Schema):
    """Event files for TensorBoard."""

    folder: Folder
    """What to give `tensorboard --logdir`. On a cluster it must be on one of `compute.volumes`."""


class MLflow(Schema):
    """An MLflow tracking server."""

    url: Address
    """The server's address."""
    experiment: str = Field("mathmill", min_length=1)
    """The experiment that holds the run. It is made if it does not exist."""


class WandB(Schema):
    """Weights & Biases."""

    project: str = Field(min_length=1)
    """The project that holds the run."""
    entity: str | None = None
    """The team that owns the project; by default, that of the API key."""
    url: Address | None = None
    """A server of your own, in place of W&B's service."""
    offline_folder: Folder | None = None
    """Sends nothing, and writes here for `wandb sync`. On a cluster it must be on a volume."""


class Tracking(Schema):
    """Trackers that get each optimiser step's metrics. Any number can be set."""

    tensorboard: TensorBoard | None = None
    """Writes event files for TensorBoard."""
    mlflow: MLflow | None = None
    """Sends to an MLflow server."""
    wandb: WandB | None = None
    """Sends to Weights & Biases."""
    secret_ref: SecretRef | None = None
    """Cluster only: the trackers' credentials, as variables. Locally they come from the usual ones."""
