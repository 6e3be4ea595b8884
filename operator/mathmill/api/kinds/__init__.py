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
