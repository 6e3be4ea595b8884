"""The import step of a RewardFunction. It reads the user's code, and never runs it."""

import symtable
from collections.abc import Iterable

from mathmill.api.base import Metrics, Schema
from mathmill.api.errors import InputError
from mathmill.api.kinds.reward_function import FunctionSettings
from mathmill_workloads.runtime.context import StepContext
from mathmill_workloads.sources.listing import shown
from mathmill_workloads.sources.pinned import PinnedFiles

ENTRY_FILE = "function.json"


class EntryPoint(Schema):
    file: str
    function: str


def run(context: StepContext) -> Metrics:
    files, output = PinnedFiles(context), context.output("function")
    bound = {}
    for name in files.names:
        if not name.endswith(".py"):
            raise InputError(f"{files.label(name)} is not a .py file. Check spec.source.uri")
        source = files.fetch(name).read_bytes()
        bound[name] = _top_level_names(source, files.label(name))
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_bytes(source)
    files.confirm_unchanged()
    entry = _entry_point(context.settings(FunctionSettings).function, bound, files)
    (output / ENTRY_FILE).write_bytes(entry.to_bytes())
    return {"files": len(bound)}


def module_of(file: str) -> str:
    """The name by which Python imports it, even if it is called `reward.v2.py`."""
    return file.removesuffix(".py").replace(".", "_").removesuffix("/__init__").replace("/", ".")


def _top_level_names(source: bytes, label: str) -> list[str]:
    try:
        compile(source, label, "exec", dont_inherit=True)
        symbols = symtable.symtable(source, label, "exec").get_symbols()  # type: ignore[arg-type]
    except SyntaxError as error:
        line = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{label}{line}: not valid Python ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{label}: not valid Python ({error}). It must be UTF-8 text") from None
    return [one.get_name() for one in symbols if one.is_assigned() or one.is_imported()]


def _entry_point(stated: str, bound: dict[str, list[str]], files: PinnedFiles) -> EntryPoint:
    module, _, function = stated.rpartition(":")
    searched = [name for name in bound if not module or module_of(name) == module]
    if not searched:
        raise InputError(
            f"spec.function: {files.root} has no module {module}, only {shown(map(module_of, bound))}"
        )
    found = [name for name in searched if function in bound[name]]
    if len(found) > 1:
        raise InputError(
            f"spec.function: several files have a {function}. Choose from {_choices(found, function)}"
        )
    if not found:
        place = files.label(searched[0]) if len(searched) == 1 else files.root
        names = shown(dict.fromkeys(name for file in searched for name in bound[file]))
        raise InputError(
            f"spec.function: {place} does not define {function} at its top level. "
            f"It defines {names or 'nothing'}"
        )
    return EntryPoint(file=found[0], function=function)


def _choices(files: Iterable[str], function: str) -> str:
    return shown(f"{module_of(name)}:{function}" for name in files)
