from pathlib import Path

from mathmill.api.errors import InputError

_POINTER = b"version https://git-lfs"


def refuse_pointer(path: Path, label: str) -> None:
    """A clone made without Git LFS has a few lines of text in place of each large file."""
    with path.open("rb") as stream:
        if stream.read(len(_POINTER)) == _POINTER:
            raise InputError(f"{label} is a Git LFS pointer, not the file itself. Run `git lfs pull` there")
