"""Artifacts: immutable files, and a listing of their sizes and hashes whose own hash is the digest."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import ValidationError

from mathmill.api.base import Schema, canonical_json
from mathmill.api.errors import MathmillError
from mathmill.api.step import Artifact
from mathmill.store.base import Store, TooLargeError, checked

# The listing stands beside the artifact's folder, so that the folder holds only ordinary files.
LISTING_SUFFIX = ".listing.json"
LISTING_FORMAT = 1
MOST_LISTING_BYTES = 32 << 20
THREADS = 4


class DamagedArtifactError(MathmillError):
    """An artifact's files are missing, or differ from its listing."""


class Entry(Schema):
    size: int
    sha256: str


class _Listing(Schema):
    format: int
    files: dict[str, Entry]


def file_hash(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def publish(store: Store, key: str, folder: Path) -> Artifact:
    """Moves a folder's files into the store. The listing goes last: until then, there is no artifact."""
    return seal(store, key, upload(store, key, folder))


def upload(store: Store, key: str, folder: Path) -> dict[str, Entry]:
    """Moves a folder's files into the store, as a part of an artifact that is yet to be sealed."""

    def upload_one(name: str) -> Entry:
        file = folder / name
        entry = Entry(size=file.stat().st_size, sha256=file_hash(file))
        store.upload(f"{key}/{name}", file)
        return entry

    names = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    with ThreadPoolExecutor(THREADS) as pool:
        return dict(zip(names, pool.map(upload_one, names), strict=True))


def seal(store: Store, key: str, files: dict[str, Entry]) -> Artifact:
    """Makes an artifact of files that are already in the store."""
    listing = canonical_json(_Listing(format=LISTING_FORMAT, files=files).stated())
    store.write(key + LISTING_SUFFIX, listing)
    return Artifact(digest=_digest(listing), key=key)


def find(store: Store, key: str) -> Artifact | None:
    listing = store.read(key + LISTING_SUFFIX)
    return None if listing is None else Artifact(digest=_digest(listing), key=key)


def is_whole(store: Store, artifact: Artifact) -> bool:
    """Whether the store holds the listing, and every file at its listed size."""
    try:
        files = listed_files(store, artifact)
    except (DamagedArtifactError, TooLargeError):
        return False
    sizes = store.sizes(artifact.key)
    return all(sizes.get(name) == entry.size for name, entry in files.items())


def copy(store: Store, artifact: Artifact, folder: Path) -> list[str]:
    """Copies an artifact's files into a folder, verified, and returns their names."""
    return _fetch(store, artifact, folder, store.download)


def expose(
    store: Store, artifact: Artifact, folder: Path, is_wanted: Callable[[str], bool] = bool
) -> list[str]:
    """Like `copy`, for readers that change nothing, and may want only some of the files."""
    return _fetch(store, artifact, folder, store.expose, is_wanted)


def read_verified(store: Store, key: str, sha256: str) -> bytes:
    content = store.read(key)
    if content is None or hashlib.sha256(content).hexdigest() != sha256:
        raise DamagedArtifactError(f"{store.uri(key)} is missing or has changed")
    return content


def remove(store: Store, key: str) -> None:
    store.delete(key + LISTING_SUFFIX)
    store.delete(key)


def _fetch(
    store: Store,
    artifact: Artifact,
    folder: Path,
    transfer: Callable[[str, Path], None],
    is_wanted: Callable[[str], bool] = bool,
) -> list[str]:
    files = {name: entry for name, entry in listed_files(store, artifact).items() if is_wanted(name)}

    def fetch(name: str) -> None:
        key, file = f"{artifact.key}/{name}", folder / checked(name)
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            transfer(key, file)
        except FileNotFoundError:
            raise DamagedArtifactError(f"{store.uri(key)} is missing from the store") from None
        if file_hash(file) != files[name].sha256:
            raise DamagedArtifactError(
                f"{store.uri(key)} has changed since it was stored. "
                "Restore it, or delete it so that it is made again when a step needs it"
            )

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(fetch, files))
    return list(files)


def listed_files(store: Store, artifact: Artifact) -> dict[str, Entry]:
    listing = store.read(artifact.key + LISTING_SUFFIX, MOST_LISTING_BYTES)
    if listing is None or _digest(listing) != artifact.digest:
        raise DamagedArtifactError(f"the listing of {store.uri(artifact.key)} is missing or has changed")
    try:
        return _Listing.model_validate_json(listing).files
    except ValidationError:
        raise DamagedArtifactError(f"the listing of {store.uri(artifact.key)} cannot be read") from None


def _digest(listing: bytes) -> str:
    return "sha256:" + hashlib.sha256(listing).hexdigest()
