"""One module a kind. A module placed here is found by itself."""

import importlib
import pkgutil
from functools import cache

from mathmill.api.resource import Spec


@cache
def specs() -> dict[str, type[Spec]]:
    """Each kind's spec, by the kind's name."""
    modules = (
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return {
        member.kind: member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, Spec) and "kind" in vars(member)
    }


def makers(output: str, for_kind: str) -> list[str]:
    """The kinds whose output of this name a kind can use. Only its own checkpoints are of use to it."""
    kinds = [for_kind] if output == "checkpoint" else specs()
    return [kind for kind in kinds if output in specs()[kind].outputs]
