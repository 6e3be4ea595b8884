from pydantic import Field

from mathmill.api.base import Schema
from mathmill.api.source import ImportSpec


class FunctionSettings(Schema):
    """The settings of the `import` step."""

    function: str = Field("reward", pattern=r"^([-A-Za-z0-9_.]+:)?[A-Za-z_][A-Za-z0-9_]*$", max_length=253)
    """The function's name or, where several files have that name, `module:function`."""


class RewardFunctionSpec(FunctionSettings, ImportSpec):
    """Imports a Python function that scores outputs. Runs that use it execute it with no sandbox."""

    kind = "RewardFunction"
    outputs = ("function",)
