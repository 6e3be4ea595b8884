"""Sources on this machine. The runner imports this on every run, so it must stay light."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mathmill.api.errors import InputError
from mathmill.api.source import ResolvedSource, SourceFile
from mathmill_workloads.sources.listing import Listing
from mathmill_workloads.sources.pins import SHA256


def pin_local(
    kind: str, base: Path, uri: str, hash_file: Callable[[Path], str]
) -> tuple[Path, ResolvedSource]:
    """Hashes the files that `uri` means from the folder `base`. Their names are relative to the result."""
    path = base.absolute() / os.path.expanduser(uri)  # noqa: PTH111 (Path's raises for an unknown user)
    with _reading(path):
        listing = _list(path)
    root, files = Path(listing.root).resolve(), []
    for name in listing.wanted(kind, os.path.normpath(path)):
        with _reading(root / name):
            files.append(SourceFile(name=name, pin=SHA256 + hash_file(root / name)))
    return root, ResolvedSource(files=files)


def verify(path: Path, pin: str, hash_file: Callable[[Path], str]) -> None:
    with _reading(path):
        if SHA256 + hash_file(path) != pin:
            raise changed_locally(path)


def changed_locally(path: Path) -> InputError:
    return InputError(f"{path} changed while it was being imported. Run again")


def _list(path: Path) -> Listing:
    if path.is_file():
        return Listing(str(path.parent), [path.name], "file")
    # Folders that exist are taken literally, whatever characters their names hold.
    root = next(folder for folder in (path, *path.parents) if folder.is_dir())
    pattern = "**" if root == path else str(path.relative_to(root))
    found = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (Path's `**` lists no files)
    # A broken link stays in, so that it is reported rather than left out.
    files = {name for name in found if (root / name).is_file() or not (root / name).exists()}
    return Listing(str(root), list(files), "folder" if root == path else "glob")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
