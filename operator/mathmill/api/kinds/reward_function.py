from mathmill.api.base import Schema
from mathmill.api.source import ImportSpec


class FunctionSettings(Schema):
    """The settings of the `import` step."""

    function: str = "reward"
    """The function's name."""


class RewardFunctionSpec(FunctionSettings, ImportSpec):
    """Imports a Python function that scores outputs."""

    kind = "RewardFunction"
    outputs = ("function",)
