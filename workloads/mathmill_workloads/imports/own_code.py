"""Loads the files of a RewardFunction."""

import builtins
import importlib
import sys
import uuid
from collections.abc import Mapping, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from mathmill_workloads.imports.function import module_of


class OwnCode(MetaPathFinder, Loader):
    """A folder as a private package, so that a `utils.py` in it hides nothing from the rest of the step."""

    def __init__(self, folder: Path) -> None:
        self.package = f"own_code_{uuid.uuid4().hex}"
        self.files = {str(path): path.relative_to(folder).as_posix() for path in folder.rglob("*.py")}
        self._paths = {self._name_of(name): path for path, name in self.files.items()}
        self._packages = {name[:at] for name in self._paths for at, mark in enumerate(name) if mark == "."}
        self._packages |= {name for name, path in self._paths.items() if Path(path).name == "__init__.py"}
        sys.meta_path.insert(0, self)

    def load(self, file: str) -> ModuleType:
        return importlib.import_module(self._name_of(file))

    def find_spec(
        self, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname in self._paths or fullname in self._packages:
            return ModuleSpec(fullname, self, is_package=fullname in self._packages)
        return None

    def exec_module(self, module: ModuleType) -> None:
        """Python's own loader would write `__pycache__` into the folder."""
        if path := self._paths.get(module.__name__):
            vars(module).update(__file__=path, __builtins__=vars(builtins) | {"__import__": self._import})
            exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(module))

    def _name_of(self, file: str) -> str:
        return f"{self.package}.{module_of(file)}".removesuffix(".__init__")

    def _import(
        self,
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] = (),
        level: int = 0,
    ) -> ModuleType:
        """The folder's files come first, as beside a script. But a `math.py` may import the real `math`."""
        own = f"{self.package}.{name.partition('.')[0]}"
        is_itself = own not in self._packages and own == (globals or {}).get("__name__")
        if not level and self.find_spec(own) and not is_itself:
            globals, level = {"__package__": self.package}, 1
        return builtins.__import__(name, globals, locals, fromlist, level)
