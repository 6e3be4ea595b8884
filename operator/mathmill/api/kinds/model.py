from mathmill.api.base import Schema
from mathmill.api.source import ImportSpec


class ModelSettings(Schema):
    """The settings of the `import` step."""

    trust_remote_code: bool = False
    """Keeps the model's own Python files, and runs them in every step that loads the model."""
    config_only: bool = False
    """Imports only the config and tokenizer, for a PretrainRun to start from random weights."""


class ModelSpec(ModelSettings, ImportSpec):
    """Imports a transformers causal language model, as a folder with safetensors weights."""

    kind = "Model"
    outputs = ("model",)
